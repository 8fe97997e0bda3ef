//! The credentials of Fleet's agents, as operators see them.

use super::accounts;
use super::grant::TOKEN_LIFETIME;
use super::indexes::{CLUSTER_BY_CLIENT_ID, within};
use super::registration::{self, Manager};
use super::state::Fleet;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::join::records::{self, Holder};
use crate::kinds::fleet::Registration;
use crate::runtime::clock::{self, Timestamp};

impl Fleet {
    pub fn credentials(&self, now: Timestamp) -> Vec<Credential> {
        let registrations = self.registrations.all();
        registrations
            .iter()
            .filter(|granted| registration::is_in_use(granted))
            .map(|granted| self.credential(granted, now))
            .collect()
    }

    fn credential(&self, granted: &Registration, now: Timestamp) -> Credential {
        let (meta, view) = (&granted.metadata, registration::view(granted));
        let cluster =
            self.clusters.find(&CLUSTER_BY_CLIENT_ID, &within(&meta.namespace, &granted.spec.client_id)).pop();
        let holder = cluster.as_ref().and_then(|cluster| Holder::of(&cluster.metadata));
        let issued = holder.filter(|holder| holder.request == meta.name).map_or(meta.created(), |holder| holder.at);
        let (health, message) = match cluster.as_ref().and_then(|cluster| cluster.last_seen()) {
            _ if cluster.is_some_and(|cluster| records::revoked_at(&cluster.metadata).is_some()) => {
                (Health::Revoked, String::new())
            }
            _ if registration::has_lost_its_account(granted) => (Health::Failing, accounts::loss_message()),
            None => (Health::Pending, "the agent has not checked in yet".into()),
            Some(seen) if clock::between(seen, now) >= self.silent_after() => {
                (Health::Silent, format!("last check-in at {seen}"))
            }
            Some(_) => (Health::Healthy, String::new()),
        };
        // Fleet's own grants use token Secrets, which never expire.
        let expires =
            (registration::manager(granted) == Manager::Hubgate).then(|| clock::after(issued, TOKEN_LIFETIME));
        let spec = CredentialSpec { kind: "FleetAgent", cluster: view.spec.cluster, holder: view.spec.requester };
        Credential::new(
            &view.metadata.name,
            meta,
            spec,
            CredentialStatus { health, message, issued: Some(issued), expires, next_rotation: None },
        )
    }
}
