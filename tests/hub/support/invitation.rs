//! An invitation, as whoever has its printed command holds it.

use super::*;

pub const OCM_NAMESPACE: &str = "hubgate-system";

pub fn list_path(namespace: &str) -> String {
    format!("/apis/hubgate.dev/v1alpha1/namespaces/{namespace}/joininvitations")
}

pub fn object(name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "hubgate.dev/v1alpha1", "kind": "JoinInvitation", "metadata": { "name": name }, "spec": spec })
}

pub struct Invited {
    pub path: String,
    pub command: String,
    /// With the token in the command.
    pub client: Client,
    /// Empty for OCM.
    pub client_id: String,
    admin: Client,
}

impl Invited {
    #[track_caller]
    pub fn new(hub: &Hub, namespace: &str, name: &str, flags: &str) -> Self {
        Self::by(hub, namespace, name, hub.hubgate(&format!("invite {name} -n {namespace} {flags}")).ok())
    }

    #[track_caller]
    pub fn by(hub: &Hub, namespace: &str, name: &str, command: String) -> Self {
        let values = match command.split_once("--hub-token ") {
            Some((_, rest)) => json!({ "token": rest.split(' ').next(), "clientID": "" }),
            None => serde_saphyr::from_str(command.split("END_OF_INVITATION").nth(1).unwrap().trim_start_matches('\''))
                .unwrap(),
        };
        let client = hub.admin.with_token(text(&values["token"]));
        let path = format!("{}/{name}", list_path(namespace));
        Self { path, command, client, client_id: text(&values["clientID"]).into(), admin: hub.admin.clone() }
    }

    #[track_caller]
    pub fn until_state(&self, state: &str) -> Value {
        self.admin.until(&self.path, |invitation| invitation["status"]["state"] == state)
    }

    /// Waits until nothing that was made for it is left.
    #[track_caller]
    pub fn until_withdrawn(&self, hub: &Hub) {
        let name = self.path.rsplit('/').next().unwrap();
        let kinds = "serviceaccounts,secrets,roles,rolebindings,clusterroles,clusterrolebindings";
        let list = format!("get {kinds} -A -o name -l hubgate.dev/invitation={name}");
        eventually(|| when(hub.kubectl(&list, "").ok(), String::is_empty));
    }
}
