//! Notices when an agent's ServiceAccount is gone, and counts the agents whose credential is dead.

use std::collections::HashSet;

use super::Sweeper;
use crate::client::Edit;
use crate::hash::{Digest, digest};
use crate::integrations::fleet::accounts::{Loss, cluster_key, expected_account};
use crate::integrations::fleet::caches::indexes::IN_USE_BY_CLUSTER;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::registration;
use crate::join::record::annotations::{self, ACCOUNT_LOST};
use crate::kinds::core::ServiceAccount;
use crate::kinds::fleet::Registration;
use crate::kinds::{Head, Key, Kind};
use crate::runtime::clock;
use crate::runtime::events::Severity;
use crate::runtime::queue::Pass;

impl Sweeper {
    /// Counts the agents whose credential is dead. A revoked cluster's is meant to be, and is not counted.
    pub fn count_dead_credentials(&self) -> usize {
        let is_dead = |granted: &Registration| {
            let cluster = self.clusters.get(&cluster_key(granted));
            cluster.is_some_and(|cluster| {
                annotations::revoked_at(&cluster.metadata).is_none() && Loss::of(granted, Some(&cluster)).is_some()
            })
        };
        self.registrations
            .snapshot()
            .iter()
            .filter(|granted| registration::has_a_credential(granted) && is_dead(granted))
            .count()
    }

    /// Queues a check of each Cluster whose agent's account is not in `listed`, the digests of the accounts' keys. The
    /// list may be older than a grant, so it proves no loss.
    pub(super) fn look_for_lost_accounts(&self, listed: &HashSet<Digest>) {
        for granted in self.registrations.all() {
            if expected_account(&granted).is_some_and(|account| !listed.contains(&digest(account.to_string()))) {
                self.queue.add(Job::CheckAccount(cluster_key(&granted)));
            }
        }
    }

    pub async fn check_account(&self, cluster: &Key) -> Pass {
        // A deleted Cluster's account is meant to go.
        let Some(cluster) = self.clusters.get(cluster).filter(|cluster| !cluster.metadata.is_deleting()) else {
            return Ok(None);
        };
        for granted in self.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string()) {
            let Some(account) = expected_account(&granted) else { continue };
            if self.context.hub.get::<Head<ServiceAccount>>(&account).await?.is_some() {
                continue;
            }
            let mark = Edit::if_unchanged(&granted.metadata).annotation(ACCOUNT_LOST, Some(&clock::now().to_string()));
            self.registrations.wrote(self.context.writer.edit(&*granted, &mark).await?);
            self.context.events.publish(
                cluster.reference(),
                Severity::Warning,
                "AccountLost",
                &Loss::AccountDeleted.message(),
            );
        }
        Ok(None)
    }
}
