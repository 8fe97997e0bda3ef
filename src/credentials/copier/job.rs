//! The items of a copier's queue.

use crate::runtime::queue::Work;

/// One pass of a copier. Each integration has its own way to name a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Keeps the connection to a cluster.
    Cluster(String),
    /// Makes the copies in one of its namespaces right.
    Namespace { cluster: String, name: String },
}

impl Job {
    pub fn namespace(cluster: &str, name: &str) -> Self {
        Self::Namespace { cluster: cluster.into(), name: name.into() }
    }
}

impl Work for Job {
    fn lane(&self) -> &str {
        let (Self::Cluster(cluster) | Self::Namespace { cluster, .. }) = self;
        cluster
    }
}
