//! What is cached of cluster Secrets and of the four kinds of cluster.

use super::ownership::SEAL;
use super::secret::{EXPORT, MOVED, TOKEN, TokenRecord};
use crate::credentials::{SOURCE, trim};
use crate::kinds::core::{Condition, Secret};
use crate::kinds::{Record, cluster_api, fleet, rancher, verrazzano};

/// Enough to find, show and retire a Secret. Its token is not kept, and it is read live before it is written.
pub fn secret(secret: &mut Secret) -> bool {
    // The one part of a record that can rightly be long.
    if let Some(mut record) = TokenRecord::of(secret) {
        record.rights.namespaces.clear();
        secret.metadata.annotations.insert(TOKEN.into(), record.text());
    }
    trim::meta(&mut secret.metadata, &[EXPORT], &[SOURCE, TOKEN, MOVED, SEAL, verrazzano::CREATED]);
    secret
        .data
        .retain(|key, value| ["name", "server"].contains(&key.as_str()) && value.0.len() <= trim::MAX_TEXT_BYTES);
    secret.type_ = String::new();
    true
}

pub fn cluster_api(cluster: &mut cluster_api::Cluster) -> bool {
    trim::selectable_meta(&mut cluster.metadata, &[cluster_api::PAUSED]);
    cluster.trim_status();
    true
}

/// A Cluster that registered itself has no kubeconfig, and a hub may have thousands of those.
pub fn fleet(cluster: &mut fleet::Cluster) -> bool {
    if cluster.spec.kube_config_secret.is_empty() {
        return false;
    }
    trim::selectable_meta(&mut cluster.metadata, &[]);
    trim::text(&mut cluster.spec.kube_config_secret);
    trim::text(&mut cluster.spec.kube_config_secret_namespace);
    cluster.spec.client_id = String::new();
    cluster.status = Default::default();
    true
}

pub fn rancher(cluster: &mut rancher::Cluster) -> bool {
    trim::selectable_meta(&mut cluster.metadata, &[]);
    trim::text(&mut cluster.spec.display_name);
    trim::text(&mut cluster.status.agent_image);
    let ready = cluster.status.conditions.iter().find(|condition| condition.type_ == "Ready" && condition.is_true());
    let bare = |ready: &Condition| Condition {
        type_: ready.type_.clone(),
        status: ready.status.clone(),
        ..Condition::default()
    };
    cluster.status.conditions = ready.map(bare).into_iter().collect();
    true
}

pub fn verrazzano(cluster: &mut verrazzano::ManagedCluster) -> bool {
    trim::selectable_meta(&mut cluster.metadata, &[]);
    let status = &mut cluster.status;
    trim::text(&mut status.state);
    trim::text(&mut status.rancher_registration.cluster_id);
    trim::text(&mut status.argocd_registration.status);
    trim::text(&mut status.argocd_registration.message);
    status.argocd_registration.last_set_timestamp = None;
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::trim::tests::{bulk, trimmed};
    use crate::integrations::argocd::source::{Exportable, Route};

    #[test]
    fn a_secret_keeps_its_record_and_loses_its_token() {
        let time = "2026-01-02T03:04:05Z";
        let record = json!({
            "id": "i", "fingerprint": "f", "issued": time, "expires": time, "server": "s",
            "route": { "rancher": { "id": "c" } }, "rights": { "namespaces": [bulk()], "binding": "b" },
        });
        let annotations = json!({ TOKEN: record.to_string(), SOURCE: bulk() });
        let data = json!({ "name": "cHJvZA==", "server": bulk(), "config": "e30=" });
        let kept = trimmed(json!({ "metadata": { "annotations": annotations }, "type": bulk(), "data": data }), secret);
        assert_eq!(kept.data.keys().collect::<Vec<_>>(), ["name"]);
        assert_eq!(TokenRecord::of(&kept).unwrap().rights.binding.as_deref(), Some("b"));
    }

    #[test]
    fn a_cluster_keeps_its_labels_and_its_route() {
        let metadata = json!({ "name": "c", "namespace": "n", "labels": { "env": "prod" } });
        let conditions = |type_| json!([{ "type": type_, "status": "True", "message": bulk() }]);
        let cluster = |spec, status| json!({ "metadata": metadata, "spec": spec, "status": status });
        let kubeconfig = |name: &str| Route::Kubeconfig { namespace: "n".into(), name: name.into() };
        let of_cluster_api = cluster(json!({}), json!({ "conditions": conditions("ControlPlaneInitialized") }));
        let of_fleet = cluster(json!({ "kubeConfigSecret": "k", "clientID": bulk() }), json!({ "namespace": bulk() }));
        let of_rancher = cluster(json!({}), json!({ "agentImage": bulk(), "conditions": conditions("Ready") }));
        let of_verrazzano = cluster(json!({}), json!({ "state": bulk(), "rancherRegistration": { "clusterID": "v" } }));
        for (source, route) in [
            (trimmed(of_cluster_api, cluster_api).source(), kubeconfig("c-kubeconfig")),
            (trimmed(of_fleet, fleet).source(), kubeconfig("k")),
            (trimmed(of_rancher, rancher).source(), Route::Rancher { id: "c".into() }),
            (trimmed(of_verrazzano, verrazzano).source(), Route::Verrazzano { id: "v".into() }),
        ] {
            assert_eq!(source.meta.label("env"), Some("prod"));
            assert_eq!(source.route, Ok(route));
        }
    }
}
