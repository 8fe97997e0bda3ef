//! Makes one Secret what an integration wants it to be, in the hub or in a member.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::ledger::Problem;
use crate::client::Client;
use crate::credentials::listing::Health;
use crate::hash;
use crate::kinds::core::Secret;
use crate::kinds::{Kind, Meta, Record, Typed, is_default};

pub const REVERTED: &str = "Reverted";
/// The [`OwnKeys`] of a Secret, so that a key which is no longer wanted can be told from someone else's.
const KEYS: &str = "hubgate.dev/keys";
/// Writing the same thing more often than this, with no quiet spell between, means that something undoes it.
const FREE_REWRITES: u32 = 5;
const QUIET_SPELL: Duration = Duration::from_secs(600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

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
    secret: Secret,
    /// Others may keep data keys in it too.
    is_shared: bool,
    /// The type of a stored one stays as it is.
    is_of_any_type: bool,
    /// Tells a fresh reason to write the same content from a write that was undone.
    occasion: String,
}

impl Wanted {
    /// Type and data are ours alone. A label or annotation that is no longer wanted stays, unless its key was remembered.
    pub fn exactly(secret: Secret) -> Self {
        Self { secret, is_shared: false, is_of_any_type: false, occasion: String::new() }
    }

    pub fn shared(secret: Secret) -> Self {
        Self { is_shared: true, ..Self::exactly(secret).of_any_type() }.remembering_keys()
    }

    pub fn because_of(self, occasion: String) -> Self {
        Self { occasion, ..self }
    }

    pub fn of_any_type(self) -> Self {
        Self { is_of_any_type: true, ..self }
    }

    pub fn remembering_keys(mut self) -> Self {
        let Secret { metadata, data, .. } = &mut self.secret;
        let data = data.keys().filter(|_| self.is_shared).cloned().collect();
        let keys = OwnKeys {
            labels: metadata.labels.keys().cloned().collect(),
            annotations: metadata.annotations.keys().cloned().collect(),
            data,
        };
        metadata.annotations.insert(KEYS.into(), keys.text());
        self
    }

    /// `stored` with our fields as we want them, and everyone else's as they are.
    fn over(&self, stored: &Secret) -> Secret {
        fn overlay<V, M: Clone + IntoIterator<Item = (String, V)> + FromIterator<(String, V)>>(
            map: &mut M,
            former: &[String],
            wanted: &M,
        ) {
            let others = map.clone().into_iter().filter(|(key, _)| !former.contains(key));
            *map = others.chain(wanted.clone()).collect();
        }
        let (wanted, mut merged) = (&self.secret, stored.clone());
        let former = OwnKeys::read(&stored.metadata, KEYS).unwrap_or_default();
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
        for owner in wanted.metadata.owner_references.iter().filter(|owner| !stored.metadata.is_owned_by(&owner.uid)) {
            // An object can have one controller, and ours may be there under a former UID.
            let owners = &mut merged.metadata.owner_references;
            owners.retain(|other| {
                other.controller != Some(true) && (&other.kind, &other.name) != (&owner.kind, &owner.name)
            });
            owners.push(owner.clone());
        }
        merged
    }
}

enum Step {
    Keep,
    Create,
    Update(Secret),
    /// Kubernetes lets nobody change a Secret's type, or an immutable one's data.
    Recreate(Secret),
}

fn step(wanted: &Wanted, stored: Option<&Secret>) -> Step {
    let Some(stored) = stored else { return Step::Create };
    let merged = wanted.over(stored);
    if merged == *stored {
        Step::Keep
    } else if merged.type_ == stored.type_ && (!stored.immutable || merged.data == stored.data) {
        Step::Update(merged)
    } else {
        let Meta { namespace, name, labels, annotations, owner_references, .. } = merged.metadata;
        Step::Recreate(Secret {
            metadata: Meta { namespace, name, labels, annotations, owner_references, ..Meta::default() },
            immutable: false,
            ..merged
        })
    }
}

pub fn conflict(secret: &impl Kind) -> Problem {
    Problem::new(Health::Conflict, "Conflict", format!("Secret {} is not hubgate's, so it is left alone", secret.key()))
}

#[derive(Default)]
pub struct Courier {
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// How often, and when last, the same content went to the same place.
    writes: HashMap<String, (u32, Instant)>,
    tidy_at: usize,
}

