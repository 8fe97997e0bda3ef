//! A Secret as we want it, and the write that gets there from the stored one. All pure.

use serde::{Deserialize, Serialize};

use crate::kinds::core::Secret;
use crate::kinds::{Meta, Record, is_default};

/// An annotation: names what a delivered Secret was made from, and so marks it as ours.
pub const SOURCE: &str = "hubgate.dev/source";
/// The [`OwnKeys`] of a Secret, so that a key which is no longer wanted can be told from someone else's.
const KEYS: &str = "hubgate.dev/keys";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct OwnKeys {
    #[serde(skip_serializing_if = "is_default")]
    labels: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    annotations: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    data: Vec<String>,
}

impl Record for OwnKeys {}

pub struct Wanted {
    pub(super) secret: Secret,
    /// Whether others may keep data keys in the Secret too.
    is_shared: bool,
    /// Whether a stored Secret keeps its type.
    is_of_any_type: bool,
    /// The versions of what the Secret is made from. They tell a fresh reason to write the same content from a write
    /// that was undone.
    pub(super) input_versions: String,
}

impl Wanted {
    /// Type and data are ours alone. A label or annotation that is no longer wanted stays, unless its key was remembered.
    pub fn exactly(secret: Secret) -> Self {
        Self { secret, is_shared: false, is_of_any_type: false, input_versions: String::new() }
    }

    /// Only the keys that `secret` has are ours.
    pub fn shared(secret: Secret) -> Self {
        let shared = Self { is_shared: true, is_of_any_type: true, ..Self::exactly(secret) };
        shared.remembering_keys()
    }

    pub fn because_of(self, input_versions: String) -> Self {
        Self { input_versions, ..self }
    }

    pub fn of_any_type(self) -> Self {
        Self { is_of_any_type: true, ..self }
    }

    pub fn remembering_keys(mut self) -> Self {
        let Secret { metadata, data, .. } = &mut self.secret;
        let keys = OwnKeys {
            labels: metadata.labels.keys().map(ToString::to_string).collect(),
            annotations: metadata.annotations.keys().map(ToString::to_string).collect(),
            data: if self.is_shared { data.keys().cloned().collect() } else { Vec::new() },
        };
        metadata.annotations.insert(KEYS.into(), keys.text());
        self
    }

    /// `stored` with our fields as we want them, and everyone else's as they are.
    fn over(&self, stored: &Secret) -> Secret {
        let wanted = &self.secret;
        let former = OwnKeys::read(&stored.metadata, KEYS).unwrap_or_default();
        let mut merged = stored.clone();
        overlay(&mut merged.metadata.labels, &former.labels, &wanted.metadata.labels);
        overlay(&mut merged.metadata.annotations, &former.annotations, &wanted.metadata.annotations);
        if self.is_shared {
            overlay(&mut merged.data, &former.data, &wanted.data);
        } else {
            merged.data.clone_from(&wanted.data);
        }
        if !self.is_of_any_type {
            merged.type_.clone_from(&wanted.type_);
        }
        for owner in &wanted.metadata.owner_references {
            if stored.metadata.is_owned_by(&owner.uid) {
                continue;
            }
            // An object can have one controller, and ours may be there under a former UID.
            let owners = &mut merged.metadata.owner_references;
            owners.retain(|other| other.controller != Some(true));
            owners.retain(|other| other.kind != owner.kind || other.name != owner.name);
            owners.push(owner.clone());
        }
        merged
    }
}

/// Replaces the `former` keys of `map` with the `wanted` entries.
fn overlay<K: ToString, V, M>(map: &mut M, former: &[String], wanted: &M)
where
    M: Clone + IntoIterator<Item = (K, V)> + FromIterator<(K, V)>,
{
    let others = map.clone().into_iter().filter(|(key, _)| !former.contains(&key.to_string()));
    *map = others.chain(wanted.clone()).collect();
}

pub enum WriteAction {
    Keep,
    Create,
    Update(Secret),
    /// Kubernetes lets nobody change a Secret's type, or an immutable one's data.
    Recreate(Secret),
}

pub fn action_for(wanted: &Wanted, stored: Option<&Secret>) -> WriteAction {
    let Some(stored) = stored else { return WriteAction::Create };
    let merged = wanted.over(stored);
    if merged == *stored {
        return WriteAction::Keep;
    }
    if merged.type_ == stored.type_ && (!stored.immutable || merged.data == stored.data) {
        return WriteAction::Update(merged);
    }
    let Meta { namespace, name, labels, annotations, owner_references, .. } = merged.metadata;
    let metadata = Meta { namespace, name, labels, annotations, owner_references, ..Meta::default() };
    WriteAction::Recreate(Secret { metadata, immutable: false, ..merged })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::core::OPAQUE;

    fn secret(labels: &[&str], data: &[&str]) -> Secret {
        let metadata = labels.iter().fold(Meta::named("n", "s"), |meta, key| meta.labelled(key, "v"));
        Secret::new(metadata, OPAQUE, data.iter().map(|&key| (key, "v")))
    }

    #[test]
    fn our_former_keys_go_and_everyone_elses_stay() {
        let stored =
            Wanted::shared(secret(&["env", "old"], &["config", "project"])).over(&secret(&["theirs"], &["shard"]));
        let wanted = Wanted::shared(secret(&["env"], &["config"]));
        let WriteAction::Update(updated) = action_for(&wanted, Some(&stored)) else { panic!("no update") };
        assert_eq!(updated.metadata.label_map().keys().collect::<Vec<_>>(), ["env", "theirs"]);
        assert_eq!(updated.data.keys().collect::<Vec<_>>(), ["config", "shard"]);
        assert!(matches!(action_for(&wanted, Some(&updated)), WriteAction::Keep));
    }

    #[test]
    fn what_cannot_be_updated_is_recreated() {
        let wanted = Wanted::exactly(secret(&["ours"], &["a"]));
        let action = action_for(&wanted, Some(&secret(&[], &["a", "extra"])));
        assert!(matches!(action, WriteAction::Update(updated) if updated.data.len() == 1));
        assert!(matches!(
            action_for(&wanted, Some(&Secret { type_: "other".into(), ..secret(&[], &["a"]) })),
            WriteAction::Recreate(_)
        ));
        let action = action_for(&wanted, Some(&Secret { immutable: true, ..secret(&[], &["b"]) }));
        assert!(matches!(action, WriteAction::Recreate(new) if !new.immutable));
        assert!(matches!(
            action_for(&wanted, Some(&Secret { immutable: true, ..secret(&[], &["a"]) })),
            WriteAction::Update(_)
        ));
    }
}
