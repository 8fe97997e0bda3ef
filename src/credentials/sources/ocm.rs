//! OCM's ManagedCluster. Its address and its labels are its own agent's claims.

use super::source::{AdmittedAgent, Exportable, Route, SourceKind, trim_joined};
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::trim;
use crate::kinds::Kind;
use crate::kinds::core::Condition;
use crate::kinds::ocm::{ClientConfig, JOINED, ManagedCluster};

impl Exportable for ManagedCluster {
    const SOURCE: SourceKind = SourceKind::Ocm;
    const JOINS_THROUGH_HUBGATE: bool = true;

    fn route(&self) -> Result<Route, Problem> {
        let name = self.name();
        if !self.spec.hub_accepts_client || self.condition(JOINED).is_none() {
            return Err(Problem::waiting("the cluster has not joined, or is switched off"));
        }
        match self.spec.managed_cluster_client_configs.first() {
            Some(first) => Ok(Route::Ocm { cluster: name.into(), server: first.url.clone() }),
            None => Err(Problem::failing(
                Reason::NoAddress,
                format!(
                    "ManagedCluster {name} has no address; give its url and caBundle in spec.managedClusterClientConfigs with `kubectl edit managedcluster {name}`"
                ),
            )),
        }
    }

    fn agent(&self) -> Option<AdmittedAgent> {
        self.spec.hub_accepts_client.then(|| AdmittedAgent::of(&self.metadata))
    }

    fn trim_for_cache(&mut self) -> bool {
        trim_joined(&mut self.metadata);
        let mut url = self.spec.managed_cluster_client_configs.first().map(|first| first.url.clone());
        url.iter_mut().for_each(trim::text);
        self.spec.managed_cluster_client_configs =
            Vec::from_iter(url.map(|url| ClientConfig { url, ..Default::default() }));
        let joined = self.condition(JOINED).map(|_| Condition { type_: JOINED.into(), ..Default::default() });
        self.status.conditions = Vec::from_iter(joined);
        true
    }
}
