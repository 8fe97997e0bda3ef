//! Writes a grant: the claim, then the rights in parallel, then the credential, and last the word that it is granted.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;

use super::Granter;
use super::error::WriteError;
use super::issuance::{Issuance, TOKEN_LIFETIME, has_full_lifetime};
use super::token_secret::{lasting_token, poll};
use crate::client::access::{Action, User};
use crate::client::{Edit, Error};
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, CLUSTER_BY_CLIENT_ID, identity_of};
use crate::integrations::fleet::decision::{Facts, Plan};
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::objects::Objects;
use crate::integrations::fleet::objects::bindings::{bind, bind_first_free};
use crate::integrations::fleet::registration::{self, Manager, age_order};
use crate::integrations::fleet::renewal;
use crate::integrations::fleet::shared_readers::Awaited;
use crate::integrations::fleet::shared_readers::role::{ReaderRole, marked_credential};
use crate::join::record::annotations::{self, Holder, Record, Stamp};
use crate::kinds::fleet::{Cluster, ClusterSpec, Registration, RegistrationStatus};
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::{Key, Kind, Meta, rbac};
use crate::runtime::clock::{self, Timestamp};

/// How long after its admission a request counts as fresh. A denial in that time races with the grant in any order, and
/// is followed by taking the grant back.
const FRESH_FOR: Duration = Duration::from_millis(100);

impl Granter {
    /// Records the holder on the Cluster, by create or with a precondition, so that only one request wins. A
    /// renewal claims nothing.
    pub async fn claim(
        &self,
        request: &Registration,
        facts: &Facts,
        plan: &Plan,
        stamp: &Stamp,
    ) -> Result<Arc<Cluster>, Error> {
        if let Some(cluster) = facts.clusters.first().filter(|_| plan.is_renewal) {
            return Ok(cluster.clone());
        }
        let mut holder = Holder::new(&request.metadata, stamp, facts.signature(), clock::now());
        if let Some(invited) = facts.invited() {
            holder = invited.recorded_in(holder);
        }
        let lifted = facts.signature().filter(|_| !facts.revocations().is_empty());
        let lifted = lifted.map(|operator| operator.saying(operator.note.as_deref()).text());
        let Some(cluster) = facts.clusters.first() else {
            return self.create_cluster(request, plan, &holder, lifted.as_deref()).await;
        };
        if registration::has_claimed(request, Some(cluster)) && annotations::revoked_at(&cluster.metadata).is_none() {
            return Ok(cluster.clone());
        }
        let last_seen = &cluster.status.agent.last_seen;
        let is_taken = facts.has_grant || Holder::of(&cluster.metadata).is_some();
        if !last_seen.is_empty() || (is_taken && facts.invited().is_some()) {
            holder.former_check_in = Some(last_seen.clone());
        }
        let mut edit = Edit::if_unchanged(&cluster.metadata)
            .annotation(annotations::HOLDER, Some(&holder.text()))
            .annotation(annotations::REVOKED, None)
            .annotation(annotations::REVOKED_BY, None)
            .annotation(annotations::RETIRED, None)
            .annotation(annotations::REVOCATION_CHECK, None);
        if lifted.is_some() {
            edit = edit.annotation(annotations::LIFTED, lifted.as_deref());
        }
        for (key, value) in &plan.labels {
            edit = edit.label(key, Some(value));
        }
        Ok(self.clusters.wrote(self.writer.edit(&**cluster, &edit).await?))
    }

    async fn create_cluster(
        &self,
        request: &Registration,
        plan: &Plan,
        holder: &Holder,
        lifted: Option<&str>,
    ) -> Result<Arc<Cluster>, Error> {
        let mut metadata = Meta::named(&plan.cluster.namespace, &plan.cluster.name)
            .annotated(annotations::HOLDER, &holder.text())
            .annotated(annotations::LABELS_CHECKED, "true");
        if let Some(invitation) = &holder.invitation {
            metadata = metadata.annotated(annotations::MADE_FOR, invitation);
        }
        if let Some(lifted) = lifted {
            metadata = metadata.annotated(annotations::LIFTED, lifted);
        }
        if let Some(asserted) = plan.asserted.annotation() {
            metadata = metadata.annotated(annotations::ASSERTED_LABELS, &asserted);
        }
        metadata = metadata.with_labels(plan.labels.clone());
        let spec = ClusterSpec { client_id: request.spec.client_id.clone(), ..Default::default() };
        let cluster = Cluster { metadata, spec, ..Default::default() };
        // The namespace comes early, as the API server sleeps for 50 ms on a create in one that its cache lacks.
        let (namespace, creating) = (self.cluster_namespaces.establish(&plan.cluster), self.writer.create(&cluster));
        let created = if self.settings.standalone {
            // If the namespace fails, the grant tries again and tells why.
            tokio::join!(namespace, creating).1
        } else {
            // Fleet makes a labelled namespace for any Cluster that it sees without one.
            namespace.await?;
            creating.await
        };
        Ok(self.clusters.wrote(created?))
    }

