//! The steps of Fleet's agents and their operators.

use std::collections::BTreeMap;

use super::{add_holders, stamped, stored_or_refused};
use crate::acceptance::model::picture::{Answer, Picture};
use crate::acceptance::model::steps::TOKENS;
use crate::acceptance::model::world::{Caller, Origin, RequestId};
use crate::support::fleet::{Agent, CREDENTIALS, Workspace, credential_path};
use crate::support::*;

const WORKSPACE: &str = "shops";

pub struct Agents {
    workspace: Workspace,
    tokens: BTreeMap<Caller, Client>,
    requests: BTreeMap<RequestId, Value>,
    /// Those that were cut off stay here, so that a credential which works again is noticed.
    granted: BTreeMap<RequestId, Agent>,
    check_ins: i64,
}

impl Agents {
    pub fn new(hub: &Hub) -> Self {
        let workspace = Workspace::new(hub, WORKSPACE);
        let tokens = TOKENS.map(|token| (Caller::Token(token), workspace.token(token))).into();
        Self { workspace, tokens, requests: BTreeMap::new(), granted: BTreeMap::new(), check_ins: 0 }
    }

    pub fn sent(&self, id: RequestId) -> bool {
        self.requests.contains_key(&id)
    }

    pub fn ever_granted(&self) -> impl Iterator<Item = RequestId> {
        self.granted.keys().copied()
    }

    pub fn ask(&mut self, id: RequestId, client_id: &str, caller: Caller) -> Answer {
        let reply = self.workspace.register(&self.tokens[&caller], client_id);
        let Some(request) = stored_or_refused(reply) else { return Answer::Refused };
        self.requests.insert(id, request);
        Answer::Done
    }

    pub fn accept(&self, hub: &Hub, id: RequestId) -> Answer {
        let ran = hub.hubgate(&format!("accept fleet.{WORKSPACE}.{} --force", name(&self.requests[&id])));
        if ran.code == Some(0) {
            return Answer::Done;
        }
        ran.fails("cannot be accepted");
        Answer::Refused
    }

    pub fn deny(&self, hub: &Hub, id: RequestId) {
        hub.hubgate(&format!("deny fleet.{WORKSPACE}.{}", name(&self.requests[&id]))).ok();
    }

    pub fn check_in(&mut self, id: RequestId) {
        // Check-ins have whole seconds, and two that state the same time would count as one.
        self.check_ins += 1;
        self.granted[&id].check_in(self.check_ins * 3600);
    }

    pub fn pre_create(&mut self, client_id: &'static str, origin: Origin) {
        let mut spec = json!({ "clientID": client_id });
        if origin == Origin::Imported {
            spec["kubeConfigSecret"] = json!("kubeconfig");
        }
        let cluster = self.workspace.cluster(client_id, spec);
        self.namespace_path(&self.cluster_path(client_id));
        if origin == Origin::Imported {
            self.tokens.insert(Caller::ImportToken(client_id), self.workspace.import_token(&cluster));
        }
    }

    pub fn delete_request(&self, id: RequestId) {
        self.admin().delete(&self.workspace.path_of(&self.requests[&id])).ok();
    }

    pub fn delete_cluster(&self, client_id: &str) {
        for request in self.ungranted().iter().filter(|request| request["spec"]["clientID"] == client_id) {
            self.admin().delete(&self.workspace.path_of(request)).ok();
        }
        let cluster = self.cluster_path(client_id);
        let namespace = self.namespace_path(&cluster);
        self.admin().delete(&cluster).ok();
        // The model has no cluster that is half deleted.
        self.admin().until_code(&namespace, 404);
        self.await_end_of_token(&format!("import-token-{client_id}"));
    }

    pub fn replace_token(&mut self, token: &'static str) {
        self.admin().delete(&self.workspace.path(&format!("clusterregistrationtokens/{token}"))).ok();
        self.await_end_of_token(token);
        self.tokens.insert(Caller::Token(token), self.workspace.token(token));
    }

    pub fn cluster_path(&self, client_id: &str) -> String {
        let clusters = self.admin().list(&self.workspace.path("clusters"));
        let cluster = clusters.iter().find(|cluster| cluster["spec"]["clientID"] == client_id).unwrap();
        self.workspace.path(&format!("clusters/{}", name(cluster)))
    }

    pub fn add_to(&mut self, picture: &mut Picture) {
        for request in self.ungranted() {
            picture.waiting.insert(self.id_of(name(&request)), stamped(&request));
        }
        let clusters = self.admin().list(&self.workspace.path("clusters"));
        add_holders(&clusters, |request| self.id_of(request), picture);
        self.fetch_credentials();
        for (&id, agent) in &self.granted {
            let reads = agent.client.get(&agent.bundles()).code == 200;
            let status = format!("{}/status?dryRun=All", agent.cluster_path);
            let writes = agent.client.patch(&status, json!({})).code == 200;
            picture.add_credential(id, &[reads, writes]);
        }
    }

    /// Unlike `Workspace::collect` it does not wait, and does not expect a credential to last.
    fn fetch_credentials(&mut self) {
        for credential in self.admin().list(&format!("/api/v1/namespaces/{CREDENTIALS}/secrets")) {
            let is_its_request = |request: &Value| credential_path(request).ends_with(name(&credential));
            let (&id, request) = self.requests.iter().find(|(_, request)| is_its_request(request)).unwrap();
            if self.granted.contains_key(&id) {
                continue;
            }
            let field = |key: &str| decoded(&credential["data"][key]);
            let agent = Agent {
                client: self.admin().with_token(&field("token")),
                request: request.clone(),
                cluster: field("clusterName"),
                cluster_path: self.workspace.path(&format!("clusters/{}", field("clusterName"))),
                namespace: field("deploymentNamespace"),
                credential,
            };
            self.granted.insert(id, agent);
        }
    }

    fn ungranted(&self) -> Vec<Value> {
        let mut requests = self.admin().list(&self.workspace.path("clusterregistrations"));
        requests.retain(|request| request["status"]["granted"] != true);
        requests
    }

    /// Waits until hubgate has given the Cluster its namespace.
    fn namespace_path(&self, cluster_path: &str) -> String {
        let cluster = self.admin().until(cluster_path, |cluster| cluster["status"]["namespace"].is_string());
        format!("/api/v1/namespaces/{}", text(&cluster["status"]["namespace"]))
    }

    /// Its values Secret goes last, and would otherwise be taken for that of the next token of this name.
    fn await_end_of_token(&self, token: &str) {
        self.admin().until_code(&format!("/api/v1/namespaces/{WORKSPACE}/secrets/{token}"), 404);
    }

    fn id_of(&self, request_name: &str) -> RequestId {
        *self.requests.iter().find(|(_, request)| name(request) == request_name).unwrap().0
    }

    fn admin(&self) -> &Client {
        &self.workspace.admin
    }
}
