//! hubgate's API calls, as its metrics count them, and what each kind of work may cost.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::Serialize;

#[derive(Debug, thiserror::Error)]
#[error("over its budget of calls")]
pub struct OverBudget;

/// The writes and the reads of each piece of work.
pub struct Budget {
    /// Calls that stand in for each other, and how many there are of them together.
    writes: &'static [(&'static [&'static str], u64)],
    reads: u64,
}

pub const FLEET_JOIN: Budget = Budget {
    writes: &[
        (&["POST clusters"], 1),
        (&["PATCH clusters"], 1),
        (&["PATCH clusterregistrations"], 2),
        (&["POST namespaces"], 1),
        // The account, and its token.
        (&["POST serviceaccounts"], 2),
        // The first in a shared Role or binding creates it, and each later one is added.
        (&["POST roles", "PUT roles"], 2),
        (&["POST rolebindings", "PUT roles"], 3),
        (&["POST clusterrolebindings", "PATCH clusterrolebindings"], 1),
        (&["POST secrets"], 1),
        (&["POST events"], 1),
        (&["POST clusterrecords"], 1),
    ],
    // Its token, the mutating webhook configuration, the policies, and Fleet's settings if it
    // asserts labels. A burst shares them.
    reads: 4,
};
/// An agent's first check-in ends its credential's Secret.
pub const FLEET_CHECK_IN: Budget = Budget { writes: &[(&["DELETE secrets"], 1)], reads: 0 };
pub const OCM_JOIN: Budget = Budget {
    writes: &[
        // The claim, the acceptance, and later the certificate's dates.
        (&["PATCH managedclusters"], 3),
        // Its agent before the certificate, and its first event after the burst.
        (&["POST clusterrecords"], 1),
        (&["PUT clusterrecords"], 1),
        (&["PUT certificatesigningrequests"], 1),
        (&["POST events"], 1),
    ],
    // Its ManagedCluster, its namespace, and the policies. A burst shares the last.
    reads: 3,
};
pub const INVITATION: Budget = Budget {
    writes: &[
        // The account, and its token.
        (&["POST serviceaccounts"], 2),
        (&["POST roles"], 2),
        (&["POST rolebindings"], 2),
        (&["POST secrets"], 1),
        (&["PATCH joininvitations"], 1),
        (&["POST clusterrecords"], 1),
    ],
    // The two webhook configurations and the policies, which a list shares.
    reads: 3,
};
/// A change to a Secret that goes through an agent.
pub const FLEET_PARCEL: Budget =
    Budget { writes: &[(&["PATCH bundledeployments"], 1), (&["PUT secrets"], 1)], reads: 0 };
pub const OCM_PARCEL: Budget = Budget { writes: &[(&["PATCH manifestworks"], 1)], reads: 0 };
pub const COPY: Budget = Budget { writes: &[(&["POST secrets"], 1)], reads: 0 };

/// How many of these there are depends on time: a grant asks until its rights work, and a policy's count is batched.
const TIMED: [&str; 2] = ["POST subjectaccessreviews", "PATCH joinpolicies"];

/// By method and resource, whatever the answer. The Lease is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Calls(BTreeMap<String, u64>);

impl Calls {
    pub fn parse(metrics: &str) -> anyhow::Result<Self> {
        let mut calls = BTreeMap::new();
        for line in metrics.lines().filter(|line| line.starts_with("hubgate_api_calls_total")) {
            let label = |name: &str| Some(line.split_once(&format!("{name}=\""))?.1.split_once('"')?.0);
            let ((method, resource), (_, count)) =
                label("method").zip(label("resource")).zip(line.rsplit_once(' ')).context("an unreadable metric")?;
            if resource != "leases" {
                *calls.entry(format!("{method} {resource}")).or_default() += count.parse::<u64>()?;
            }
        }
        Ok(Self(calls))
    }

    pub fn of(&self, call: &str) -> u64 {
        self.0.get(call).copied().unwrap_or(0)
    }

    fn of_any(&self, calls: &[&str]) -> u64 {
        calls.iter().map(|call| self.of(call)).sum()
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let more = self.0.iter().map(|(call, count)| (call.clone(), count - earlier.of(call)));
        Self(more.filter(|&(_, count)| count > 0).collect())
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn writes(&self) -> Self {
        Self(self.0.clone().into_iter().filter(|(call, _)| !call.starts_with("GET")).collect())
    }

    /// Whether all of the writes that `count` pieces of work need have been made.
    pub fn cover(&self, budget: &Budget, count: usize) -> bool {
        budget.writes.iter().all(|(calls, each)| self.of_any(calls) >= each * count as u64)
    }

    /// Upkeep and the odd retry on a busy machine must pass, and one more call for each piece of work must not.
    pub fn check(&self, budget: &Budget, count: usize) -> anyhow::Result<()> {
        self.compare(budget, count).context(OverBudget)
    }

    fn compare(&self, budget: &Budget, count: usize) -> anyhow::Result<()> {
        let (count, writes) = (count as u64, self.writes());
        let fits = |made: u64, each: u64| made < (each + 1) * count - count / 4;
        for &(calls, each) in budget.writes {
            let made = self.of_any(calls);
            ensure!(fits(made, each), "{count} pieces of work took {made} of {calls:?}, not {each} each");
        }
        let is_expected = |call| TIMED.contains(&call) || budget.writes.iter().any(|(calls, _)| calls.contains(&call));
        for (call, &made) in writes.0.iter().filter(|(call, _)| !is_expected(call.as_str())) {
            ensure!(fits(made, 0), "{count} pieces of work took {made} of {call}, and need none");
        }
        ensure!(fits(self.total() - writes.total(), budget.reads), "{count} pieces of work read too much: {self:?}");
        Ok(())
    }
}
