//! Kueue's manager, with the rights that an export gives it by default.

use hubgate::sandbox::free_port;

use super::{Consumer, hub, install_crds, rotate_for_good};
use crate::peers;
use crate::support::delivery::{Export, Member, object};
use crate::support::*;

const CLUSTER: &str = "/apis/kueue.x-k8s.io/v1beta2/multikueueclusters/kueue-system-worker";

#[test]
fn a_multikueue_cluster_is_active_before_and_after_a_rotation() {
    let folder = peers::folder("kueue", &["kueue", "crds"]);
    let (hub, member) = (hub(), Member::start());
    for plane in [&hub.sandbox.hub, &member.plane] {
        install_crds(plane, &folder.join("crds"));
    }
    let export = Export::of_kind(&hub, "CredentialExport", "kueue-system");
    export.create("ClusterAPI", json!({ "target": { "format": "Kueue" } }));
    let (relay, kubeconfig) = member.relayed();
    export.cluster("worker", &kubeconfig);
    let first = export.delivered("kueue-system-worker");
    export.client(&first).has_rights(&["create batch jobs /", "patch batch jobs /"], &["list core secrets /"]);

    // It waits for a certificate in its folder, and by default would keep that in this Secret.
    for extension in ["crt", "key"] {
        std::fs::copy(hub.path(&format!("apiserver.{extension}")), hub.path(&format!("tls.{extension}"))).unwrap();
    }
    hub.admin.put_secret("kueue-system", "kueue-webhook-server-cert", json!({}));
    for phase in ["Mutating", "Validating"] {
        let name = format!("kueue-{}-webhook-configuration", phase.to_lowercase());
        hub.admin.create(&object(
            "admissionregistration.k8s.io/v1",
            &format!("{phase}WebhookConfiguration"),
            "",
            &name,
            json!({}),
        ));
    }
    // It starts once it has put its CA into these.
    let port = free_port().unwrap();
    let webhook = json!({ "conversionReviewVersions": ["v1"], "clientConfig": { "url": format!("https://127.0.0.1:{port}/convert") } });
    for plural in ["localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"] {
        let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.kueue.x-k8s.io");
        hub.admin.patch(&crd, json!({ "spec": { "conversion": { "strategy": "Webhook", "webhook": webhook } } })).ok();
    }
    let configuration = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "namespace": "kueue-system",
        "health": { "healthProbeBindAddress": "127.0.0.1:0" },
        "metrics": { "bindAddress": "127.0.0.1:0" },
        "webhook": { "host": "127.0.0.1", "port": port, "certDir": hub.path("") },
        "leaderElection": { "leaderElect": false },
        "integrations": { "frameworks": ["batch/job", "pod", "statefulset"] },
        "managedJobsNamespaceSelector": { "matchLabels": { "queued": "true" } },
        "featureGates": { "VisibilityOnDemand": false },
    });
    let file = hub.sandbox.hub.workdir.write("kueue.yaml", &configuration.to_string()).unwrap();
    let _kueue = Consumer::start(&hub, &folder.join("kueue"), |command| command.arg("--config").arg(file));
    let until_active = || hub.admin.until(CLUSTER, |cluster| cluster["status"]["conditions"][0]["reason"] == "Active");
    until_active();

    // A watch outlives the token that opened it, so the way there is cut: Kueue has to sign in again.
    rotate_for_good(&export, &first);
    relay.cut();
    hub.admin.until(CLUSTER, |cluster| cluster["status"]["conditions"][0]["status"] == "False");
    relay.lead_to(&[member.port()]);
    until_active();
}
