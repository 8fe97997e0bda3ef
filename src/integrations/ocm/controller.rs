//! The leader's loop: one pass over the CSRs and the ManagedCluster of one name.

use std::sync::Arc;
use std::time::Duration;

use super::decision::{self, Plan};
use super::edits::{accepting, conclude};
use super::indexes::BY_CLUSTER;
use super::job::Job;
use super::judge::Judgement;
use super::restarts::{self, REPLACED};
use super::state::Ocm;
use super::{identity, vetting};
use crate::client::{Edit, Error};
use crate::join::audit::Entry;
use crate::join::policy::LabelRules;
use crate::join::records::{self, Holder, Record, Signature, Stamp};
use crate::join::verdict::{Decision, Reason, Verdict};
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{AWS_ARN, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind};
use crate::names::USERNAME;
use crate::runtime::cache::{Change, Read};
use crate::runtime::clock;
use crate::runtime::queue::{Concurrency, Pass};

const CONCURRENCY: Concurrency = Concurrency { total: 16, per_lane: 4, stretch: 44 };
/// Keeps a write that nobody waits for out of a burst of joins.
const RECORD_CERTIFICATE_AFTER: Duration = Duration::from_secs(15);

impl Ocm {
    pub(super) fn listen(self: &Arc<Self>) {
        let ocm = self.clone();
        self.csrs.on_change(move |change| {
            change.both().filter_map(identity::cluster_of).for_each(|name| ocm.queue.add(Job::Requests(name.into())));
            if let Some(name) = change.new.filter(|csr| csr.status.certificate.is_some()).and_then(identity::cluster_of)
            {
                ocm.queue.add_after(Job::Certificate(name.into()), RECORD_CERTIFICATE_AFTER);
            }
            if let Some(csr) = change.created()
                && let Some(stamp) = Stamp::of(&csr.metadata)
                    .filter(|stamp| stamp.verdict == Verdict::Hold && identity::is_first_time(csr))
            {
                ocm.context.announce(csr, &stamp);
            }
        });
        let ocm = self.clone();
        self.clusters.on_change(move |change| ocm.cluster_changed(change));
        let ocm = self.clone();
        self.context.namespaces.on_change(move |change| {
            for namespace in change.both().filter(|namespace| ocm.clusters.get(&namespace.key()).is_some()) {
                ocm.queue.add(Job::Requests(namespace.name().into()));
                if ocm.standalone && change.new.is_none() {
                    ocm.queue.add(Job::Rights(namespace.name().into()));
                }
            }
        });
        let ocm = self.clone();
        self.context.policies.on_change(move || ocm.judge_again());
    }

