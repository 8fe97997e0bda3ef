//! Carries out the revocation of a Cluster, and asks the API server whether its agents' rights are gone.

use std::collections::BTreeSet;

use super::Reconciler;
use crate::client::access::{Action, User};
use crate::client::{Edit, Error, Scope};
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, IN_USE_BY_CLUSTER, within};
use crate::integrations::fleet::decision::Facts;
use crate::integrations::fleet::grant_keys::GrantKeys;
use crate::integrations::fleet::registration::{self, Manager};
use crate::integrations::fleet::{names, tokens};
use crate::join::history::Closed;
use crate::join::record::annotations::{self, Holder};
use crate::join::record::audit;
use crate::join::record::cluster_record::ClusterName;
use crate::join::record::revocation_check::{Findings, RevocationCheck};
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{self, Cluster, Registration, Token};
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Key, Kind, rbac};
use crate::runtime::cache::Read;
use crate::runtime::events::Severity;

impl Reconciler {
    pub(super) async fn enforce_revocation(&self, cached: &Cluster) -> anyhow::Result<()> {
        let key = cached.key();
        let has_grants = self.registrations.count(&IN_USE_BY_CLUSTER, &key.to_string()) > 0;
        let is_revoked = annotations::revoked_at(&cached.metadata).is_some();
        let has_work_left = RevocationCheck::is_due(&cached.metadata) || (is_revoked && has_grants);
        if !has_work_left {
            return Ok(());
        }
        let Some(cluster) = self.clusters.read(&key, Read::Live).await? else { return Ok(()) };
        let Some(closed_at) = annotations::closed_at(&cluster.metadata) else { return Ok(()) };
        let writer = &self.context.writer;

        let mut findings = Findings::default();
        let mut accounts = self.take_back_grants(&cluster, &mut findings).await;
        accounts.extend(self.delete_other_accounts(&cluster, &mut findings).await);
        let ended = self.context.invitations.end_for_revoked(writer, Protocol::Fleet, &key, closed_at).await;
        findings.note_ended_invitations(ended);
        let name = ClusterName::of(Protocol::Fleet, &cluster.metadata);
        findings.attempt("write its ClusterRecord", self.context.history.write_now(writer, &name).await);
        let exposed = self.mark_token_exposed(&cluster).await;
        if let Some(note) = findings.attempt("mark its token as exposed", exposed).flatten() {
            findings.notes.push(note);
        }
        for account in accounts {
            let agent = User::new(&rbac::username_of(&account), &[]);
            findings.check_rights(&self.context.hub, &agent, &agents_rights(&key, &account.namespace)).await;
        }
        if has_grants && RevocationCheck::of(&cluster.metadata).is_none() {
            let note = "its registrations were deleted";
            self.context.events.publish(cluster.reference(), Severity::Warning, "Revoked", note);
        }
        findings.record(writer, &*cluster).await
    }

    /// Finishes lifting the revocations that an operator's accept of `request` has overridden. The claim has lifted
    /// that of the `claimed` name. Any other is of a former Cluster with the same clientID.
    pub(super) async fn lift_revocations(
        &self,
        request: &Registration,
        facts: &Facts,
        claimed: &ClusterName,
    ) -> Result<(), Error> {
        let Some(operator) = facts.signature() else { return Ok(()) };
        for Closed { name, .. } in &facts.closed {
            if name != claimed {
                self.context.history.lift(&self.context.writer, name, operator).await?;
            }
            audit::log_lift_by_accept(request, &name.key.name, operator);
        }
        Ok(())
    }

