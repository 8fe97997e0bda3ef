//! Who may use the rights that go with a cluster's name. Pure, like every decision.
//!
//! A certificate cannot be taken back, and OCM binds a group that every agent of the name has. So once a name has had
//! more than one agent, the rights go to its holder's common name alone.

use std::collections::BTreeMap;

use super::known_agents::{self, is_barred, knows_another};
use crate::join::record::annotations::{Holder, Stamp, revoked_at};
use crate::join::record::cluster_record::RecordedAgent;
use crate::kinds::ocm::{AWS_ARN, JOINED, ManagedCluster};
use crate::runtime::clock::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub is_revoked: bool,
    pub agents: Agents,
    pub add_ons: ClosedAddOns,
}

/// Which certificates of agents count.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Agents {
    /// The name has had one agent at most, so OCM's group can stand.
    #[default]
    Everyone,
    /// Only the certificates with this common name count.
    Only(String),
    Nobody,
}

/// The add-ons that have no rights under a name, and until when. An add-on's certificate does not say which member has
/// it, so the holder too loses those rights for as long as a former agent has one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClosedAddOns {
    all_until: Option<Timestamp>,
    until: BTreeMap<String, Timestamp>,
}

impl Access {
    /// Who has the rights of a name now. `stored` are the agents in the cluster's record, which may be behind.
    pub fn of(stored: &[RecordedAgent], cluster: Option<&ManagedCluster>, now: Timestamp) -> Self {
        let known = known_agents::merge(stored, cluster, &[], now);
        let is_revoked = cluster.is_some_and(|cluster| revoked_at(&cluster.metadata).is_some());
        let agents = if is_revoked { Agents::Nobody } else { admitted(&known, cluster) };
        let mut access = Self { is_revoked, agents, add_ons: ClosedAddOns::default() };
        for agent in &known {
            if access.shuts_out(agent, cluster) {
                access.add_ons.add(agent.unrecorded_until, &agent.add_ons, now);
            }
        }
        access
    }

    pub fn is_open(&self) -> bool {
        *self == Self::default()
    }

    pub fn admits(&self, common_name: &str) -> bool {
        match &self.agents {
            Agents::Everyone => true,
            Agents::Only(holder) => holder == common_name,
            Agents::Nobody => false,
        }
    }

    /// Whether `agent` is a former one. An agent with an AWS identity has no common name.
    pub fn shuts_out(&self, agent: &RecordedAgent, cluster: Option<&ManagedCluster>) -> bool {
        let has_aws_identity = cluster.is_some_and(|cluster| cluster.metadata.annotation(AWS_ARN).is_some());
        let is_aws_agent = has_aws_identity && agent.common_name.is_empty() && self.agents == Agents::Nobody;
        agent.revoked || !(self.admits(&agent.common_name) || is_aws_agent)
    }
}

fn admitted(known: &[RecordedAgent], cluster: Option<&ManagedCluster>) -> Agents {
    let holder = cluster.and_then(|cluster| Holder::of(&cluster.metadata));
    if let Some(name) = holder.and_then(|holder| holder.common_name) {
        return if is_barred(known, &name) {
            Agents::Nobody
        } else if knows_another(known, &name) {
            Agents::Only(name)
        } else {
            Agents::Everyone
        };
    }
    // An agent that no holder record has named keeps its rights for as long as its own ManagedCluster stands.
    let has_lost_its_cluster = |agent: &RecordedAgent| agent.unrecorded_until.is_some() && cluster.is_none_or(is_new);
    if known.iter().any(|agent| agent.revoked || agent.has_held || has_lost_its_cluster(agent)) {
        Agents::Nobody
    } else {
        Agents::Everyone
    }
}

/// Whether the cluster was made under hubgate's webhooks, and no agent has joined as it.
fn is_new(cluster: &ManagedCluster) -> bool {
    Stamp::of(&cluster.metadata).is_some_and(|stamp| !stamp.observed)
        && Holder::of(&cluster.metadata).is_none()
        && cluster.condition(JOINED).is_none()
}

impl ClosedAddOns {
    fn add(&mut self, all_until: Option<Timestamp>, until: &BTreeMap<String, Timestamp>, now: Timestamp) {
        self.all_until = self.all_until.max(all_until.filter(|&until| until > now));
        for (add_on, &expires) in until.iter().filter(|&(_, &expires)| expires > now) {
            let latest = self.until.entry(add_on.clone()).or_insert(expires);
            *latest = expires.max(*latest);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(other.all_until, &other.until, Timestamp::MIN);
    }

    pub fn has(&self, add_on: &str) -> bool {
        self.all_until.is_some() || self.until.contains_key(add_on)
    }

    /// The names of the closed add-ons, or `None` if every add-on is closed.
    pub fn if_only_some(&self) -> Option<impl Iterator<Item = &String>> {
        self.all_until.is_none().then(|| self.until.keys())
    }

    pub fn next_opening(&self) -> Option<Timestamp> {
        self.until.values().copied().chain(self.all_until).min()
    }

    /// Tells an operator which add-ons are closed, and until when.
    pub fn sentences(&self) -> Vec<String> {
        let of_all = self.all_until.map(|until| {
            format!(
                "Add-ons that use certificates have no rights under this name until {until:.0}, as a former agent may have some from before hubgate noted them."
            )
        });
        let later = self.until.iter().filter(|&(_, &until)| Some(until) > self.all_until);
        let of_each = later.map(|(add_on, until)| {
            format!("Add-on {add_on} has no rights under this name until {until:.0}, when a former agent's certificate for it expires.")
        });
        of_all.into_iter().chain(of_each).collect()
    }
}

#[cfg(test)]
mod tests;
