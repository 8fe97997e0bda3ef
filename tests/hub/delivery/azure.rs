//! Azure Service Operator's Secrets.

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::*;

const API: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const CONTROL_PLANE: &str = "AzureManagedControlPlane";

/// A namespace with a Secret `principal` and an identity `identity`.
struct Team<'a> {
    hub: &'a Hub,
    name: &'a str,
    identity: String,
    cluster_api: &'a str,
}

impl<'a> Team<'a> {
    fn new(hub: &'a Hub, name: &'a str) -> Self {
        hub.admin.create_namespace(name);
        let team = Self {
            hub,
            name,
            identity: format!("/apis/{API}/namespaces/{name}/azureclusteridentities/identity"),
            cluster_api: CAPI,
        };
        team.principal(json!({ "clientSecret": "planted\n", "certificate": "pem", "password": "word" }));
        hub.admin.create(&team.identity("identity", json!({})));
        team
    }

    fn principal(&self, data: Value) {
        self.hub.admin.put_secret(self.name, "principal", json!({ "stringData": data }));
    }

    fn identity(&self, name: &str, spec: Value) -> Value {
        let base = json!({ "type": "ServicePrincipal", "tenantID": "tenant", "clientID": "client", "allowedNamespaces": {}, "clientSecret": { "name": "principal", "namespace": self.name } });
        object(API, "AzureClusterIdentity", self.name, name, json!({ "spec": with(base, spec) }))
    }

    /// Creates a Cluster, and returns an owner for it that is not yet stored.
    fn owner(&self, kind: &str, cluster: &str) -> Value {
        let parent = self.hub.admin.create(&object(
            self.cluster_api,
            "Cluster",
            self.name,
            cluster,
            json!({ "spec": { "paused": false } }),
        ));
        let reference = json!({ "apiVersion": self.cluster_api, "kind": "Cluster", "name": cluster, "uid": self.hub.admin.get(&parent).ok()["metadata"]["uid"] });
        let mut spec = json!({ "location": "westeurope", "subscriptionID": "subscription\n", "identityRef": { "kind": "AzureClusterIdentity", "name": "identity" } });
        if kind == CONTROL_PLANE {
            spec = with(spec, json!({ "resourceGroupName": "group", "version": "v1.34.0" }));
        }
        object(
            API,
            kind,
            self.name,
            &format!("{cluster}-infra"),
            json!({ "metadata": { "ownerReferences": [reference] }, "spec": spec }),
        )
    }

    fn path(&self, cluster: &str) -> String {
        secret_path(self.name, &format!("{cluster}-aso-secret"))
    }

    #[track_caller]
    fn delivers(&self, cluster: &str, key: &str, value: &str) -> Value {
        self.hub.admin.until(&self.path(cluster), |secret| data(secret)[key] == value)
    }

    #[track_caller]
    fn reports(&self, cluster: &str, health: &str, message: &str) {
        self.hub.credential_is(&format!("azure.azurecluster.{}.{cluster}-infra", self.name), health, message);
    }
}

