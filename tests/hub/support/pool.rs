//! Control planes that tests use one after another, as clearing one costs far less than starting one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use hubgate::sandbox::{Options, Sandbox, free_port};
use parking_lot::Mutex;

use super::{Client, RBAC, Value, eventually, json, name, text, when};

/// Even an idle control plane takes some CPU.
const MOST_IDLE: usize = 3;
const NAMESPACES: &str = "/api/v1/namespaces";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

static IDLE: Mutex<Vec<(Sandbox, Pristine)>> = Mutex::new(Vec::new());

/// A test's sandbox. If it came from the pool, it goes back there when the test has passed.
pub struct Loan {
    sandbox: Option<Sandbox>,
    pristine: Option<Pristine>,
}

impl Loan {
    /// A sandbox without hubgate, for a test that changes only objects: it neither restarts nor stops the control plane.
    pub fn from_pool(options: Options) -> Self {
        assert!(options.api_server_flags.is_empty() && options.projects == super::options("", "").projects);
        let idle = IDLE.lock().pop();
        let (mut sandbox, pristine) = idle.unwrap_or_else(|| {
            let sandbox = Sandbox::without_hubgate(options.clone()).unwrap();
            let pristine = Pristine { objects: objects(&admin_of(&sandbox)), files: files(&sandbox) };
            (sandbox, pristine)
        });
        sandbox.options = options;
        sandbox.port = free_port().unwrap();
        Self { sandbox: Some(sandbox), pristine: Some(pristine) }
    }
}

impl From<Sandbox> for Loan {
    fn from(sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), pristine: None }
    }
}

impl Deref for Loan {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.sandbox.as_ref().unwrap()
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut Sandbox {
        self.sandbox.as_mut().unwrap()
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // The log goes with the sandbox, and a failure that depends on timing may not come again.
        if std::thread::panicking()
            && let Some(server) = self.sandbox.as_ref().and_then(|sandbox| sandbox.server.as_ref())
        {
            eprintln!("the end of hubgate's log:\n{}", server.process.end_of_log());
        }
        let Some((mut sandbox, pristine)) = self.sandbox.take().zip(self.pristine.take()) else { return };
        sandbox.server = None;
        if !std::thread::panicking() && IDLE.lock().len() < MOST_IDLE && pristine.restore(&sandbox) {
            IDLE.lock().push((sandbox, pristine));
        }
    }
}

/// What a control plane had before its first test.
struct Pristine {
    /// The metadata of each object, by its path.
    objects: BTreeMap<String, Value>,
    files: BTreeSet<PathBuf>,
}

impl Pristine {
    /// Deletes all that a test has added, apart from hubgate's CRDs. Returns false if it changed what was there.
    fn restore(&self, sandbox: &Sandbox) -> bool {
        let admin = admin_of(sandbox);
        let mut found = objects(&admin);
        let version = |meta: &Value| meta.get("generation").unwrap_or(&meta["resourceVersion"]).clone();
        let is_unchanged = |(path, was): (&String, &Value)| {
            found.get(path).is_some_and(|is| is["uid"] == was["uid"] && version(is) == version(was))
        };
        if !self.objects.iter().all(is_unchanged) {
            return false;
        }
        eventually(|| {
            found.retain(|path, _| !self.objects.contains_key(path));
            remove(&admin, &found);
            found = objects(&admin);
            when(Vec::from_iter(found.keys().filter(|path| !self.objects.contains_key(*path)).cloned()), Vec::is_empty)
        });
        for file in files(sandbox).difference(&self.files) {
            if file.is_dir() { std::fs::remove_dir_all(file) } else { std::fs::remove_file(file) }.unwrap();
        }
        true
    }
}

fn admin_of(sandbox: &Sandbox) -> Client {
    Client::from_kubeconfig(&sandbox.hub.kubeconfig)
}

fn files(sandbox: &Sandbox) -> BTreeSet<PathBuf> {
    sandbox.hub.workdir.path.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Deletes objects at once, whatever finalizers they have. What the API server refuses is left for the next try.
fn remove(admin: &Client, objects: &BTreeMap<String, Value>) {
    let (namespaces, mut others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|(path, meta)| path.starts_with(NAMESPACES) && meta["namespace"].is_null());
    // The webhooks go first, as they would refuse the rest. Then the namespaces, so that nothing new comes into them.
    others.sort_by_key(|(path, _)| !path.contains("/admissionregistration."));
    let webhooks = others.partition_point(|(path, _)| path.contains("/admissionregistration."));
    for (path, meta) in [&others[..webhooks], &namespaces, &others[webhooks..]].concat() {
        if meta["finalizers"].is_array() {
            admin.patch(path, json!({ "metadata": { "finalizers": null } }));
        }
        admin.delete(path);
    }
    // The namespace controller would wait for five seconds.
    for (path, meta) in namespaces {
        admin.delete(&format!("{path}/serviceaccounts/default"));
        admin.put(&format!("{path}/finalize"), &json!({ "metadata": { "name": meta["name"] } }));
    }
}

/// The metadata of all that a test may have made, by its path.
fn objects(admin: &Client) -> BTreeMap<String, Value> {
    let mut objects = BTreeMap::new();
    let mut list = |api: &str, resource: &str| {
        for object in heads(admin, &format!("{api}/{resource}")) {
            let within = object["metadata"]["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}"));
            let path = format!("{api}{}/{resource}/{}", within.unwrap_or_default(), name(&object));
            if !is_kubernetes_own(resource, &object) {
                objects.insert(path, object["metadata"].clone());
            }
        }
    };
    for (api, resources) in [
        ("/api/v1", "namespaces secrets serviceaccounts configmaps resourcequotas services events"),
        (RBAC, "roles rolebindings clusterroles clusterrolebindings"),
        ("/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations validatingwebhookconfigurations"),
        ("/apis/admissionregistration.k8s.io/v1", "validatingadmissionpolicies validatingadmissionpolicybindings"),
        ("/apis/apiregistration.k8s.io/v1", "apiservices"),
        ("/apis/certificates.k8s.io/v1", "certificatesigningrequests"),
        ("/apis/coordination.k8s.io/v1", "leases"),
    ] {
        resources.split(' ').for_each(|resource| list(api, resource));
    }
    for crd in heads(admin, CRDS) {
        let (resource, group) = name(&crd).split_once('.').unwrap();
        let served = admin.get(&format!("/apis/{group}")).ok();
        list(&format!("/apis/{}", text(&served["preferredVersion"]["groupVersion"])), resource);
    }
    objects
}

/// Lists the objects at `path` with their metadata alone.
fn heads(admin: &Client, path: &str) -> Vec<Value> {
    let request =
        http::Request::get(path).header("accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");
    let mut listed = admin.try_send(request, Vec::new()).unwrap().ok();
    listed["items"].as_array_mut().map(std::mem::take).unwrap_or_default()
}

/// Whether Kubernetes itself makes or changes the object, at a time of its own.
fn is_kubernetes_own(resource: &str, object: &Value) -> bool {
    let meta = &object["metadata"];
    let labels = [
        "kubernetes.io/bootstrapping",
        "kube-aggregator.kubernetes.io/automanaged",
        "apiserver.kubernetes.io/identity",
    ];
    let is_default_account = resource == "serviceaccounts" && meta["name"] == "default";
    let is_default_service = resource == "services" && meta["name"] == "kubernetes";
    let is_api_servers = resource == "configmaps" && meta["namespace"] == "kube-system";
    is_default_account
        || is_default_service
        || is_api_servers
        || labels.iter().any(|key| meta["labels"][key].is_string())
}
