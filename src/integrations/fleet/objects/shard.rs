//! The ClusterRoleBindings that agents share for their one cluster-wide right, `get` on Contents.
//!
//! The API server goes through every ClusterRoleBinding to authorise a call, and a subject costs it far less than a
//! binding. So each registration belongs, by the hash of its name, to one of a fixed number of shards.

use serde::{Deserialize, Deserializer, Serialize};

use crate::client::Scope;
use crate::hash::{Digest, digest};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, Subject};
use crate::kinds::{Key, Meta, fleet, kind, nullable};
use crate::names::{MANAGED_BY, NAME};

/// How many bindings the agents share. Stored bindings depend on this number. More would slow every call to the hub,
/// and fewer every write of a binding.
const SHARDS: u8 = 128;
pub const CONTENT_ROLE: &str = "fleet-content";
pub const SHARED_LABEL: &str = "hubgate.dev/shared-binding";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard(u8);

impl Shard {
    pub fn of(registration: &Key) -> Self {
        Self(digest(registration.to_string())[0] % SHARDS)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHARDS).map(Self)
    }

    pub fn of_binding(name: &str) -> Option<Self> {
        let (_, number) = name.rsplit_once('-')?;
        let shard = Self(u8::from_str_radix(number, 16).ok()?);
        (shard.0 < SHARDS && shard.name() == name).then_some(shard)
    }

    pub fn name(self) -> String {
        format!("{NAME}-{CONTENT_ROLE}-{:02x}", self.0)
    }

    pub fn key(self) -> Key {
        Key::global(&self.name())
    }

    /// This shard's binding. Fleet's label is for backups that select by it. Without an owner's annotations, Fleet
    /// leaves the binding alone.
    pub fn binding(self, subjects: Vec<Subject>) -> ClusterRoleBinding {
        let metadata = Meta::named("", &self.name())
            .labelled(SHARED_LABEL, CONTENT_ROLE)
            .labelled(fleet::MANAGED, "true")
            .labelled(MANAGED_BY, NAME);
        ClusterRoleBinding::new::<ClusterRole>(metadata, CONTENT_ROLE, subjects)
    }
}

pub fn scope() -> Scope {
    Scope::all().labelled(format!("{SHARED_LABEL}={CONTENT_ROLE}"))
}

/// A shard's binding as the cache keeps it: enough to tell who is in it, in a tenth of the memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SharedBinding {
    pub metadata: Meta,
    #[serde(skip_serializing, deserialize_with = "digests")]
    pub subjects: Vec<Digest>,
}
kind!(SharedBinding, rbac::API_VERSION, "ClusterRoleBinding", "clusterrolebindings");

fn digest_of(subject: &Subject) -> Digest {
    digest([&subject.kind, subject.namespace.as_deref().unwrap_or_default(), &subject.name].join("/"))
}

fn digests<'de, D: Deserializer<'de>>(subjects: D) -> Result<Vec<Digest>, D::Error> {
    let subjects: Vec<Subject> = nullable(subjects)?;
    Ok(subjects.iter().map(digest_of).collect())
}

impl SharedBinding {
    pub fn has(&self, subject: &Subject) -> bool {
        self.subjects.contains(&digest_of(subject))
    }

    /// Whether the binding has each of `subjects` once, and no other.
    pub fn has_exactly(&self, subjects: &[Subject]) -> bool {
        let mut stored = self.subjects.clone();
        let mut wanted: Vec<_> = subjects.iter().map(digest_of).collect();
        stored.sort_unstable();
        wanted.sort_unstable();
        stored == wanted
    }

    /// Whether the binding is `earlier` with no subject taken out, as after a join.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.metadata.uid == earlier.metadata.uid && self.subjects.starts_with(&earlier.subjects)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected hash comes from `sha256sum`.
    #[test]
    fn stored_bindings_keep_their_names() {
        assert_eq!(Shard::of(&Key::new("shops", "request-1")).name(), "hubgate-fleet-content-44");
        assert!(Shard::all().all(|shard| Shard::of_binding(&shard.name()) == Some(shard)));
        for other in ["hubgate-fleet-content-80", "hubgate-fleet-content-7", "other-07", "07", ""] {
            assert_eq!(Shard::of_binding(other), None, "{other}");
        }
    }

    #[test]
    fn the_cache_tells_subjects_apart_and_counts_them() {
        let [a, b] = ["a", "b"].map(|name| rbac::account(&Key::new("n", name)));
        let cached = |subjects: &[&Subject]| -> SharedBinding {
            let stored = Shard(0).binding(subjects.iter().copied().cloned().collect());
            serde_json::from_value(serde_json::json!(stored)).unwrap()
        };
        let impostor = Subject { kind: "User".into(), ..a.clone() };
        for (case, stored, is_exact, extends_a) in [
            ("both", cached(&[&a, &b]), true, true),
            ("in another order", cached(&[&b, &a]), true, false),
            ("one twice", cached(&[&a, &b, &b]), false, true),
            ("one of another kind", cached(&[&impostor, &b]), false, false),
            ("empty", cached(&[]), false, false),
        ] {
            assert_eq!(stored.has_exactly(&[a.clone(), b.clone()]), is_exact, "{case}");
            assert_eq!(stored.extends(&cached(&[&a])), extends_a, "{case}");
        }
    }
}