#[test]
fn each_identity_type_gives_exactly_the_contracts_secret() {
    let (team, admin) = (Team::new(&DELIVERY, "types"), &DELIVERY.admin);
    let with_secret = json!({ "AZURE_CLIENT_SECRET": "planted\n" });
    for (kind, identity_type, further) in [
        ("AzureCluster", "ServicePrincipal", with_secret.clone()),
        (CONTROL_PLANE, "ManualServicePrincipal", with_secret),
        (
            "AzureCluster",
            "ServicePrincipalCertificate",
            json!({ "AZURE_CLIENT_CERTIFICATE": "pem", "AZURE_CLIENT_CERTIFICATE_PASSWORD": "word" }),
        ),
        (CONTROL_PLANE, "WorkloadIdentity", json!({ "AUTH_MODE": "workloadidentity" })),
        ("AzureCluster", "UserAssignedMSI", json!({ "AUTH_MODE": "podidentity" })),
    ] {
        let cluster = identity_type.to_lowercase();
        // The owner comes before its identity.
        let owner =
            admin
                .get(&admin.create(&with(
                    team.owner(kind, &cluster),
                    json!({ "spec": { "identityRef": { "name": cluster } } }),
                )))
                .ok();
        admin.create(&team.identity(&cluster, json!({ "type": identity_type })));
        let secret = admin.until_code(&team.path(&cluster), 200);
        assert_eq!(
            data(&secret),
            with(
                json!({ "AZURE_SUBSCRIPTION_ID": "subscription", "AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client" }),
                further
            )
        );
        let reference = json!({ "apiVersion": API, "kind": kind, "name": name(&owner), "uid": owner["metadata"]["uid"], "controller": true });
        let metadata = json!({ "name": name(&secret), "namespace": "types", "labels": { cluster: "owned" }, "ownerReferences": [reference] });
        assert_eq!((&secret["type"], &exported(secret.clone())["metadata"]), (&json!("Opaque"), &metadata));
    }
    admin.create(&with(team.owner("AzureCluster", "bare"), json!({ "spec": { "subscriptionID": null } })));
    team.delivers("bare", "AZURE_SUBSCRIPTION_ID", "fallback");
    admin.patch(&team.identity, json!({ "spec": { "type": "UserAssignedIdentityCredential" } })).ok();
    team.reports("bare", "Failing", "UnsupportedIdentity");
    DELIVERY.has_event("types", "Warning", "UnsupportedIdentity");
}

#[test]
fn each_row_of_allowed_namespaces_is_checked_at_admission() {
    let (team, admin) = (Team::new(&DELIVERY, "allowed"), &DELIVERY.admin);
    let owner = team.owner("AzureCluster", "c");
    let (own, other) = (
        json!({ "matchLabels": { "kubernetes.io/metadata.name": "allowed" } }),
        json!({ "matchLabels": { "a": "b" } }),
    );
    let invalid = json!({ "matchExpressions": [{ "key": "a", "operator": "Near" }] });
    for (allowed, expected) in [
        (Value::Null, false),
        (json!({}), true),
        (json!({ "list": null }), true),
        (json!({ "list": [] }), false),
        (json!({ "selector": {} }), false),
        (json!({ "list": [], "selector": {} }), false),
        (json!({ "list": ["allowed"] }), true),
        (json!({ "list": ["allow*"] }), false),
        (json!({ "selector": own }), true),
        (json!({ "selector": other }), false),
        (json!({ "list": ["other"], "selector": own }), true),
        (json!({ "selector": invalid }), false),
        (json!({ "list": ["allowed"], "selector": invalid }), true),
    ] {
        let mut identity = admin.get(&team.identity).ok();
        identity["spec"]["allowedNamespaces"] = allowed.clone();
        admin.put(&team.identity, &identity).ok();
        let reply = admin.post(&format!("/apis/{API}/namespaces/allowed/azureclusters?dryRun=All"), &owner);
        assert_eq!(reply.code == 201, expected, "{allowed}");
        if !expected {
            reply.refused("NamespaceNotAllowed");
        }
    }
}

