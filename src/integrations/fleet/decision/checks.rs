//! The checks that refuse a request whatever policies and operators say.

use super::case::Case;
use super::silence::has_arrived;
use crate::integrations::fleet::agent::REDEPLOY;
use crate::integrations::fleet::names;
use crate::join::decision::verdict::{Reason, Ruling};
use crate::kinds::fleet::{self, RegistrationSpec};
use crate::kinds::{Key, Kind, Meta, rbac, syntax};
use crate::text::quoted;

const MAX_RANDOM_BYTES: usize = 256;
const MAX_LABELS: usize = 256;

/// The refusals that need no facts.
fn check_spec(spec: &RegistrationSpec) -> Result<(), Ruling> {
    let id_bytes = spec.client_id.len();
    if id_bytes == 0 {
        return Err(
            Reason::EmptyClientID.because("spec.clientID is empty; set it to a value that only this cluster has")
        );
    }
    if id_bytes > names::HASHED_BYTES {
        let message = format!("spec.clientID has {id_bytes} bytes; shorten it to {}", names::HASHED_BYTES);
        return Err(Reason::OversizedClientID.because(message));
    }
    let random_bytes = spec.client_random.0.len();
    if !(1..=MAX_RANDOM_BYTES).contains(&random_bytes) {
        let message = format!("spec.clientRandom has {random_bytes} bytes; send 1 to {MAX_RANDOM_BYTES} random ones");
        return Err(Reason::InvalidClientRandom.because(message));
    }
    if spec.cluster_labels.len() > MAX_LABELS {
        let message = format!("spec.clusterLabels has {} labels; send at most {MAX_LABELS}", spec.cluster_labels.len());
        return Err(Reason::InvalidLabels.because(message));
    }
    Ok(())
}

pub fn is_namespace_of(namespace: &Meta, cluster: &Key) -> bool {
    namespace.annotation(fleet::CLUSTER_NAMESPACE) == Some(&cluster.namespace)
        && namespace.annotation(fleet::CLUSTER) == Some(&cluster.name)
}

pub fn clash_message(clash: &str) -> String {
    format!(
        "metadata.name or spec.clientRandom leads to a name that {clash} has; register again with generateName and a new clientRandom"
    )
}

impl Case<'_> {
    /// The first refusal that applies. `name` is the Cluster's.
    pub(super) fn check(&self, name: &str) -> Result<(), Ruling> {
        check_spec(&self.request.spec)?;
        self.check_invitation(name)?;
        self.check_names(name)?;
        self.check_import_token(name)?;
        self.check_held_limit()?;
        self.check_labels()
    }

    /// An invitation is good for its own Cluster alone, until an agent has checked in by it.
    fn check_invitation(&self, name: &str) -> Result<(), Ruling> {
        let Some(invited) = self.facts.invited() else { return Ok(()) };
        // A grant that has claimed its Cluster outlasts its invitation, as its agent may be at work already.
        if self.claim_to_finish().is_some_and(|holder| invited.was_used_by(&holder)) {
            return Ok(());
        }
        let holder = self.holder().filter(|holder| invited.was_used_by(holder));
        invited
            .check_in_force(self.cluster.zip(holder).is_some_and(|(cluster, holder)| has_arrived(cluster, &holder)))?;
        if invited.account.invitation.namespace != self.workspace()
            || invited.terms.client_id != self.request.spec.client_id
        {
            return Err(invited.is_only_for("its own workspace and clientID"));
        }
        if invited.name() != name {
            return Err(Reason::NameCollision.because(format!(
                "the invitation is for Cluster {}, and Cluster {name} has its clientID; invite {name} with --replace, or delete it",
                invited.name()
            )));
        }
        if self.cluster.is_none() && self.facts.namesake.is_some() {
            return Err(Reason::NameCollision.because(format!(
                "Cluster {name} has another clientID than its invitation; delete the invitation, and make one with no clientID"
            )));
        }
        Ok(())
    }

    fn check_names(&self, name: &str) -> Result<(), Ruling> {
        let facts = self.facts;
        if let [first, second, ..] = &facts.clusters[..] {
            let message =
                format!("spec.clientID is that of Clusters {} and {}; give each its own", first.name(), second.name());
            return Err(Reason::AmbiguousClientID.because(message));
        }
        let collision = |message: String| Err(Reason::NameCollision.because(message));
        if self.cluster.is_none() && facts.namesake.is_some() {
            return collision(format!(
                "spec.clientID gives the name of Cluster {name}, which has another clientID; choose a different one"
            ));
        }
        let namespace = names::cluster_namespace(self.workspace(), name);
        if !syntax::is_dns_label(&namespace) || !syntax::is_label_value(name) {
            return collision(format!(
                "spec.clientID names Cluster {name}, which gives no valid namespace or label; create it again under a name of at most 63 characters, without dots"
            ));
        }
        if let Some(found) = &facts.namespace
            && !is_namespace_of(&found.metadata, &Key::new(self.workspace(), name))
        {
            return collision(format!(
                "spec.clientID leads to namespace {namespace}, which is not that of Cluster {name}; choose another clientID or Cluster name"
            ));
        }
        if let Some(clash) = &facts.clash {
            return collision(clash_message(clash));
        }
        Ok(())
    }

    /// An import token is good for its own Cluster alone, and only while both exist.
    fn check_import_token(&self, name: &str) -> Result<(), Ruling> {
        let refuse = |message: String| Err(Reason::ForeignImportToken.because(message));
        let Some(token) = self.facts.token() else {
            if self.is_from_an_import_account() {
                return refuse(format!("the caller's import token is gone; {REDEPLOY}"));
            }
            return Ok(());
        };
        match &token.imports {
            Some(other) if self.cluster.is_none() || other != name => refuse(format!(
                "token {} can register only an existing Cluster {other}, and spec.clientID is not that of one; use this cluster's own token, or one whose name does not start with {}",
                token.name,
                names::IMPORT_TOKEN_PREFIX
            )),
            _ => Ok(()),
        }
    }

    fn is_from_an_import_account(&self) -> bool {
        let Some(caller) = &self.facts.caller else { return false };
        let Some(account) = rbac::account_of(&caller.username) else { return false };
        account.namespace == self.workspace() && account.name.starts_with(names::IMPORT_TOKEN_PREFIX)
    }

    fn check_held_limit(&self) -> Result<(), Ruling> {
        let Some(limit) = self.facts.at_held_limit else { return Ok(()) };
        let message = format!(
            "the caller has {limit} requests held, which is --max-held; an operator must accept or delete some"
        );
        Err(Reason::TooManyHeld.because(message))
    }

    fn check_labels(&self) -> Result<(), Ruling> {
        for (key, value) in self.asserted_labels() {
            if !syntax::is_label_key(key) || !syntax::is_label_value(value) {
                return Err(Reason::InvalidLabels.because(format!(
                    "spec.clusterLabels[{}] is not a valid Kubernetes label; correct the agent's labels",
                    quoted(key)
                )));
            }
        }
        Ok(())
    }
}
