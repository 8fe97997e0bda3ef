//! What is particular to a Fleet invitation: its limits, its rights, its Secret, and when it is spent.

use std::collections::HashSet;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};

use super::indexes::{BY_CLIENT_ID, CLUSTER_BY_CLIENT_ID, within};
use super::state::Fleet;
use super::{checks, decision, helm, memberships, names};
use crate::client::access::Action;
use crate::join::audit::Audited;
use crate::join::invitation::{Host, Invitation, Progress};
use crate::join::invitee::Invitee;
use crate::join::membership::Membership;
use crate::join::policy::Fault;
use crate::join::records::{Holder, Stamp};
use crate::kinds::fleet::{AgentValues, GROUP, Registration};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{PolicyRule, rule};
use crate::kinds::{Key, Kind};
use crate::names::KEY_PREFIX;
use crate::text::{is_invisible, quoted};

pub(super) fn faults(invitation: &Invitation) -> Vec<Fault> {
    let spec = &invitation.spec;
    let mut faults = Vec::new();
    if spec.client_id.len() > names::HASHED_BYTES {
        let problem = format!("it has {} bytes; the limit is {}", spec.client_id.len(), names::HASHED_BYTES);
        faults.push(Fault::new("clientID", problem));
    }
    // The agent's chart puts it between quotes as it is.
    if spec.client_id.contains(|letter: char| letter.is_control() || matches!(letter, '"' | '\\')) {
        faults.push(Fault::new("clientID", "it cannot have quotes, backslashes or control characters"));
    } else if spec.client_id.contains(is_invisible) {
        faults.push(Fault::new("clientID", format!("{} has a character that cannot be seen", quoted(&spec.client_id))));
    }
    for key in spec.labels.keys().filter(|key| decision::is_reserved(key) && !key.starts_with(KEY_PREFIX)) {
        faults.push(Fault::new(format!("labels.{key}"), format!("{} is Fleet's or Rancher's to set", quoted(key))));
    }
    faults
}

impl Host for Fleet {
    fn protocol(&self) -> Protocol {
        Protocol::Fleet
    }

    fn faults(&self, invitation: &Invitation) -> Vec<Fault> {
        faults(invitation)
    }

    fn authors_rights(&self, invitation: &Invitation) -> Vec<Action<'static>> {
        let workspace = Key::new(&invitation.metadata.namespace, "");
        ["approve", "patch"].map(|verb| Action::on::<Registration>(verb, workspace.clone())).into()
    }

    /// A grant adds the right to read its one credential.
    fn agents_rights(&self, _invitation: &Invitation) -> Vec<PolicyRule> {
        vec![rule(GROUP, "clusterregistrations", "create")]
    }

    fn namesakes(&self, invitation: &Invitation) -> Vec<Membership> {
        let mut clusters = Vec::from_iter(self.clusters.get(&invitation.key()));
        if !invitation.spec.client_id.is_empty() {
            clusters.extend(self.clusters.find(&CLUSTER_BY_CLIENT_ID, &identity_of(invitation)));
        }
        // Whoever is on record as a holder counts, whatever became of its request.
        let withheld = HashSet::new();
        clusters.iter().map(|cluster| memberships::of(cluster, None, &withheld)).collect()
    }

    fn secret(&self, invitation: &Invitation, token: String) -> anyhow::Result<Vec<(&'static str, String)>> {
        let mut values =
            AgentValues { client_id: invitation.client_id().into(), ..self.agent_values(&invitation.key(), token)? };
        // A strict agent trusts no CA at all unless it is given one.
        if !values.api_server_ca.is_empty() {
            values.agent_tls_mode.clone_from(&self.controller_config()?.agent_tls_mode);
        }
        let mut data = vec![(helm::VALUES, serde_saphyr::to_string(&values)?)];
        if let Some((major, minor, patch)) =
            self.controller_config()?.agent_image.as_deref().and_then(checks::version_of)
        {
            data.push((helm::CHART_VERSION, format!("{major}.{minor}.{patch}")));
        }
        Ok(data)
    }

    fn progress<'a>(&'a self, invitation: &'a Invitation) -> BoxFuture<'a, anyhow::Result<Progress>> {
        ready(Ok(self.progress_of(invitation))).boxed()
    }
}

fn identity_of(invitation: &Invitation) -> String {
    within(&invitation.metadata.namespace, invitation.client_id())
}

impl Fleet {
    fn progress_of(&self, invitation: &Invitation) -> Progress {
        let username = Invitee::of(&invitation.metadata).username();
        if let Some(cluster) = self.clusters.get(&invitation.key())
            && let Some(holder) = Holder::of(&cluster.metadata).filter(|holder| holder.requester == username)
        {
            return if decision::has_arrived(&cluster, &holder) { Progress::Joined } else { Progress::Asked };
        }
        let requests = self.registrations.find(&BY_CLIENT_ID, &identity_of(invitation));
        let has_asked =
            requests.iter().filter_map(|request| Stamp::of(&request.metadata)).any(|stamp| stamp.requester == username);
        if has_asked { Progress::Asked } else { Progress::None }
    }
}