    fn cluster_changed(&self, change: &Change<ManagedCluster>) {
        let Some(cluster) = change.new.or(change.old) else { return };
        self.queue.add(Job::Requests(cluster.name().into()));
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

    fn judge_again(&self) {
        for csr in self.csrs.all().iter().filter(|csr| csr.is_pending()) {
            identity::cluster_of(csr).into_iter().for_each(|name| self.queue.add_rework(Job::Requests(name.into())));
        }
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn run(&self) {
        self.judge_again();
        for cluster in self.clusters.all() {
            self.queue.add(Job::Certificate(cluster.name().into()));
            self.cluster_changed(&Change { old: None, new: Some(&cluster), listed: true });
        }
        self.queue.run(CONCURRENCY, |job| self.reconcile(job)).await;
    }

    async fn reconcile(&self, job: Job) -> Pass {
        match job {
            Job::Requests(name) => self.reconcile_requests(&name).await,
            Job::Rights(name) => self.keep_rights(&name).await,
            Job::Certificate(name) => self.record_certificate(&name).await,
        }
    }

    async fn reconcile_requests(&self, name: &str) -> Pass {
        let mut waits = Vec::new();
        let mut csrs = self.clear_restarts(name, &mut waits).await?;
        restarts::sort_by_turn(&mut csrs);
        let (first_time, renewals): (Vec<_>, Vec<_>) = csrs.into_iter().partition(|csr| identity::is_first_time(csr));
        let cluster = self.clusters.read(&Key::global(name), Read::Cached).await?;
        if let Some(cluster) = cluster.filter(|cluster| !cluster.metadata.is_deleting()) {
            self.follow_operators(&cluster, &first_time).await?;
        }
        for csr in first_time.iter().filter(|csr| csr.is_pending()) {
            waits.extend(self.reconcile_request(csr).await?);
        }
        for csr in renewals.iter().filter(|csr| self.standalone && csr.is_pending()) {
            self.renew(csr).await?;
        }
        self.adopt(name).await?;
        Ok(waits.into_iter().min())
    }

    /// Deletes the CSRs that an agent left behind when it restarted, and returns the cluster's others.
    async fn clear_restarts(&self, name: &str, waits: &mut Vec<Duration>) -> anyhow::Result<Vec<Arc<Csr>>> {
        let (writer, csrs) = (&self.context.writer, self.csrs.find(&BY_CLUSTER, name));
        let mut deleted = Vec::new();
        for replacement in restarts::replacements(csrs.iter().map(Arc::as_ref)) {
            let now = clock::now();
            if replacement.due > now {
                waits.push(clock::between(now, replacement.due));
                continue;
            }
            let record = replacement.record(now).text();
            let edit = Edit::if_unchanged(&replacement.newest.metadata).annotation(REPLACED, Some(&record));
            self.csrs.wrote(writer.edit(replacement.newest, &edit).await?);
            for older in replacement.older {
                writer.delete_unchanged(older).await?;
                deleted.push(older.name());
            }
        }
        let mut others = self.csrs.find(&BY_CLUSTER, name);
        others.retain(|csr| !deleted.contains(&csr.name()));
        Ok(others)
    }

    /// Carries out a revocation, an approval by hand, or the rest of a grant that was cut short.
    async fn follow_operators(&self, cluster: &ManagedCluster, csrs: &[Arc<Csr>]) -> anyhow::Result<()> {
        if records::revoked_at(&cluster.metadata).is_some() {
            if cluster.spec.hub_accepts_client {
                self.edit(cluster, Edit::if_unchanged(&cluster.metadata).spec(&accepting(false))).await?;
            }
            return Ok(());
        }
        let holder = Holder::of(&cluster.metadata);
        let approved = || csrs.iter().filter(|csr| csr.approval().is_some());
        // An approval with no signature was given before hubgate was installed, or while it only observed.
        let signed = approved().filter_map(|csr| Some((csr, Signature::read(&csr.metadata, records::DECIDED)?)));
        let unheeded = signed.filter(|(_, signature)| holder.as_ref().is_none_or(|holder| signature.at > holder.at));
        // A CSR that was made for an earlier ManagedCluster of this name is on its way to the garbage collector.
        let is_current =
            |csr: &Csr| csr.metadata.owner_references.is_empty() || csr.metadata.is_owned_by(&cluster.metadata.uid);
        if let Some((csr, signature)) =
            unheeded.filter(|(csr, _)| is_current(csr)).max_by_key(|(_, signature)| signature.at)
        {
            return self.follow_approval(cluster, csr, &signature).await;
        }
        if is_ours_to_accept(cluster)
            && approved().any(|csr| holder.as_ref().is_some_and(|holder| holder.is_from(&csr.metadata.uid)))
        {
            self.edit(cluster, accept_once(cluster, Edit::if_unchanged(&cluster.metadata), None)).await?;
        }
        Ok(())
    }

    async fn follow_approval(&self, cluster: &ManagedCluster, csr: &Csr, signature: &Signature) -> anyhow::Result<()> {
        let Ok(agent) = vetting::vet(csr) else { return Ok(()) };
        let (sender, policies) = (identity::sender(csr), &self.context.policies);
        let in_force = policies.cache.snapshot();
        let policy = policies.with_rulebook(&in_force, |book| {
            book.select(&decision::applicant(cluster.name(), &sender), clock::now()).cloned()
        });
        let plan = Plan {
            cluster: cluster.name().into(),
            labels: policy.as_ref().map(|policy| policy.spec.labels.clone()).unwrap_or_default(),
        };
        let ruling = Reason::Accepted.because("an operator approved this request");
        let stamp =
            stamp_of(csr)
                .showing(&Decision::new(ruling, cluster.name(), policy.as_ref().map(Kind::name), || plan.clone()));
        let holder =
            Holder { key: Some(agent.key), ..Holder::new(&csr.metadata, &stamp, Some(signature), signature.at) };
        self.edit(cluster, accept_once(cluster, claim(cluster, &holder, &plan.labels), Some(signature))).await?;
        self.context.report(csr, &Entry::of_controller(Protocol::Ocm, csr, &stamp, Some(signature)));
        Ok(())
    }

    async fn reconcile_request(&self, csr: &Csr) -> Pass {
        let (sender, stored) = (identity::sender(csr), Stamp::of(&csr.metadata));
        // A CSR from before hubgate was installed has no stamp, and gets none just for waiting.
        let is_news = |decision: &Decision<Plan>| stored.as_ref().is_some_and(|stamp| !stamp.shows(decision));
        let needs_proof = |decision: &Decision<Plan>| decision.verdict() != Verdict::Grant && is_news(decision);
        let mut judgement = self.judge_and_confirm(csr, &sender, needs_proof).await?;
        if let Some(cluster) =
            judgement.facts.cluster.as_ref().filter(|_| judgement.decision.verdict() == Verdict::Grant)
        {
            self.confirm_facts(cluster).await?;
            judgement = self.judge_and_confirm(csr, &sender, needs_proof).await?;
        }
        let mut turn = None;
        if judgement.decision.verdict() == Verdict::Grant && judgement.facts.cluster.is_some() {
            turn = self.context.policies.take_turn(judgement.decision.policy.as_deref()).await?;
            if turn.is_some() {
                judgement = self.judge_and_confirm(csr, &sender, needs_proof).await?;
            }
        }
        let Judgement { facts, decision } = judgement;
        let stamp = stamp_of(csr).showing(&decision);
        let (Some(plan), Some(cluster)) = (decision.plan(), &facts.cluster) else {
            drop(turn);
            if is_news(&decision) {
                let edit = Edit::if_unchanged(&csr.metadata).annotation(records::GRANT, Some(&stamp.text()));
                self.csrs.wrote(self.context.writer.edit(csr, &edit).await?);
                if decision.verdict() != Verdict::Grant {
                    self.context.report(csr, &Entry::of_controller(Protocol::Ocm, csr, &stamp, None));
                }
            }
            let silent_from = decision::quiet_since(&facts).map(|since| clock::after(since, facts.silent_after));
            return Ok(self.context.next_change(silent_from));
        };
        let key = vetting::describe(csr).map(|agent| agent.key);
        let mut cluster = cluster.clone();
        if Holder::of(&cluster.metadata).is_none_or(|holder| holder.key != key) {
            let holder = Holder { key, ..Holder::new(&csr.metadata, &stamp, None, clock::now()) };
            cluster = self.edit(&cluster, claim(&cluster, &holder, &plan.labels)).await?;
        }
        drop(turn);
        let mut approved = csr.clone();
        approved.metadata.annotations.insert(records::GRANT.into(), stamp.text());

        self.csrs.wrote(conclude(&self.context.writer, &approved, "Approved", "HubgateApprove", &stamp.message).await?);
        self.context.report(csr, &Entry::of_controller(Protocol::Ocm, csr, &stamp, None));
        if is_ours_to_accept(&cluster) {
            self.edit(&cluster, accept_once(&cluster, Edit::if_unchanged(&cluster.metadata), None)).await?;
        }
        Ok(None)
    }

    /// Waits until the caches have all that was stored before now, as far as a grant for `cluster` rests on it.
    async fn confirm_facts(&self, cluster: &ManagedCluster) -> Result<(), Error> {
        let key = cluster.key();
        // A first claim needs no such read: it fails if the cluster has changed.
        let itself =
            async { if Holder::of(&cluster.metadata).is_some() { self.clusters.confirm(&key).await } else { Ok(()) } };
        tokio::try_join!(
            self.context.policies.confirm(&self.context.writer),
            self.context.namespaces.confirm(&key),
            itself
        )?;
        Ok(())
    }

    /// Gives an owner to the CSRs that arrived before their ManagedCluster.
    async fn adopt(&self, name: &str) -> anyhow::Result<()> {
        let is_orphan = |csr: &&Arc<Csr>| {
            csr.metadata.owner_references.is_empty()
                && identity::is_first_time(csr)
                && Stamp::of(&csr.metadata).is_some_and(|stamp| !stamp.observed)
        };
        for csr in self.csrs.find(&BY_CLUSTER, name).iter().filter(is_orphan) {
            let Some(cached) = self.clusters.get(&Key::global(name)) else { break };
            if let Some(owner) = self.clusters.read(&cached.key(), Read::Live).await? {
                self.csrs.wrote(
                    self.context
                        .writer
                        .edit(&**csr, &Edit::if_unchanged(&csr.metadata).owners(vec![owner.as_owner()]))
                        .await?,
                );
            }
        }
        Ok(())
    }

    pub(super) async fn edit(&self, cluster: &ManagedCluster, edit: Edit) -> Result<Arc<ManagedCluster>, Error> {
        Ok(self.clusters.wrote(self.context.writer.edit(cluster, &edit).await?))
    }
}

/// The stored stamp lends its admission's UID and time. Who sent the CSR comes from its spec.
pub(super) fn stamp_of(csr: &Csr) -> Stamp {
    let stored = Stamp::of(&csr.metadata).unwrap_or(Stamp { at: csr.metadata.created(), ..Default::default() });
    Stamp::sent_by(&identity::sender(csr), &stored.admission_uid, stored.at)
}

/// Records the holder. The first one also settles the labels that the agent gave its cluster.
fn claim(cluster: &ManagedCluster, holder: &Holder, rules: &LabelRules) -> Edit {
    let meta = &cluster.metadata;
    let asserted =
        Stamp::of(meta).filter(|_| Holder::of(meta).is_none()).map(|stamp| stamp.asserted_labels).unwrap_or_default();
    let dropped =
        asserted.iter().filter(|key| !decision::may_assert(rules, key, meta.label(key))).map(|key| (key, None));
    let set = rules.set.iter().map(|(key, value)| (key, Some(value.as_str())));
    let edit = Edit::if_unchanged(meta).annotation(records::HOLDER, Some(&holder.text()));
    dropped.chain(set).fold(edit, |edit, (key, value)| edit.label(key, value))
}

/// Once a cluster has been accepted, a `false` is an operator's word. Approving a CSR says nothing of an AWS identity.
fn is_ours_to_accept(cluster: &ManagedCluster) -> bool {
    !decision::was_accepted(cluster) && cluster.metadata.annotation(AWS_ARN).is_none()
}

fn accept_once(cluster: &ManagedCluster, edit: Edit, signature: Option<&Signature>) -> Edit {
    if !is_ours_to_accept(cluster) {
        return edit;
    }
    let signature = signature.cloned().unwrap_or_else(|| Signature::new(USERNAME, clock::now(), None));
    edit.annotation(records::ACCEPTED, Some(&signature.text())).spec(&accepting(true))
}
