//! The hub and the member on which credentials are delivered.

use std::sync::LazyLock;

use hubgate::sandbox::{ControlPlane, Options, all_projects};

use super::cleanup::delete_after_test;
use super::rancher::Rancher;
use super::relay::Relay;
use super::*;

pub const CAPI: &str = "cluster.x-k8s.io/v1beta2";
pub const ENABLE: &str = "--enable=argocd,exports,secret-exports,azure,project-secrets,api";

/// The Rancher of Verrazzano's time, which hubgate must know of when it starts.
pub static VERRAZZANOS_RANCHER: LazyLock<Rancher> = LazyLock::new(|| Rancher::start(7));

/// Project secrets stand alone.
pub static DELIVERY: LazyLock<Hub> = LazyLock::new(|| {
    let flags = format!(
        "--argocd-check-every=2s --exports-check-every=2s --sweep-after=3s --azure-subscription-id=fallback --log-level=debug --verrazzano-ingress-host=127.0.0.1:{}",
        VERRAZZANOS_RANCHER.port
    );
    Hub::start(Options {
        projects: all_projects(),
        ..options(&format!("{ENABLE} --standalone=project-secrets"), &flags)
    })
});

pub static MEMBER: LazyLock<Member> = LazyLock::new(Member::start);

pub struct Member {
    pub plane: ControlPlane,
    pub admin: Client,
}

impl Member {
    pub fn start() -> Self {
        let plane = ControlPlane::start_member().unwrap();
        Self { admin: Client::from_kubeconfig(&plane.kubeconfig), plane }
    }

    pub fn port(&self) -> u16 {
        self.admin.config.cluster_url.port_u16().unwrap()
    }

    pub fn kubeconfig(&self) -> String {
        std::fs::read_to_string(&self.plane.kubeconfig).unwrap()
    }

    /// A way to the member that has a server address of its own, and its administrator's kubeconfig.
    pub fn relayed(&self) -> (Relay, String) {
        let relay = Relay::to(&[self.port()]);
        let kubeconfig = self.kubeconfig().replace(&self.plane.url, &format!("https://127.0.0.1:{}", relay.port));
        (relay, kubeconfig)
    }
}

pub fn secret_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/secrets/{name}")
}

/// Returns the path of the quota that does so.
pub fn forbid_new_secrets(cluster: &Client, namespace: &str) -> String {
    let quotas = format!("/api/v1/namespaces/{namespace}/resourcequotas");
    let none = json!({ "secrets": "0" });
    cluster.post(&quotas, &json!({ "metadata": { "name": "none" }, "spec": { "hard": none } })).ok();
    cluster.patch(&format!("{quotas}/none/status"), json!({ "status": { "hard": none, "used": none } })).ok();
    let try_one = || cluster.post(&secret_path(namespace, "?dryRun=All"), &json!({ "metadata": { "name": "x" } }));
    eventually(|| when(try_one().code, |&code| code == 403));
    format!("{quotas}/none")
}

/// The member's objects of every kind that carry the name of `account`.
pub fn named_after(account: &str) -> Vec<String> {
    let kinds = "serviceaccounts,secrets,rolebindings,clusterroles,clusterrolebindings";
    let names = MEMBER.plane.run_kubectl(&format!("get {kinds} --all-namespaces -o name"), "").unwrap();
    names.lines().filter(|name| name.contains(account)).map(Into::into).collect()
}

/// The same for the account behind `secret`.
pub fn on_member(secret: &Value) -> Vec<String> {
    named_after(text(&record(secret, "token")["id"]).rsplit_once('-').unwrap().0)
}

