//! The check that Verrazzano's cluster operator does not write the Argo CD Secrets that hubgate writes.

use crate::client::{Client, Scope};
use crate::credentials::rotation::argocd::ArgoCdExport;
use crate::credentials::sources::SourceKind;
use crate::integrations::check::{Outcome, problem};
use crate::integrations::config::Config;
use crate::integrations::upstream;
use crate::kinds::{Key, Kind};

const NAMESPACE: &str = "verrazzano-system";
const OPERATOR: &str = "verrazzano-cluster-operator";
/// The one Argo CD that the operator registers clusters in.
const ARGOCD_NAMESPACE: &str = "argocd";

fn does_the_operators_job(export: &ArgoCdExport) -> bool {
    export.spec.source.kind == SourceKind::Verrazzano && export.spec.argocd.namespace == ARGOCD_NAMESPACE
}

pub async fn verrazzanos_operator_is_off(hub: &Client, config: &Config) -> Outcome {
    if !config.enabled {
        return Ok("argocd is not enabled".into());
    }
    let Some(export) = hub.list_where(&Scope::all(), does_the_operators_job).await?.pop() else {
        return Ok("no export writes its Secrets".into());
    };
    let Some(operator) = upstream::running(hub, &Key::new(NAMESPACE, OPERATOR)).await? else {
        return Ok("it is off".into());
    };
    problem(
        format!("ArgoCDExport {} and Deployment {} write the same Secrets", export.name(), operator.key()),
        format!(
            "delete the export, or run `kubectl -n {NAMESPACE} scale deployment {OPERATOR} --replicas=0`, \
             which also ends its registration of new clusters in Rancher"
        ),
    )
}