#[test]
fn changes_arrive_and_neither_a_missing_key_nor_a_withdrawal_costs_the_secret() {
    let (team, admin) = (Team::new(&DELIVERY, "follow"), &DELIVERY.admin);
    let label = |value: Value| admin.patch("/api/v1/namespaces/follow", labels(json!({ "azure": value }))).ok();
    label(json!("yes"));
    admin
        .patch(
            &team.identity,
            json!({ "spec": { "allowedNamespaces": { "selector": { "matchLabels": { "azure": "yes" } } } } }),
        )
        .ok();
    admin.create(&team.owner("AzureCluster", "c"));
    team.principal(json!({ "clientSecret": "rotated" }));
    team.delivers("c", "AZURE_CLIENT_SECRET", "rotated");
    admin.patch(&team.identity, json!({ "spec": { "clientID": "other" } })).ok();
    team.delivers("c", "AZURE_CLIENT_ID", "other");
    admin.patch(&team.path("c"), json!({ "stringData": { "AZURE_CLIENT_ID": "edited", "EXTRA": "x" } })).ok();
    let good = team.delivers("c", "AZURE_CLIENT_ID", "other");
    assert_eq!(data(&good)["EXTRA"], Value::Null);

    team.principal(json!({ "misspelt": "x" }));
    team.reports("c", "Failing", "no key clientSecret");
    label(Value::Null);
    team.principal(json!({ "clientSecret": "withheld" }));
    team.reports("c", "Failing", "NamespaceNotAllowed");
    DELIVERY.has_event("follow", "Warning", "NamespaceNotAllowed");
    assert_eq!(admin.get(&team.path("c")).ok(), good);
    label(json!("yes"));
    team.delivers("c", "AZURE_CLIENT_SECRET", "withheld");
    team.reports("c", "Healthy", "");
}

#[test]
fn pauses_and_users_secrets_are_honoured_and_a_stale_owner_is_repaired() {
    let (team, admin) = (Team::new(&DELIVERY, "gates"), &DELIVERY.admin);
    let users = admin.put_secret("gates", "own-aso-secret", json!({ "stringData": { "AZURE_CLIENT_ID": "mine" } }));
    admin.create(&team.owner("AzureCluster", "own"));
    admin.create(&with(
        team.owner("AzureCluster", "external"),
        annotations(json!({ "cluster.x-k8s.io/managed-by": "" })),
    ));
    let annotated = admin.create(&with(
        team.owner("AzureCluster", "annotated"),
        annotations(json!({ "cluster.x-k8s.io/paused": "false" })),
    ));
    let (owner, parent) =
        (team.owner("AzureCluster", "moved"), format!("/apis/{CAPI}/namespaces/gates/clusters/moved"));
    admin.patch(&parent, json!({ "spec": { "paused": true } })).ok();
    let uid = admin.get(&admin.create(&owner)).ok()["metadata"]["uid"].clone();
    // The second reference keeps the garbage collector away while the first is stale.
    let references = json!([{ "apiVersion": API, "kind": "AzureCluster", "name": "moved-infra", "uid": "former", "controller": true }, owner["metadata"]["ownerReferences"][0]]);
    admin.put_secret(
        "gates",
        "moved-aso-secret",
        json!({ "metadata": { "labels": { "moved": "owned" }, "ownerReferences": references } }),
    );
    ["annotated", "moved"].iter().for_each(|cluster| team.reports(cluster, "Paused", ""));
    team.reports("own", "Unmanaged", "left alone");
    assert_eq!((admin.get(&team.path("own")).ok(), data(&admin.get(&team.path("moved")).ok())), (users, json!({})));
    ["annotated", "external"].iter().for_each(|cluster| drop(admin.get(&team.path(cluster)).fails(404, "not found")));

    admin.patch(&annotated, annotations(json!({ "cluster.x-k8s.io/paused": null }))).ok();
    admin.patch(&parent, json!({ "spec": { "paused": false } })).ok();
    team.delivers("annotated", "AZURE_TENANT_ID", "tenant");
    let references = team.delivers("moved", "AZURE_TENANT_ID", "tenant")["metadata"]["ownerReferences"].clone();
    assert_eq!((references.as_array().unwrap().len(), &references[1]["uid"]), (2, &uid));
}

