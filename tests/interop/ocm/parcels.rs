//! Secrets through OCM's work agent.

use hubgate::sandbox::Process;

use super::former_holders::{joined, works_path};
use super::programs::{Agent, BESIDE, OcmHub};
use crate::parcels::{Shop, a_secret_follows_its_source, only_our_own_copies_are_replaced_and_deleted};
use crate::support::*;

struct OcmShop {
    work_agent: Option<Process>,
    agent: Agent,
    name: &'static str,
}

impl Shop for OcmShop {
    fn member(&self) -> &Client {
        &self.agent.member.admin
    }

    fn cluster_path(&self) -> &str {
        &self.agent.path
    }

    fn on_hub(&self) -> (Client, String) {
        (self.agent.credential().1, works_path(self.name))
    }

    fn go_offline(&mut self) {
        self.work_agent = None;
    }

    fn come_back(&mut self) {
        self.work_agent = Some(self.agent.start_work_agent());
    }
}

#[test]
fn a_secret_reaches_clusters_that_have_no_address() {
    let ocm = OcmHub::start_with(&BESIDE, "--enable=ocm,secret-exports,api", "");
    let [near, mut far] = ["near", "far"].map(|name| {
        let agent = joined(&ocm, name, "a", &[]);
        OcmShop { work_agent: Some(agent.start_work_agent()), agent, name }
    });
    let export = a_secret_follows_its_source(&ocm.hub, "OCM", &near, &mut far);
    only_our_own_copies_are_replaced_and_deleted(&export, &near, &far);
}
