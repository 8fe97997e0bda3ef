//! Cluster API's Cluster, whose kubeconfig is in a Secret that is named after it.

use super::source::{Exportable, Route, SourceId, SourceKind};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::trim;
use crate::kinds::cluster_api::{Cluster, PAUSED};
use crate::kinds::{Key, Kind};

const KUBECONFIG_SUFFIX: &str = "-kubeconfig";

/// The Cluster whose kubeconfig a Secret of this name would be.
pub fn cluster_using(secret: &Key) -> Option<SourceId> {
    let name = secret.name.strip_suffix(KUBECONFIG_SUFFIX)?;
    Some(SourceId { kind: SourceKind::ClusterApi, key: Key::new(&secret.namespace, name) })
}

impl Exportable for Cluster {
    const SOURCE: SourceKind = SourceKind::ClusterApi;

    fn route(&self) -> Result<Route, Problem> {
        if self.spec.paused || self.metadata.annotation(PAUSED).is_some() {
            let message = "the Cluster is paused, so its token is not rotated";
            return Err(Problem::new(Health::Paused, Reason::Paused, message));
        }
        if !self.has_control_plane() {
            return Err(Problem::waiting("the control plane is not initialised yet"));
        }
        let name = format!("{}{KUBECONFIG_SUFFIX}", self.name());
        Ok(Route::Kubeconfig { namespace: self.metadata.namespace.clone(), name })
    }

    fn trim_for_cache(&mut self) -> bool {
        trim::selectable_meta(&mut self.metadata, &[PAUSED]);
        self.trim_status();
        true
    }
}