#[test]
fn an_owner_that_has_gone_gets_an_event_under_its_name() {
    let team = Team::new(&DELIVERY, "gone");
    for (kind, cluster) in [("AzureCluster", "plain"), (CONTROL_PLANE, "managed")] {
        let owner = DELIVERY.admin.create(&team.owner(kind, cluster));
        team.delivers(cluster, "AZURE_TENANT_ID", "tenant");
        DELIVERY.admin.delete(&owner).ok();
        let events = format!("/api/v1/namespaces/gone/events?fieldSelector=type=Normal,reason={kind}ObjectNotFound");
        let events = DELIVERY.admin.until(&events, |list| list["items"][0].is_object());
        let about = &events["items"][0]["involvedObject"];
        assert_eq!([&about["kind"], &about["name"]], [kind, &format!("{cluster}-infra")]);
    }
}

#[test]
fn an_identity_may_name_only_a_secret_that_its_author_may_read() {
    let (hub, team) = (&*DELIVERY, Team::new(&DELIVERY, "author"));
    hub.kubectl("create clusterrole identities --verb=create,patch,get --resource=azureclusteridentities,secrets", "")
        .ok();
    let (author, _) = hub.operator("author", "identities", Some("author"));
    author.has_rights(&["get core secrets author/principal"], &[]);
    let identities = team.identity.trim_end_matches("/identity");
    author.post(identities, &team.identity("own", json!({ "clientSecret": { "namespace": null } }))).ok();
    let elsewhere = json!({ "clientSecret": { "namespace": "kube-system" } });
    author.post(identities, &team.identity("borrowed", elsewhere.clone())).refused("SecretNotReadable");
    hub.admin.patch(&team.identity, json!({ "spec": elsewhere })).ok();
    author
        .patch(&team.identity, json!({ "spec": { "allowedNamespaces": { "list": ["mine"] } } }))
        .refused("SecretNotReadable");
    author.patch(&team.identity, labels(json!({ "team": "blue" }))).ok();
    hub.admin
        .post(identities, &team.identity("file", json!({ "certPath": "/etc/hostname" })))
        .refused("CertPathRefused");
}

#[test]
fn an_older_cluster_api_a_watch_filter_and_a_certificate_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("client.pem"), "from a file").unwrap();
    std::os::unix::fs::symlink(PROGRAM, folder.path().join("link.pem")).unwrap();
    let flags = format!("--watch-filter=blue --azure-certificate-dir={}", folder.path().display());
    let mut hub = Hub::start(Options {
        projects: vec![Project::OldClusterApi, Project::Azure],
        ..options("--enable=azure,api", &flags)
    });
    let team = Team { cluster_api: "cluster.x-k8s.io/v1beta1", ..Team::new(&hub, "old") };
    let path =
        |file: &str| hub.admin.patch(&team.identity, json!({ "spec": { "certPath": folder.path().join(file) } }));
    hub.admin.create(&team.owner("AzureCluster", "unfiltered"));
    hub.admin
        .create(&with(team.owner("AzureCluster", "c"), labels(json!({ "cluster.x-k8s.io/watch-filter": "blue" }))));
    path("../client.pem").refused("CertPathRefused");
    path("link.pem").ok();
    team.reports("c", "Failing", "CertPathRefused");
    path("client.pem").ok();
    assert_eq!(
        data(&team.delivers("c", "AZURE_CLIENT_CERTIFICATE", "from a file"))["AZURE_CLIENT_SECRET"],
        Value::Null
    );
    hub.admin.get(&team.path("unfiltered")).fails(404, "not found");
    team.reports("c", "Healthy", "");

    // A Secret that is right, whoever wrote it, is not written again; and an unrelated one is not cached.
    hub.admin.put_secret("old", "unrelated", json!({ "stringData": { "a": "b" } }));
    hub.sandbox.stop().unwrap();
    hub.sandbox.serve().unwrap();
    eventually(|| when(hub.calls(&["azureclusteridentities"]), |&reads| reads > 0));
    assert_has(&hub.metrics(), &["hubgate_cache_objects{resource=\"secrets\"} 1\n"]);
    assert_eq!(hub.writes(), 0);
}
