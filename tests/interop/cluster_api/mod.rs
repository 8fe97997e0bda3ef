//! hubgate beside Cluster API's own controllers, and beside CAPZ's.

mod programs;

use programs::{AZURE, Manager, Provider};

use crate::peers;
use crate::support::delivery::{Export, MEMBER, data, object, path_of, secret_path};
use crate::support::*;

const TEAM: &str = "team";
/// CAPZ logs this when it finds a Secret as it wants it.
const CAPZ_IS_CONTENT: &str = "no update needed";

fn certificate_with_key() -> String {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    rcgen::CertificateParams::default().self_signed(&key).unwrap().pem() + &key.serialize_pem()
}

/// Makes a Cluster of each provider for each type of identity. Returns their names, each with its Azure object's path.
fn cluster_for_each_identity(hub: &Hub) -> Vec<(String, String)> {
    let certificate = certificate_with_key();
    let file = hub.sandbox.hub.workdir.write("principal.pem", &certificate).unwrap();
    hub.admin.create_namespace(TEAM);
    hub.admin.put_secret(TEAM, "password", json!({ "stringData": { "clientSecret": "first\n" } }));
    // CAPZ signs in with `clientSecret`, and passes the other two keys on.
    let keys = json!({ "clientSecret": certificate, "certificate": certificate, "password": "word" });
    hub.admin.put_secret(TEAM, "certificate", json!({ "stringData": keys }));

    let from_secret = |name| json!({ "clientSecret": { "namespace": TEAM, "name": name } });
    let mut clusters = Vec::new();
    for (identity, type_, proof) in [
        ("principal", "ServicePrincipal", from_secret("password")),
        ("manual", "ManualServicePrincipal", from_secret("password")),
        ("certificate", "ServicePrincipalCertificate", from_secret("certificate")),
        ("file", "ServicePrincipalCertificate", json!({ "certPath": file })),
        ("workload", "WorkloadIdentity", json!({})),
        ("assigned", "UserAssignedMSI", json!({})),
    ] {
        let usual = json!({ "type": type_, "tenantID": "tenant", "clientID": "client", "allowedNamespaces": {} });
        hub.admin.create(&object(AZURE, "AzureClusterIdentity", TEAM, identity, json!({ "spec": with(usual, proof) })));
        for (provider, suffix) in [(Provider::SelfManaged, "own"), (Provider::Aks, "aks")] {
            let name = format!("{identity}-{suffix}");
            let [_, provided] = provider.create_cluster(hub, TEAM, &name, identity);
            clusters.push((name, provided));
        }
    }
    clusters
}

fn aso_secret(cluster: &str) -> String {
    secret_path(TEAM, &format!("{cluster}-aso-secret"))
}

fn content(secret: &Value) -> [&Value; 5] {
    let meta = &secret["metadata"];
    [&secret["type"], &secret["data"], &meta["labels"], &meta["annotations"], &meta["ownerReferences"]]
}

#[test]
fn hubgate_writes_capzs_secret_for_each_identity_and_the_two_never_fight() {
    let mut hub = programs::hub("--enable=azure,api");
    let _cluster_api = Manager::of_cluster_api(&hub);
    let clusters = cluster_for_each_identity(&hub);
    let admin = hub.admin.clone();
    let secrets = || clusters.iter().map(|(name, _)| admin.until_code(&aso_secret(name), 200)).collect::<Vec<_>>();

    let capz = Manager::of_capz(&hub);
    let theirs = secrets();
    drop(capz);
    for secret in &theirs {
        admin.delete(&path_of(secret)).ok();
    }
    hub.sandbox.options.serve_flags = vec![format!("--azure-certificate-dir={}", hub.path("").display())];
    peers::start_hubgate(&mut hub);
    for (ours, theirs) in secrets().iter().zip(&theirs) {
        assert_eq!(content(ours), content(theirs), "{}", name(ours));
    }

    let capz = Manager::of_capz(&hub);
    admin.put_secret(TEAM, "password", json!({ "stringData": { "clientSecret": "second" } }));
    for cluster in ["principal-own", "principal-aks", "manual-own", "manual-aks"] {
        admin.until(&aso_secret(cluster), |secret| data(secret)["AZURE_CLIENT_SECRET"] == "second");
    }
    // Both look at each Secret again whenever its owner changes.
    let settled = secrets();
    for round in 0..3 {
        for (name, provided) in &clusters {
            let is_about_it = |line: &&str| line.contains(CAPZ_IS_CONTENT) && line.contains(&format!("\"{name}\""));
            let looks = || capz.log().lines().filter(is_about_it).count();
            let before = looks();
            admin.patch(provided, annotations(json!({ "example.com/round": round.to_string() }))).ok();
            eventually(|| when(looks(), |&looks| looks > before));
        }
    }
    assert_eq!(secrets(), settled);
    assert!(!hub.kubectl("get credentials", "").ok().contains("Conflict"));
}

#[test]
fn an_export_follows_a_cluster_through_its_start_a_pause_and_its_deletion() {
    let mut hub = programs::hub("--enable=exports,api");
    let _cluster_api = Manager::of_cluster_api(&hub);
    peers::start_hubgate(&mut hub);
    let export = Export::of_kind(&hub, "CredentialExport", TEAM);
    export.create("ClusterAPI", json!({ "token": { "role": "view" } }));
    let [cluster, control_plane] = Provider::Aks.create_cluster(&hub, TEAM, "shop", "none");
    hub.admin.patch(&cluster, labels(json!({ "export": TEAM }))).ok();
    export.reports("Pending", "the control plane is not initialised yet");

    // The test plays the provider, as CAPZ cannot reach Azure.
    let owner = hub.admin.until(&control_plane, |adopted| adopted["metadata"]["ownerReferences"].is_array());
    let kubeconfig = json!({
        "metadata": { "labels": { "cluster.x-k8s.io/cluster-name": "shop" }, "ownerReferences": owner["metadata"]["ownerReferences"] },
        "stringData": { "value": MEMBER.kubeconfig() },
    });
    hub.admin.put_secret(TEAM, "shop-kubeconfig", kubeconfig);
    hub.admin
        .patch(&format!("{control_plane}/status"), json!({ "status": { "initialized": true, "ready": true } }))
        .ok();
    let secret = export.delivered("team-shop");
    export.client(&secret).get("/api/v1/namespaces").ok();

    for (paused, health) in [(true, "Paused"), (false, "Healthy")] {
        hub.admin.patch(&cluster, json!({ "spec": { "paused": paused } })).ok();
        hub.credential_is("export.team.team.clusterapi.team.shop", health, "");
    }

    hub.admin.delete(&cluster).ok();
    hub.admin.until_code(&cluster, 404);
    hub.admin.until_code(&path_of(&secret), 404);
    eventually(|| when(hub.hubgate("leftovers").ok(), String::is_empty));
}
