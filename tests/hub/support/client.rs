//! A blocking client that speaks plain JSON, so that tests do not see the hub through hubgate's own types.

use std::path::Path;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{AuthInfo, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{eventually, when};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub struct Client {
    pub client: kube::Client,
    pub config: kube::Config,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    pub warnings: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn fails(self, code: u16, because: &str) -> String {
        let message = self.body["message"].as_str().unwrap_or_default();
        assert!(self.code == code && message.contains(because), "expected {code} {because:?}, found {self:?}");
        message.into()
    }

    /// By one of hubgate's webhooks, which always names the caller.
    #[track_caller]
    pub fn refused(self, reason: &str) -> String {
        let message = self.fails(422, &format!("hubgate.dev\" denied the request: {reason}: "));
        assert!(message.contains("(caller \""), "{message}");
        message
    }
}

impl Client {
    pub fn new(mut config: kube::Config) -> Self {
        config.default_retry = false;
        let _runtime = RUNTIME.enter();
        Self { client: config.clone().try_into().unwrap(), config }
    }

    pub fn from_kubeconfig(path: impl AsRef<Path>) -> Self {
        let file = Kubeconfig::read_from(path).unwrap();
        Self::new(RUNTIME.block_on(kube::Config::from_custom_kubeconfig(file, &Default::default())).unwrap())
    }

    pub fn as_user(&self, user: AuthInfo) -> Self {
        let mut config = self.config.clone();
        config.auth_info = user;
        Self::new(config)
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.as_user(AuthInfo { token: Some(token.into()), ..Default::default() })
    }

    pub fn with_certificate(&self, certificate: &str, key: &str) -> Self {
        let (client_certificate_data, client_key_data) =
            (Some(STANDARD.encode(certificate)), Some(STANDARD.encode(key).into()));
        self.as_user(AuthInfo { client_certificate_data, client_key_data, ..Default::default() })
    }

    pub fn impersonating(&self, user: &str, groups: &[&str]) -> Self {
        let impersonate_groups = Some(groups.iter().map(|&group| group.into()).collect());
        self.as_user(AuthInfo { impersonate: Some(user.into()), impersonate_groups, ..self.config.auth_info.clone() })
    }

    /// The webhooks pass hubgate's own writes by, so this can change its records.
    pub fn as_hubgate(&self) -> Self {
        self.impersonating("system:serviceaccount:hubgate-system:hubgate", &[])
    }

    /// Has the API server's record say that nobody has changed the object for a day.
    pub fn backdate_writes(&self, path: &str) {
        let mut entries = self.get(path).ok()["metadata"]["managedFields"].take();
        for entry in entries.as_array_mut().unwrap() {
            entry["time"] = format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24)).into();
        }
        // An update of those times alone would be ignored.
        let touched = json!({ "backdated": jiff::Timestamp::now() });
        let patch = json!({ "metadata": { "managedFields": entries, "annotations": touched } });
        self.patch(&format!("{path}?fieldManager=backdate"), patch).ok();
    }

    pub fn try_send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Reply, kube::Error> {
        RUNTIME.block_on(async {
            let (head, body) = self.client.send(request.body(body.into()).unwrap()).await?.into_parts();
            let body = body.collect_bytes().await?;
            let warnings = head
                .headers
                .get_all("warning")
                .iter()
                .map(|warning| String::from_utf8_lossy(warning.as_bytes()))
                .collect();
            let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
            Ok(Reply { code: head.status.as_u16(), body, warnings })
        })
    }

    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> Result<Reply, kube::Error> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        self.try_send(http::Request::builder().method(method).uri(path).header("content-type", content_type), body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.try_call("GET", path, &Value::Null).unwrap()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.try_call("POST", path, body).unwrap()
    }

    pub fn put(&self, path: &str, body: &Value) -> Reply {
        self.try_call("PUT", path, body).unwrap()
    }

    pub fn patch(&self, path: &str, patch: Value) -> Reply {
        self.try_call("PATCH", path, &patch).unwrap()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.try_call("DELETE", path, &Value::Null).unwrap()
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).ok()["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn until(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| when(self.get(path), |reply| reply.code == 200 && is_wanted(&reply.body))).body
    }

    #[track_caller]
    pub fn until_code(&self, path: &str, code: u16) -> Value {
        eventually(|| when(self.get(path), |reply| reply.code == code)).body
    }

    pub fn create_namespace(&self, name: &str) -> Value {
        self.post("/api/v1/namespaces", &json!({ "metadata": { "name": name } })).ok()
    }

    /// `what` is `verb group resource[/subresource] [namespace]/[name]`, with `core` for the empty group.
    pub fn can(&self, what: &str) -> bool {
        let [verb, group, resource, object] = what.split(' ').collect::<Vec<_>>()[..] else { panic!("{what}") };
        let ((resource, subresource), (namespace, name)) =
            (resource.split_once('/').unwrap_or((resource, "")), object.split_once('/').unwrap());
        let group = group.replace("core", "");
        let attributes = json!({ "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name });
        let review = self.post(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            &json!({ "spec": { "resourceAttributes": attributes } }),
        );
        review.ok()["status"]["allowed"] == true
    }

    #[track_caller]
    pub fn has_rights(&self, can: &[&str], cannot: &[&str]) {
        eventually(|| {
            let wrong = can.iter().filter(|what| !self.can(what)).chain(cannot.iter().filter(|what| self.can(what)));
            when(wrong.collect::<Vec<_>>(), Vec::is_empty)
        });
    }
}

pub fn decoded(base64: &Value) -> String {
    String::from_utf8(STANDARD.decode(super::text(base64)).unwrap()).unwrap()
}

pub fn encoded(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}
