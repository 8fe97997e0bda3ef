//! In one Argo CD, no two clusters may share a server or a name: it would refuse both.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::export::ArgoCdExport;
use super::secret::{NAME, SECRET_TYPE, server_of};
use super::verrazzano;
use crate::client::Scope;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rotation::record::source_of;
use crate::credentials::rotation::{Claim, trim_secret};
use crate::credentials::sources::SourceId;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index};

const BY_SERVER: Index<Secret> = Index { name: "server", value: |secret| server_of(secret).map(Into::into) };
const BY_NAME: Index<Secret> = Index { name: "name", value: |secret| secret.text(NAME).map(Into::into) };
pub const INDEXES: [Index<Secret>; 2] = [BY_SERVER, BY_NAME];

/// A server or a name, in the Argo CD of one namespace.
#[derive(PartialEq, Eq, Hash)]
struct Reservation {
    namespace: String,
    value: String,
}

pub struct Uniqueness {
    /// Every cluster Secret that Argo CD reads.
    pub registered: Arc<Cache<Secret>>,
    /// What a first write is under way for. Each is held until the end of its pass, by when the caches know of it.
    reserved: Mutex<HashMap<Reservation, SourceId>>,
}

impl Uniqueness {
    pub fn new(caches: &mut Caches) -> Self {
        let of_clusters = Scope::all().labelled(format!("{SECRET_TYPE}=cluster"));
        let registered = caches.watch_some(of_clusters, INDEXES, trim_secret::<ArgoCdExport>);
        Self { registered, reserved: Mutex::default() }
    }

    /// Makes sure that no other Secret has the cluster's server, unless it is one to adopt. Returns the one to write.
    pub fn claim_server(
        &self,
        claim: &Claim<ArgoCdExport>,
        own: Option<Arc<Secret>>,
    ) -> Result<Option<Arc<Secret>>, Problem> {
        let server = claim.server;
        if own.as_deref().and_then(server_of) == Some(server) {
            return Ok(own);
        }
        self.reserve(claim, server).map_err(|other| duplicate(server, &other.to_string()))?;
        let mut chosen = own;
        for other in self.secrets_with(claim, &BY_SERVER, server) {
            match &chosen {
                Some(chosen) if chosen.key() == other.key() => {}
                Some(_) => return Err(duplicate(server, &format!("Secret {}", other.key()))),
                None => {
                    check_adoptable(claim, &other)?;
                    chosen = Some(other);
                }
            }
        }
        Ok(chosen)
    }

    /// The best name for the cluster that is free.
    pub fn claim_name(&self, claim: &Claim<ArgoCdExport>) -> String {
        for name in names(&claim.source.id, &claim.source.display_name) {
            if self.secrets_with(claim, &BY_NAME, &name).is_empty() && self.reserve(claim, &name).is_ok() {
                return name;
            }
        }
        String::new()
    }

    pub fn release(&self, cluster: &SourceId) {
        self.reserved.lock().retain(|_, holder| holder != cluster);
    }

    pub fn release_all(&self) {
        self.reserved.lock().clear();
    }

    /// Those in the claim's Argo CD. One with our label counts even if `argocd cluster rm` has taken Argo CD's off.
    fn secrets_with(&self, claim: &Claim<ArgoCdExport>, index: &Index<Secret>, value: &str) -> Vec<Arc<Secret>> {
        let mut secrets = claim.labelled.find(index, value);
        secrets.extend(self.registered.find(index, value));
        secrets.retain(|secret| secret.metadata.namespace == claim.export.spec.argocd.namespace);
        secrets
    }

    /// The error is the cluster that has reserved `value` already.
    fn reserve(&self, claim: &Claim<ArgoCdExport>, value: &str) -> Result<(), SourceId> {
        let reservation = Reservation { namespace: claim.export.spec.argocd.namespace.clone(), value: value.into() };
        let mut reserved = self.reserved.lock();
        let holder = reserved.entry(reservation).or_insert_with(|| claim.source.id.clone());
        if *holder == claim.source.id { Ok(()) } else { Err(holder.clone()) }
    }
}

/// `other` has the server of a cluster that has no Secret yet.
fn check_adoptable(claim: &Claim<ArgoCdExport>, other: &Secret) -> Result<(), Problem> {
    match source_of(other) {
        Some(id) if id == claim.source.id => Ok(()),
        Some(_) => Err(duplicate(claim.server, &format!("Secret {}", other.key()))),
        None if claim.export.spec.adopt || verrazzano::has_written(other) => Ok(()),
        None => Err(duplicate(claim.server, &format!("Secret {}; spec.adopt takes that over", other.key()))),
    }
}

fn duplicate(server: &str, other: &str) -> Problem {
    Problem::new(Health::Conflict, Reason::DuplicateServer, format!("{server} is already registered through {other}"))
}

/// What Argo CD might call a cluster, the best first and without end.
fn names(id: &SourceId, display_name: &str) -> impl Iterator<Item = String> + use<> {
    let Key { namespace, name } = &id.key;
    let qualified =
        if namespace.is_empty() { format!("{display_name}-{name}") } else { format!("{namespace}-{display_name}") };
    let plain = [display_name.to_owned(), qualified.clone()];
    let numbered = (2_u64..).map(move |number| format!("{qualified}-{number}"));
    plain.into_iter().chain(numbered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_name_is_qualified_and_then_numbered() {
        for (id, expected) in [
            ("fleet/blog/prod", ["prod", "blog-prod", "blog-prod-2"]),
            ("rancher/c-1", ["prod", "prod-c-1", "prod-c-1-2"]),
        ] {
            assert_eq!(names(&SourceId::parse(id).unwrap(), "prod").take(3).collect::<Vec<_>>(), expected);
        }
    }
}
