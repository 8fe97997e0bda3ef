//! The check that Verrazzano's cluster operator does not write the Argo CD Secrets that hubgate writes.

use super::{Check, Patient, ailment};
use crate::client::Scope;
use crate::integrations::argocd::export::Export;
use crate::integrations::argocd::source::SourceKind;
use crate::kinds::workloads::Deployment;
use crate::kinds::{Key, Kind};
use crate::server::Integration;

const NAMESPACE: &str = "verrazzano-system";
const OPERATOR: &str = "verrazzano-cluster-operator";
/// The one Argo CD that the operator registers clusters in.
const ARGOCD_NAMESPACE: &str = "argocd";

fn does_the_operators_job(export: &Export) -> bool {
    export.spec.source.kind == SourceKind::Verrazzano && export.spec.argocd.namespace == ARGOCD_NAMESPACE
}

impl Patient {
    pub(super) async fn verrazzanos_operator_is_off(&self) -> Check {
        if !self.features.has(Integration::Argocd) {
            return Ok("argocd is not enabled".into());
        }
        let Some(export) = self.hub.list_where(&Scope::all(), does_the_operators_job).await?.pop() else {
            return Ok("no export writes its Secrets".into());
        };
        let operator = self.hub.get::<Deployment>(&Key::new(NAMESPACE, OPERATOR)).await?;
        let Some(operator) = operator.filter(|operator| operator.spec.replicas != Some(0)) else {
            return Ok("it is off".into());
        };
        ailment(
            format!("ArgoCDExport {} and Deployment {} write the same Secrets", export.name(), operator.key()),
            format!(
                "delete the export, or run `kubectl -n {NAMESPACE} scale deployment {OPERATOR} --replicas=0`, \
                 which also ends its registration of new clusters in Rancher"
            ),
        )
    }
}
