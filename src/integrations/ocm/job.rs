//! The work that OCM's controller queues. All but a sweep name one cluster.

use crate::runtime::queue::Work;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Its CSRs and its ManagedCluster.
    Requests(String),
    /// Stand-alone: a cluster's namespace, rights, Lease and condition.
    Rights(String),
    /// The record of its newest certificate.
    Certificate(String),
    /// The bindings of all clusters, and the revocations that are yet to be checked.
    Sweep,
}

impl Work for Job {
    fn lane(&self) -> &str {
        match self {
            Self::Requests(_) => "requests",
            Self::Rights(_) => "rights",
            Self::Certificate(_) => "certificates",
            Self::Sweep => "sweep",
        }
    }
}