/// A Secret's data, decoded.
pub fn data(secret: &Value) -> Value {
    secret["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), decoded(value))).collect()
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, rest: Value) -> Value {
    with(json!({ "apiVersion": api_version, "kind": kind, "metadata": { "namespace": namespace, "name": name } }), rest)
}

impl Client {
    pub fn put_secret(&self, namespace: &str, name: &str, rest: Value) -> Value {
        let secret = object("v1", "Secret", namespace, name, rest);
        match self.post(&secret_path(namespace, ""), &secret) {
            Reply { code: 409, .. } => self.put(&secret_path(namespace, name), &secret).ok(),
            created => created.ok(),
        }
    }

    /// Creates an object of another project, with its status. Returns its path.
    pub fn create(&self, object: &Value) -> String {
        let plural = text(&object["kind"]).to_lowercase().replace("identity", "identitie") + "s";
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(|name| format!("namespaces/{name}/"));
        let collection = format!("/apis/{}/{}{plural}", text(&object["apiVersion"]), namespace.unwrap_or_default());
        let path = format!("{collection}/{}", name(object));
        if self.post(&collection, object).ok()["status"].is_null() && !object["status"].is_null() {
            self.patch(&format!("{path}/status"), json!({ "status": object["status"] })).ok();
        }
        path
    }
}

impl Hub {
    /// Waits until `kubectl get credentials` shows this health, with `message` in its message.
    #[track_caller]
    pub fn credential_is(&self, name: &str, health: &str, message: &str) -> Value {
        self.admin.until(&format!("/apis/ops.hubgate.dev/v1alpha1/credentials/{name}"), |row| {
            row["status"]["health"] == health && row["status"]["message"].as_str().unwrap_or_default().contains(message)
        })
    }

    #[track_caller]
    pub fn has_event(&self, namespace: &str, severity: &str, reason: &str) {
        self.admin.until(
            &format!("/api/v1/namespaces/{namespace}/events?fieldSelector=type={severity},reason={reason}"),
            |list| list["items"][0].is_object(),
        );
    }

    /// The MiB that hubgate has resident now.
    pub fn resident_mib(&self) -> f64 {
        let metrics = self.metrics();
        let bytes = metrics.lines().find_map(|line| line.strip_prefix("process_resident_memory_bytes "));
        bytes.unwrap().parse::<f64>().unwrap() / f64::from(1 << 20)
    }

    /// The most bytes that hubgate has had resident.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let id = self.sandbox.server.as_ref().unwrap().process.id();
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    }

    /// The sum of the API calls whose labels include all of `labels`.
    pub fn calls(&self, labels: &[&str]) -> u64 {
        calls_in(&self.metrics(), labels)
    }

    /// Every call that could change something, the Lease's renewal and access reviews apart.
    pub fn writes(&self) -> u64 {
        // One scrape, as the counters move between two.
        let metrics = self.metrics();
        let besides_reads = |resource| calls_in(&metrics, &[resource]) - calls_in(&metrics, &[resource, "\"GET\""]);
        besides_reads("") - besides_reads("\"leases\"") - besides_reads("subjectaccessreviews")
    }
}

fn calls_in(metrics: &str, labels: &[&str]) -> u64 {
    let counted = metrics
        .lines()
        .filter(|line| line.starts_with("hubgate_api_calls_total") && labels.iter().all(|label| line.contains(label)));
    counted.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// An export, and a namespace of the same name, for the clusters labelled `export=NAME`.
pub struct Export<'a> {
    pub hub: &'a Hub,
    pub name: String,
    pub path: String,
    kind: &'static str,
}

impl<'a> Export<'a> {
    /// The namespace alone, so that it can be filled first.
    pub fn prepare(hub: &'a Hub, name: &str) -> Self {
        Self::of_kind(hub, "ArgoCDExport", name)
    }

    pub fn of_kind(hub: &'a Hub, kind: &'static str, name: &str) -> Self {
        hub.admin.create_namespace(name);
        let path = format!("/apis/hubgate.dev/v1alpha1/{}s/{name}", kind.to_lowercase());
        delete_after_test(&hub.admin, &path);
        Self { hub, name: name.into(), path, kind }
    }

    /// A SecretExport copies Secret `source` of its namespace into the member's namespace of the same name.
    pub fn manifest(&self, source: &str, spec: Value) -> Value {
        let name = &self.name;
        let token = json!({ "gracePeriod": "4s" });
        let usual = match self.kind {
            "ArgoCDExport" => json!({ "argoCD": { "namespace": name }, "token": token }),
            "CredentialExport" => json!({ "target": { "format": "Kubeconfig", "namespace": name }, "token": token }),
            _ => json!({ "secretRef": { "namespace": name, "name": "source" }, "namespaces": { "names": [name] } }),
        };
        let source = json!({ "source": { "kind": source, "selector": { "matchLabels": { "export": name } } } });
        object("hubgate.dev/v1alpha1", self.kind, "", name, json!({ "spec": with(with(usual, source), spec) }))
    }

