//! The work that OCM's controller queues. All but a sweep name one cluster.

use crate::runtime::queue::Work;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Reconciles a cluster's CSRs and its ManagedCluster.
    Requests(String),
    /// Stand-alone: writes a cluster's namespace, rights, Lease and condition.
    Rights(String),
    /// Notes a cluster's newest certificate on its ManagedCluster.
    Certificate(String),
    /// Corrects the bindings of all clusters, and checks the revocations that are due.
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
