//! The names of the join protocols, as JoinPolicies, JoinRequests and JoinReviews spell them.

use serde::{Deserialize, Serialize};

/// A join protocol. Each variant's behaviour is in its folder of `integrations/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Fleet,
    Ocm,
}

impl Protocol {
    /// Whether the protocol's requests have a workspace and a token, and can be for a pre-created cluster.
    pub fn has_workspaces(self) -> bool {
        self == Self::Fleet
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fleet => "fleet",
            Self::Ocm => "ocm",
        }
    }
}
