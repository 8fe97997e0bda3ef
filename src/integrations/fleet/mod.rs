//! Rancher Fleet: decides on ClusterRegistrations, writes their grants and takes them back.

mod accounts;
mod admission;
mod cluster_admission;
mod credentials;
pub mod decision;
mod enforcement;
mod facts;
mod grant;
pub mod install;
pub mod names;
pub mod namespaces;
mod objects;
pub mod registration;
mod revoke;
mod standalone;
mod sweep;
mod tokens;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::client::Scope;
use crate::join::{Context, guard, policies};
use crate::kinds::core::Secret;
use crate::kinds::fleet::{self, Cluster, ControllerConfigMap, Registration, Token};
use crate::kinds::{Head, Key, Kind};
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::queue::Queue;
pub use revoke::carries_a_grant;

pub const DEFAULT_SYSTEM_NAMESPACE: &str = "cattle-fleet-system";
const CONFIG_MAP: &str = "fleet-controller";
/// How long a stock agent polls for its credential before it sends a new request.
pub const AGENT_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// A minute less, as a grant must be written and fetched before its agent gives up.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(29 * 60);
/// A stock agent deletes its bootstrap Secret once it has joined, so it cannot ask again by itself.
pub const TO_REGISTER_AGAIN: &str = "to register again, a self-registered agent needs a new Secret fleet-agent-bootstrap and a restart, and an imported one a higher spec.redeployAgentGeneration on its Cluster";

#[derive(Clone, Debug)]
pub struct Settings {
    pub standalone: bool,
    pub system_namespace: String,
    pub max_held: usize,
    pub held_ttl: Duration,
    pub credential_ttl: Duration,
    pub sweep_after: Duration,
}

/// The value under which the objects of one workspace are indexed.
fn within(workspace: &str, value: &str) -> String {
    format!("{workspace}/{value}")
}

const CLUSTER_BY_CLIENT_ID: Index<Cluster> =
    Index { name: "clientID", value: |cluster| Some(within(&cluster.metadata.namespace, &cluster.spec.client_id)) };
const TOKEN_BY_ACCOUNT: Index<Token> =
    Index { name: "account", value: |token| Some(within(&token.metadata.namespace, &names::account(&token.metadata))) };
const BY_CLIENT_ID: Index<Registration> =
    Index { name: "clientID", value: |request| Some(within(&request.metadata.namespace, &request.spec.client_id)) };
const BY_CREDENTIAL: Index<Registration> =
    Index { name: "credential", value: |request| Some(names::credential(&request.spec)) };
const IN_USE_BY_CLUSTER: Index<Registration> = Index {
    name: "cluster",
    value: |request| {
        registration::is_in_use(request)
            .then(|| within(&request.metadata.namespace, &registration::cluster_of(request)))
    },
};
const BY_NAME: Index<Registration> = Index { name: "name", value: |request| Some(request.name().into()) };
const HELD_BY_CALLER: Index<Registration> = Index {
    name: "held",
    value: |request| Some(within(&request.metadata.namespace, &registration::held_caller(request)?)),
};
const UNGRANTED: Index<Registration> =
    Index { name: "ungranted", value: |request| (!request.status.granted).then(String::new) };

fn trim_token(token: &mut Token) -> bool {
    token.metadata.labels.clear();
    token.metadata.trim(|_| false);
    token.metadata.clip(&[]);
    for text in token.spec.ttl.iter_mut().chain([&mut token.status.secret_name]) {
        *text = crate::text::clipped(text, 256);
    }
    true
}

fn trim_cluster(cluster: &mut Cluster) -> bool {
    guard::trim(&mut cluster.metadata, &[fleet::CLUSTER, fleet::MANAGEMENT]);
    // Its agent writes these.
    for text in [&mut cluster.status.namespace, &mut cluster.status.agent.last_seen] {
        *text = crate::text::clipped(text, 256);
    }
    true
}

pub struct Fleet {
    context: Context,
    settings: Settings,
    credential_namespace: String,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    tokens: Arc<Cache<Token>>,
    config: Arc<Cache<ControllerConfigMap>>,
    webhooks: enforcement::Webhooks,
    /// Stand-alone: the tokens' values Secrets, of which only a change matters.
    values: Option<Arc<Cache<Head<Secret>>>>,
    pub queue: Queue<writer::Job>,
    /// The last live count of each flooding caller's held requests.
    held_counts: tokio::sync::Mutex<HashMap<String, (tokio::time::Instant, usize)>>,
}

impl Fleet {
    pub fn new(context: Context, settings: Settings, caches: &mut Caches) -> Arc<Self> {
        let fleet = Arc::new(Self {
            registrations: caches.watch_some(
                Scope::all(),
                [BY_CLIENT_ID, BY_CREDENTIAL, BY_NAME, HELD_BY_CALLER, IN_USE_BY_CLUSTER, UNGRANTED],
                registration::trim,
            ),
            clusters: caches.watch_some(Scope::all(), [CLUSTER_BY_CLIENT_ID, policies::by_policy()], trim_cluster),
            tokens: caches.watch_some(Scope::all(), [TOKEN_BY_ACCOUNT], trim_token),
            config: caches.watch(Scope::object(&Key::new(&settings.system_namespace, CONFIG_MAP)), []),
            credential_namespace: names::credential_namespace(&settings.system_namespace),
            webhooks: enforcement::Webhooks::new(caches),
            values: (settings.standalone && !context.observe).then(|| {
                let scope = Scope { fields: Some(format!("type={}", tokens::VALUES_TYPE)), ..Scope::all() };
                caches.watch_some(scope, [], |_| false)
            }),
            queue: Queue::new("fleet"),
            held_counts: Default::default(),
            context,
            settings,
        });
        fleet.context.policies.count_in(&fleet.clusters);
        if !fleet.context.observe {
            fleet.listen();
        }
        fleet
    }

    /// Waits until the caches know of CRDs that were installed a moment ago.
    async fn settled(&self) {
        let policies = &self.context.policies.cache;
        tokio::join!(self.registrations.settled(), self.clusters.settled(), self.tokens.settled(), policies.settled());
    }

    pub fn ungranted(&self) -> Vec<Arc<Registration>> {
        self.registrations.find(&UNGRANTED, "")
    }
}