    /// Writes all objects of a grant whose Cluster is claimed, and marks the registration as granted. Fails with
    /// [`Error::Foreign`] if someone else has one of the names.
    pub async fn grant(
        &self,
        request: &Registration,
        cluster: &Cluster,
        plan: &Plan,
        stamp: &Stamp,
    ) -> Result<(), WriteError> {
        let writer = &self.writer;
        let objects = Objects::new(request, plan);
        let is_ours = |stored: &Meta| objects.is_ours(stored);
        // The patch of the request fails if that has been denied or deleted since it was cached, so it precedes the
        // credential. A fresh request's agent waits neither for that nor for the Cluster's status.
        let is_fresh = is_fresh(request, stamp, clock::now());
        // Not `try_join`: a write that is abandoned halfway could land after the grant is taken back.
        let (token, stamped, check_in, reader) = tokio::join!(
            self.empower(request, &objects, cluster, plan),
            OptionFuture::from((!is_fresh).then(|| self.own_and_stamp(request, cluster, stamp))),
            bind(writer, objects.check_in(), is_ours),
            self.bind_reader(&objects, plan),
        );
        let stamped = stamped.transpose()?;
        let token = token?;
        check_in?;
        let awaited = reader?;
        // The claim comes back through the watch after any Cluster that was stored before it.
        self.clusters.reach(cluster.metadata.revision()).await?;
        let identity = identity_of(request);
        if self.clusters.count(&CLUSTER_BY_CLIENT_ID, &identity) > 1 {
            return Err(anyhow::anyhow!("another Cluster has this clientID").into());
        }
        if !is_fresh {
            self.publish_namespace(cluster).await?;
        }
        if let Some(token) = token {
            let superseded = self.superseded_by(request);
            if !superseded.is_empty() {
                // Their agents must not lose their tokens to a request that has been deleted or denied meanwhile.
                writer.edit(request, &Edit::if_unchanged(stamped.as_ref().unwrap_or(&request.metadata))).await?;
            }
            self.write_credential(&objects, &token, awaited.as_ref().map(|awaited| &awaited.role)).await?;
            for other in superseded {
                writer.delete(&*other).await?;
            }
        }
        let stamped = match stamped {
            Some(stamped) => stamped,
            None => {
                self.publish_namespace(cluster).await?;
                self.own_and_stamp(request, cluster, stamp).await?
            }
        };
        // Each upgrade of Fleet deletes all but the newest registration that names a Cluster here, and a renewal's
        // token may never reach its agent.
        let cluster_name = if plan.is_renewal { String::new() } else { plan.cluster.name.clone() };
        let granted = RegistrationStatus { cluster_name, granted: true };
        self.registrations.wrote(writer.edit(request, &Edit::if_unchanged(&stamped).status(&granted)).await?);
        Ok(())
    }

    async fn write_credential(
        &self,
        objects: &Objects<'_>,
        token: &str,
        shared_role: Option<&ReaderRole>,
    ) -> Result<(), Error> {
        let mut credential = objects.credential(&self.settings.system_namespace, token);
        credential.metadata = marked_credential(credential.metadata, shared_role);
        // An earlier request of the same name may have left the Secret, with another reader.
        let mark = |metadata| marked_credential(metadata, shared_role);
        self.writer.create_or_update_marked(&credential, mark, |stored| objects.is_ours(stored)).await?;
        self.queue.add_after(Job::ExpireCredentials, self.settings.credential_ttl);
        Ok(())
    }

    /// Names the namespace in the Cluster's status. By now Fleet has usually done that. Any sooner, its controllers' own
    /// writes of the status would conflict.
    async fn publish_namespace(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let latest = self.clusters.get(&cluster.key()).filter(|latest| latest.metadata.uid == cluster.metadata.uid);
        self.cluster_namespaces.publish(latest.as_deref().unwrap_or(cluster)).await
    }

    /// Gives the registration its Cluster as owner and its final stamp, and returns its metadata as it is afterwards.
    async fn own_and_stamp(&self, request: &Registration, cluster: &Cluster, stamp: &Stamp) -> anyhow::Result<Meta> {
        let meta = &request.metadata;
        let is_stamped = Stamp::of(meta).as_ref() == Some(stamp);
        if meta.is_owned_by(&cluster.metadata.uid) && is_stamped {
            return Ok(meta.clone());
        }
        let mut edit = Edit::if_unchanged(meta).owners(vec![cluster.as_owner()]);
        if !is_stamped {
            edit = edit.annotation(annotations::GRANT, Some(&stamp.text()));
        }
        Ok(self.registrations.wrote(self.writer.edit(request, &edit).await?).metadata.clone())
    }

