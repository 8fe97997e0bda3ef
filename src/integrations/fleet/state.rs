//! What Fleet's webhooks and its controller share: the caches, the queue and the settings.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::indexes::{
    BY_CLIENT_ID, BY_CREDENTIAL, BY_NAME, CLUSTER_BY_CLIENT_ID, HELD_BY_CALLER, IN_USE_BY_CLUSTER, IN_USE_BY_SHARD,
    TOKEN_BY_ACCOUNT, UNGRANTED,
};
use super::issuance::LatestIssuance;
use super::job::Job;
use super::reader_role::{self, ROLES_FOR_EACH_TOKEN, ReaderRole};
use super::registration::{self, Manager};
use super::settings::{CONFIG_MAP, Settings};
use super::shard::{self, SharedBinding};
use super::{install, names, objects, trim};
use crate::client::Scope;
use crate::join::enforcement::Guard;
use crate::join::{Context, policies};
use crate::kinds::core::Secret;
use crate::kinds::fleet::{Cluster, ControllerConfigMap, Registration, Token};
use crate::kinds::rbac::{Role, RoleBinding};
use crate::kinds::{Head, Key};
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::queue::Queue;

/// The grants at once of a workspace that nobody waits behind. The more there are, the more share each live read.
const SOLE_WORKSPACE_LIMIT: usize = 48;

pub struct Fleet {
    pub(super) context: Context,
    pub(super) settings: Settings,
    /// Where agents fetch their credentials.
    pub(super) credential_namespace: String,
    pub registrations: Arc<Cache<Registration>>,
    pub clusters: Arc<Cache<Cluster>>,
    pub(super) tokens: Arc<Cache<Token>>,
    pub(super) config: Arc<Cache<ControllerConfigMap>>,
    pub(super) shared_bindings: Arc<Cache<SharedBinding>>,
    pub(super) reader_roles: Arc<Cache<Role>>,
    pub(super) reader_bindings: Arc<Cache<RoleBinding>>,
    /// By a reader Role's number. The grants of a burst would otherwise conflict.
    pub(super) reader_locks: [Mutex<()>; ROLES_FOR_EACH_TOKEN as usize],
    /// The credentials of the grants under way, which are in a reader Role before they have a Secret.
    pub(super) awaited_credentials: parking_lot::Mutex<Vec<(ReaderRole, String)>>,
    pub(super) issuances: LatestIssuance,
    /// The webhooks of registrations.
    pub(super) guard: Guard,
    /// Stand-alone: the tokens' values Secrets, of which only a change matters.
    pub(super) values: Option<Arc<Cache<Head<Secret>>>>,
    pub queue: Queue<Job>,
    /// The last live count of each flooding caller's held requests.
    pub(super) held_counts: Mutex<HashMap<String, HeldCount>>,
}

pub(super) struct HeldCount {
    pub counted_at: Instant,
    pub held: usize,
}

impl Fleet {
    pub fn new(context: Context, settings: Settings, caches: &mut Caches) -> Arc<Self> {
        let indexes =
            [BY_CLIENT_ID, BY_CREDENTIAL, BY_NAME, HELD_BY_CALLER, IN_USE_BY_CLUSTER, IN_USE_BY_SHARD, UNGRANTED];
        let supplies_tokens = settings.standalone && !context.observe;
        let credential_namespace = names::credential_namespace(&settings.system_namespace);
        // An observer writes no rights, so its caches of them are never started.
        let mut unstarted = Caches::new(&context.hub);
        let rights = if context.observe { &mut unstarted } else { &mut *caches };
        let shared_bindings = rights.watch(shard::scope(), []);
        let reader_roles = rights.watch(reader_role::scope(&credential_namespace), []);
        let reader_bindings = rights.watch(reader_role::scope(&credential_namespace), []);
        let fleet = Arc::new(Self {
            registrations: caches.watch_some(Scope::all(), indexes, trim::registration),
            clusters: caches.watch_some(Scope::all(), [CLUSTER_BY_CLIENT_ID, policies::by_policy()], trim::cluster),
            tokens: caches.watch_some(Scope::all(), [TOKEN_BY_ACCOUNT], trim::token),
            config: caches.watch(Scope::object(&Key::new(&settings.system_namespace, CONFIG_MAP)), []),
            shared_bindings,
            reader_roles,
            reader_bindings,
            reader_locks: std::array::from_fn(|_| Default::default()),
            awaited_credentials: Default::default(),
            issuances: LatestIssuance::default(),
            credential_namespace,
            guard: context.enforcement.guard(install::registration_hook(), "hubgate.dev/enforced"),
            values: if supplies_tokens { Some(watch_values(caches)) } else { None },
            queue: Queue::new("fleet").with_sole_lane_limit(SOLE_WORKSPACE_LIMIT),
            held_counts: Default::default(),
            context,
            settings,
        });
        fleet.context.policies.count_in(&fleet.clusters);
        fleet
    }

    /// Waits until the caches know of CRDs that were installed a moment ago.
    pub(super) async fn wait_for_caches(&self) {
        let policies = &self.context.policies.cache;
        tokio::join!(
            self.registrations.wait_for_sync(),
            self.clusters.wait_for_sync(),
            self.tokens.wait_for_sync(),
            policies.wait_for_sync()
        );
    }

    /// Stand-alone, what Fleet's controller left behind is ours too.
    pub(super) fn manages(&self, registration: &Registration) -> bool {
        match registration::manager(registration) {
            Manager::Hubgate => true,
            Manager::Fleet => self.settings.standalone,
            Manager::Other => false,
        }
    }

    pub fn ungranted(&self) -> Vec<Arc<Registration>> {
        self.registrations.find(&UNGRANTED, "")
    }
}

fn watch_values(caches: &mut Caches) -> Arc<Cache<Head<Secret>>> {
    let scope = Scope { fields: Some(format!("type={}", objects::VALUES_TYPE)), ..Scope::all() };
    caches.watch_some(scope, [], |_| false)
}
