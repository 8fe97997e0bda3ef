//! Which changes in the caches queue which jobs.

use std::sync::Arc;
use std::time::Duration;

use super::job::Job;
use super::state::Ocm;
use super::{decision, identity};
use crate::join::records::{Holder, Stamp};
use crate::join::verdict::Verdict;
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::core::Namespace;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::runtime::cache::Change;

/// Keeps a write that nobody waits for out of a burst of joins.
const RECORD_CERTIFICATE_AFTER: Duration = Duration::from_secs(15);

impl Ocm {
    pub(super) fn listen(self: &Arc<Self>) {
        let ocm = self.clone();
        self.csrs.on_change(move |change| ocm.csr_changed(change));
        let ocm = self.clone();
        self.clusters.on_change(move |change| ocm.cluster_changed(change));
        let ocm = self.clone();
        self.context.namespaces.on_change(move |change| ocm.namespace_changed(change));
        let ocm = self.clone();
        self.context.policies.on_change(move || ocm.judge_again());
        let ocm = self.clone();
        self.context.invitations.on_end(move |invitation| {
            if invitation.spec.protocol == Protocol::Ocm {
                ocm.queue.add(Job::Requests(invitation.name().into()));
            }
        });
    }

    fn csr_changed(&self, change: &Change<Csr>) {
        for name in change.both().filter_map(identity::cluster_of) {
            self.queue.add(Job::Requests(name.into()));
        }
        if let Some(csr) = change.new {
            self.context.invitations.notice(&csr.spec.username);
        }
        if let Some(csr) = change.new
            && csr.status.certificate.is_some()
            && let Some(name) = identity::cluster_of(csr)
        {
            self.queue.add_after(Job::Certificate(name.into()), RECORD_CERTIFICATE_AFTER);
        }
        // Webhooks write nothing, so the Event about a Hold has waited for the CSR to be stored.
        if let Some(csr) = change.created()
            && identity::is_first_time(csr)
            && let Some(stamp) = Stamp::of(&csr.metadata)
            && stamp.verdict == Verdict::Hold
        {
            self.context.announce(csr, &stamp);
        }
    }

    pub(super) fn cluster_changed(&self, change: &Change<ManagedCluster>) {
        let Some(cluster) = change.new.or(change.old) else { return };
        self.queue.add(Job::Requests(cluster.name().into()));
        if let Some(holder) = Holder::of(&cluster.metadata) {
            self.context.invitations.notice(&holder.requester);
        }
        let standing = |cluster: &ManagedCluster| {
            (cluster.metadata.uid.clone(), cluster.spec.hub_accepts_client, cluster.metadata.is_deleting())
        };
        if self.standalone
            && change.alters(standing)
            && (cluster.metadata.is_deleting() || change.both().any(decision::was_accepted))
        {
            self.queue.add(Job::Rights(cluster.name().into()));
        }
    }

    fn namespace_changed(&self, change: &Change<Namespace>) {
        for namespace in change.both() {
            if self.clusters.get(&namespace.key()).is_none() {
                continue;
            }
            self.queue.add(Job::Requests(namespace.name().into()));
            if self.standalone && change.new.is_none() {
                self.queue.add(Job::Rights(namespace.name().into()));
            }
        }
    }

    pub(super) fn judge_again(&self) {
        for csr in self.csrs.all() {
            if csr.is_pending()
                && let Some(name) = identity::cluster_of(&csr)
            {
                self.queue.add_rework(Job::Requests(name.into()));
            }
        }
    }
}