    /// Lets the planned reader fetch the credential. Returns `None` unless that is through a shared Role.
    async fn bind_reader(&self, objects: &Objects<'_>, plan: &Plan) -> Result<Option<Awaited<'_>>, Error> {
        if let Some(shared) = ReaderRole::of_plan(plan)
            && let Some(awaited) = self.shared_readers.add_credential(&shared, &plan.credential.name).await?
        {
            return Ok(Some(awaited));
        }
        bind_first_free(&self.writer, objects.readers(), |stored| objects.is_ours(stored)).await?;
        Ok(None)
    }

    /// Creates the agent's account, and waits until its rights have taken effect, as the agent tries its token only
    /// once. Returns that token, unless this is a renewal: the replica that answers the member mints that one.
    async fn empower(
        &self,
        request: &Registration,
        objects: &Objects<'_>,
        cluster: &Cluster,
        plan: &Plan,
    ) -> Result<Option<String>, WriteError> {
        let writer = &self.writer;
        let key = objects.account_key();
        let is_ours = |stored: &Meta| objects.is_ours(stored);
        self.cluster_namespaces.establish(&cluster.key()).await?;
        let (account, binding) = (objects.account(), objects.bundle_binding());
        let (account, bound) =
            tokio::join!(writer.create_or_update(&account, is_ours), writer.create_or_update(&binding, is_ours));
        bound?;
        let account = account?;
        let agent = User::new(&rbac::username_of(&key), &[]);
        let first_call = Action::on::<BundleDeployment>("list", Key::new(&key.namespace, ""));
        let what = "the agent's rights to take effect; does ClusterRole fleet-bundle-deployment exist?";
        let (minted, shared, allowed) = tokio::join!(
            OptionFuture::from((!plan.is_renewal).then(|| writer.mint(&key, TOKEN_LIFETIME, None))),
            self.shared_bindings.share_with(objects.shard(), rbac::account(&key)),
            poll(what, || async { Ok(self.hub.allows(&agent, &first_call).await?.then_some(())) }),
        );
        shared?;
        let minted = minted.transpose()?;
        allowed?;
        let Some(minted) = minted else { return Ok(None) };
        if self.issuances.note(Issuance::of(&minted), registration::granted_at(request, Some(cluster))) {
            self.queue.add_background(Job::CheckWitnesses);
        }
        if has_full_lifetime(&minted) {
            return Ok(Some(minted.token));
        }
        // The account may read its own namespace's Secrets, so hubgate needs no such right.
        let as_agent = self.hub.as_bearer(&minted.token)?;
        Ok(Some(lasting_token(writer, &account, &as_agent).await?))
    }

    /// The older registrations of this identity, whose tokens end when they are deleted. A former holder's renewal
    /// counts even if it is newer, as `request` may have been held for long.
    fn superseded_by(&self, request: &Registration) -> Vec<Arc<Registration>> {
        let mut others = self.registrations.find(&BY_CLIENT_ID, &identity_of(request));
        others.retain(|other| {
            other.key() != request.key()
                && registration::manager(other) != Manager::Other
                && (age_order(other) < age_order(request) || renewal::is_renewal(other))
        });
        others
    }
}

/// Whether the request was admitted a moment ago, and with this very `stamp`.
fn is_fresh(request: &Registration, stamp: &Stamp, now: Timestamp) -> bool {
    let has_stamp = Stamp::of(&request.metadata).as_ref() == Some(stamp);
    has_stamp && (stamp.at..clock::after(stamp.at, FRESH_FOR)).contains(&now)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::join::decision::verdict::Verdict;

    #[test]
    fn only_a_request_that_was_granted_at_its_admission_a_moment_ago_is_fresh() {
        let granted = Stamp { verdict: Verdict::Grant, at: clock::now(), ..Stamp::default() };
        let held = Stamp { verdict: Verdict::Hold, ..granted.clone() };
        for (case, stored, age_in_ms, expected) in [
            ("just admitted", granted.text(), 5, true),
            ("has waited", granted.text(), 100, false),
            ("stamped by a clock that is ahead", granted.text(), -5, false),
            ("held at first", held.text(), 5, false),
            ("with an unreadable stamp", "{".into(), 5, false),
        ] {
            let metadata = Meta::default().annotated(annotations::GRANT, &stored);
            let now = granted.at + SignedDuration::from_millis(age_in_ms);
            assert_eq!(is_fresh(&Registration { metadata, ..Default::default() }, &granted, now), expected, "{case}");
        }
    }
}