    pub fn create(&self, source: &str, spec: Value) {
        self.hub.admin.create(&self.manifest(source, spec));
    }

    pub fn change(&self, spec: Value) {
        self.hub.admin.patch(&self.path, json!({ "spec": spec })).ok();
    }

    /// Waits for the Secret of this name in the export's namespace.
    #[track_caller]
    pub fn delivered(&self, name: &str) -> Value {
        let find = || {
            when(self.hub.admin.get(&secret_path(&self.name, name)).body, |secret| !record(secret, "token").is_null())
        };
        eventually(|| find().map_err(|_| self.hub.admin.get(&self.path).body["status"].to_string()))
    }

    /// Has the token in `secret` replaced, and returns the Secret as it is then.
    #[track_caller]
    pub fn rotate(&self, secret: &Value) -> Value {
        self.hub.hubgate(&format!("rotate {} --export {}", name(secret), self.name)).quietly();
        self.delivered(name(secret))
    }

    /// A client from the kubeconfig in a Secret's only key.
    pub fn client(&self, secret: &Value) -> Client {
        let file = self.hub.path(&format!("{}.kubeconfig", text(&record(secret, "token")["id"])));
        std::fs::write(&file, decoded(secret["data"].as_object().unwrap().values().next().unwrap())).unwrap();
        Client::from_kubeconfig(file)
    }

    pub fn selected(&self, cluster: Value) -> String {
        self.hub.admin.create(&with(cluster, labels(json!({ "export": self.name }))))
    }

    /// A Cluster API Cluster in this namespace. Returns its path.
    pub fn cluster(&self, name: &str, kubeconfig: &str) -> String {
        self.hub.admin.put_secret(
            &self.name,
            &format!("{name}-kubeconfig"),
            json!({ "stringData": { "value": kubeconfig } }),
        );
        self.selected(object(
            CAPI,
            "Cluster",
            &self.name,
            name,
            json!({ "spec": { "paused": false }, "status": { "initialization": { "controlPlaneInitialized": true } } }),
        ))
    }

    pub fn secrets(&self) -> Vec<Value> {
        self.hub.admin.list(&format!(
            "/api/v1/namespaces/{}/secrets?labelSelector=argocd.argoproj.io/secret-type=cluster",
            self.name
        ))
    }

    /// Waits for the Secret that Argo CD knows as `cluster`.
    #[track_caller]
    pub fn secret(&self, cluster: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let find = || {
            self.secrets().into_iter().find(|secret| {
                data(secret)["name"] == cluster && !record(secret, "token").is_null() && is_wanted(secret)
            })
        };
        eventually(|| find().ok_or_else(|| self.hub.admin.get(&self.path).body["status"].to_string()))
    }

    #[track_caller]
    pub fn rotated(&self, old: &Value) -> Value {
        self.secret(text(&data(old)["name"]), |new| token(new) != token(old))
    }

    #[track_caller]
    pub fn reports(&self, reason: &str, message: &str) -> Value {
        let is_reported = |ready: &Value| ready["reason"] == reason && text(&ready["message"]).contains(message);
        self.hub.admin.until(&self.path, |export| is_reported(&export["status"]["conditions"][0]))["status"].clone()
    }
}

pub fn config(secret: &Value) -> Value {
    serde_json::from_str(&decoded(&secret["data"]["config"])).unwrap()
}

pub fn token(secret: &Value) -> String {
    text(&config(secret)["bearerToken"]).into()
}

pub fn path_of(secret: &Value) -> String {
    secret_path(text(&secret["metadata"]["namespace"]), name(secret))
}

pub fn holding(value: &str) -> Value {
    json!({ "stringData": { "key": value } })
}

/// A SecretExport with its Secret on the hub and its namespace in the member. Returns the path of the copy too.
pub fn prepared<'a>(hub: &'a Hub, name: &str) -> (Export<'a>, String) {
    let export = Export::of_kind(hub, "SecretExport", name);
    hub.admin.put_secret(name, "source", holding("first"));
    MEMBER.admin.create_namespace(name);
    (export, secret_path(name, "source"))
}

#[track_caller]
pub fn until_holds(copy: &str, value: &str) -> Value {
    MEMBER.admin.until(copy, |secret| data(secret)["key"] == value)
}
