//! The steps of OCM's agents and their operators.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{add_holders, backdate, stamped, stored_or_refused};
use crate::acceptance::model::picture::{Answer, Picture};
use crate::acceptance::model::world::{Caller, RequestId};
use crate::support::ocm::{Agent, CLUSTERS, CSRS, agents_rights, csrs_of, managed_cluster, path_of};
use crate::support::*;

/// A CSR that comes sooner after a replacement is taken for a rival's answer, not for a restart.
const RESTART_AFTER: SignedDuration = SignedDuration::from_millis(5100);

#[derive(Default)]
pub struct Agents {
    runs: BTreeMap<RequestId, Run>,
    certificates: BTreeMap<RequestId, Client>,
}

/// One start of an agent, and the CSR that it sent.
struct Run {
    agent: Agent,
    csr: Value,
}

impl Agents {
    pub fn ever_granted(&self) -> impl Iterator<Item = RequestId> {
        self.certificates.keys().copied()
    }

    pub fn ask(&mut self, hub: &Hub, id: RequestId, cluster: &str, caller: Caller) -> Answer {
        let Caller::OcmAgent(agent_id) = caller else { panic!("{caller:?} is no OCM agent") };
        let agent = Agent::new(hub, cluster, agent_id);
        self.await_time_to_restart(hub, &agent);
        if hub.admin.get(&agent.path).code == 404 {
            // The answer to the CSR is the one that is compared.
            stored_or_refused(agent.caller.post(CLUSTERS, &managed_cluster(cluster)));
        }
        let Some(csr) = stored_or_refused(agent.caller.post(CSRS, &agent.csr())) else { return Answer::Refused };
        self.runs.insert(id, Run { agent, csr });
        Answer::Done
    }

    pub fn accept(&self, hub: &Hub, id: RequestId) -> Answer {
        let Run { agent, csr } = &self.runs[&id];
        // `--force` lifts a revocation even if the approval is then refused, which the model does not follow.
        let is_refused = verdict(&hub.admin.get(&path_of(csr)).ok()).starts_with("Refuse");
        let force = if is_refused { "" } else { "--force" };
        let ran = hub.hubgate(&format!("accept -c {} --key {} {force}", agent.cluster, agent.fingerprint()));
        if ran.code == Some(0) {
            return Answer::Done;
        }
        assert!(
            ran.err.contains("Refuse") || ran.err.contains("was revoked") || ran.out.contains("RevokedIdentity"),
            "{ran:#?}"
        );
        Answer::Refused
    }

    pub fn deny(&self, hub: &Hub, id: RequestId) {
        let agent = &self.runs[&id].agent;
        hub.hubgate(&format!("deny -c {} --key {}", agent.cluster, agent.fingerprint())).ok();
    }

    pub fn delete_request(&self, hub: &Hub, id: RequestId) {
        hub.admin.delete(&path_of(&self.runs[&id].csr)).ok();
    }

    pub fn add_to(&mut self, hub: &Hub, picture: &mut Picture) {
        for csr in hub.admin.list(CSRS) {
            let id = self.id_of(name(&csr));
            if csr["status"]["certificate"].is_string() {
                self.certificates.entry(id).or_insert_with(|| self.runs[&id].agent.collect(&csr));
            } else if csr["status"]["conditions"][0]["type"] != "Denied" {
                picture.waiting.insert(id, stamped(&csr));
            }
        }
        add_holders(&hub.admin.list(CLUSTERS), |csr| self.id_of(csr), picture);
        for (&id, client) in &self.certificates {
            let cluster = &self.runs[&id].agent.cluster;
            picture.add_credential(id, &agents_rights(cluster).map(|right| client.can(&right)));
        }
    }

    fn await_time_to_restart(&self, hub: &Hub, agent: &Agent) {
        for csr in csrs_of(&hub.admin, &agent.cluster).iter().filter(|csr| is_pending(csr)) {
            let is_own = self.runs[&self.id_of(name(csr))].agent.common_name == agent.common_name;
            if is_own && let Some(replaced) = record(csr, "replaced")["at"].as_str() {
                let from = replaced.parse::<Timestamp>().unwrap() + RESTART_AFTER;
                eventually(|| when(Timestamp::now(), |&now| now > from));
            }
        }
    }

    fn id_of(&self, csr_name: &str) -> RequestId {
        *self.runs.iter().find(|(_, run)| name(&run.csr) == csr_name).unwrap().0
    }
}

fn is_pending(csr: &Value) -> bool {
    csr["status"]["conditions"].is_null()
}

pub fn fall_silent(hub: &Hub, cluster: &str) {
    // Kubernetes deletes these within a day. Left there, an approval would look newer than the backdated holder.
    for csr in csrs_of(&hub.admin, cluster).iter().filter(|csr| !is_pending(csr)) {
        hub.admin.delete(&path_of(csr)).ok();
    }
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{cluster}/leases/managed-cluster-lease");
    hub.admin.until_code(&lease, 200);
    hub.admin.backdate_writes(&lease);
    backdate(&hub.admin, &format!("{CLUSTERS}/{cluster}"));
}

pub fn delete_cluster(hub: &Hub, cluster: &str) {
    for csr in csrs_of(&hub.admin, cluster).iter().filter(|csr| is_pending(csr)) {
        hub.admin.delete(&path_of(csr)).ok();
    }
    hub.admin.delete(&format!("{CLUSTERS}/{cluster}")).ok();
    // An approved CSR keeps the name taken until the garbage collector has come for it.
    eventually(|| when(csrs_of(&hub.admin, cluster), Vec::is_empty));
}