    /// Deletes the Cluster's granted registrations and all that they were granted. Returns their accounts.
    async fn take_back_grants(&self, cluster: &Cluster, findings: &mut Findings) -> BTreeSet<Key> {
        let mut grants = self.registrations.find(&IN_USE_BY_CLUSTER, &cluster.key().to_string());
        // A grant that was cut short has rights too. A later request of the same agent has none yet.
        let holder = Holder::of(&cluster.metadata).unwrap_or_default();
        let identity = within(&cluster.metadata.namespace, &cluster.spec.client_id);
        let requests = self.registrations.find(&BY_CLIENT_ID, &identity).into_iter();
        grants.extend(
            requests.filter(|request| holder.is_from(&request.metadata.uid) && !registration::is_in_use(request)),
        );

        let mut accounts = BTreeSet::from_iter(holders_account(cluster, &holder));
        for grant in grants {
            let what = format!("registration {}", grant.key());
            if registration::manager(&grant) == Manager::Other {
                findings.add_problem(format!("another controller manages {what}; delete it"));
                continue;
            }
            if registration::is_in_use(&grant) {
                findings.attempt(&format!("delete {what}"), self.context.writer.delete(&*grant).await);
            }
            let keys = GrantKeys::new(&grant, cluster.name());
            findings.attempt(&format!("take back the grant of {what}"), self.granter.revoke(&keys).await);
            accounts.insert(keys.account);
        }
        accounts
    }

    /// Deletes the agents' accounts that have outlived their registration, and returns them.
    async fn delete_other_accounts(&self, cluster: &Cluster, findings: &mut Findings) -> Vec<Key> {
        let namespace = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
        let is_agents = |account: &Head<ServiceAccount>| account.metadata.annotation(fleet::REGISTRATION).is_some();
        let listed = self.context.hub.list_where(&Scope::namespace(&namespace), is_agents).await;
        let accounts = findings.attempt("list its accounts", listed).unwrap_or_default();
        for account in &accounts {
            let doing = format!("delete ServiceAccount {}", account.key());
            findings.attempt(&doing, self.context.writer.delete(account).await);
        }
        accounts.iter().map(Kind::key).collect()
    }

    /// Marks the token that a revoked Cluster joined with, as the cluster can keep it and ask again under any clientID.
    /// Returns what to tell the operator.
    async fn mark_token_exposed(&self, cluster: &Cluster) -> Result<Option<String>, Error> {
        let Some(Holder { token: Some(name), requester, at, .. }) = Holder::of(&cluster.metadata) else {
            return Ok(None);
        };
        // An import token is good for this Cluster alone.
        if name.starts_with(names::IMPORT_TOKEN_PREFIX) {
            return Ok(None);
        }
        let token = self.tokens.read(&Key::new(&cluster.metadata.namespace, &name), Read::Live).await?;
        // One that was made again since has another account. An adopted holder may name no account.
        let is_the_same = |token: &Token| match requester.as_str() {
            "" => token.metadata.created() <= at,
            account => account == tokens::username_of(token),
        };
        let Some(token) = token.filter(|token| is_the_same(token)) else { return Ok(None) };
        if tokens::exposed_by(&token).is_none() {
            let edit = Edit::of(&token.metadata).annotation(tokens::EXPOSED, Some(cluster.name()));
            self.tokens.wrote(self.context.writer.edit(&*token, &edit).await?);
        }
        Ok(Some(format!(
            "It may still have token {name}, so new requests with that are held. Delete the token and create it again."
        )))
    }
}

fn holders_account(cluster: &Cluster, holder: &Holder) -> Option<Key> {
    let namespace = names::cluster_namespace(&cluster.metadata.namespace, cluster.name());
    (!holder.request_uid.is_empty())
        .then(|| Key::new(&namespace, &names::safe(&[&holder.request, &holder.request_uid])))
}

/// The rights to test after a revocation: one from each of the bindings that a grant makes.
fn agents_rights(cluster: &Key, namespace: &str) -> [Action<'static>; 4] {
    [
        Action::on::<BundleDeployment>("list", Key::new(namespace, "")),
        Action::on::<Secret>("get", Key::new(namespace, "")),
        Action { verb: "patch", group: fleet::GROUP, resource: "clusters/status", object: cluster.clone() },
        Action { verb: "get", group: fleet::GROUP, resource: "contents", object: Key::default() },
    ]
}