impl Courier {
    /// `known` is the Secret as last seen; if that is out of date, the write finds out. Returns the Secret if it wrote.
    pub async fn deliver(
        &self,
        writer: &Client,
        wanted: &Wanted,
        mut known: Option<Arc<Secret>>,
        is_ours: impl Fn(&Secret) -> bool,
    ) -> anyhow::Result<Option<Secret>> {
        let mut attempts = 0;
        loop {
            if let Some(foreign) = known.as_deref().filter(|stored| !is_ours(stored)) {
                return Err(conflict(foreign).into());
            }
            let step = step(wanted, known.as_deref());
            let identity = match step {
                Step::Keep => return Ok(None),
                _ => hash::fingerprint(serde_json::to_vec(&(
                    writer.config().cluster_url.to_string(),
                    Typed::new(&wanted.secret),
                    &wanted.occasion,
                ))?),
            };
            self.check_pace(&identity, wanted)?;
            let written = match (step, &known) {
                (Step::Update(secret), _) => writer.replace(&secret).await,
                (Step::Recreate(secret), Some(stored)) => {
                    // If the new one would be refused, the old one must stay. Only a Secret that has passed
                    // authorisation, validation and admission gets as far as "already exists".
                    if let Err(error) = writer.dry_run(true).create(&secret).await
                        && !error.is_conflict()
                    {
                        return Err(error.into());
                    }
                    writer.delete_unchanged(&**stored).await?;
                    writer.create(&secret).await
                }
                _ => writer.create(&wanted.secret).await,
            };
            attempts += 1;
            match written {
                Err(error) if (error.is_conflict() || (error.is_not_found() && known.is_some())) && attempts < 4 => {
                    known = writer.get(&wanted.secret.key()).await?.map(Arc::new);
                }
                written => {
                    let written = written?;
                    self.count(identity);
                    return Ok(Some(written));
                }
            }
        }
    }

    fn check_pace(&self, identity: &str, wanted: &Wanted) -> Result<(), Problem> {
        let backoff = |count: u32| Duration::from_secs(1 << (count - FREE_REWRITES).min(16)).min(LONGEST_BACKOFF);
        match self.recent.lock().writes.get(identity) {
            Some(&(count, last)) if count >= FREE_REWRITES && last.elapsed() < backoff(count) => Err(Problem::new(
                Health::Conflict,
                REVERTED,
                format!("something keeps undoing Secret {}, so hubgate writes it less often", wanted.secret.key()),
            )),
            _ => Ok(()),
        }
    }

    fn count(&self, identity: String) {
        let Recent { writes, tidy_at } = &mut *self.recent.lock();
        let count =
            writes.get(&identity).filter(|(_, last)| last.elapsed() < QUIET_SPELL).map_or(0, |&(count, _)| count);
        writes.insert(identity, (count + 1, Instant::now()));
        if writes.len() > *tidy_at {
            writes.retain(|_, (_, last)| last.elapsed() < QUIET_SPELL);
            *tidy_at = 2 * writes.len();
        }
    }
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
        let Step::Update(updated) = step(&wanted, Some(&stored)) else { panic!("no update") };
        assert_eq!(updated.metadata.labels.keys().collect::<Vec<_>>(), ["env", "theirs"]);
        assert_eq!(updated.data.keys().collect::<Vec<_>>(), ["config", "shard"]);
        assert!(matches!(step(&wanted, Some(&updated)), Step::Keep));
    }

    #[test]
    fn what_cannot_be_updated_is_recreated() {
        let wanted = Wanted::exactly(secret(&["ours"], &["a"]));
        assert!(
            matches!(step(&wanted, Some(&secret(&[], &["a", "extra"]))), Step::Update(updated) if updated.data.len() == 1)
        );
        assert!(matches!(
            step(&wanted, Some(&Secret { type_: "other".into(), ..secret(&[], &["a"]) })),
            Step::Recreate(_)
        ));
        assert!(
            matches!(step(&wanted, Some(&Secret { immutable: true, ..secret(&[], &["b"]) })), Step::Recreate(new) if !new.immutable)
        );
        assert!(matches!(step(&wanted, Some(&Secret { immutable: true, ..secret(&[], &["a"]) })), Step::Update(_)));
    }
}
