//! What Fleet's controller would do, on a hub that has none: shared objects, cluster namespaces and tokens.

mod namespaces;
mod tokens;

use std::sync::Arc;

use super::caches::config::FleetConfig;
use super::grant::namespaces::ClusterNamespaces;
use super::job::Job;
use super::objects;
use super::objects::shard::CONTENT_ROLE;
use super::settings::Settings;
use crate::join::Context;
use crate::kinds::core::Namespace;
use crate::kinds::fleet::{Cluster, Token};
use crate::kinds::rbac::ClusterRole;
use crate::kinds::{Key, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::cache::Cache;
use crate::runtime::queue::Queue;

/// Stands in for Fleet's controller. Its jobs are queued only under `--standalone`.
pub struct Standalone {
    pub context: Context,
    pub settings: Arc<Settings>,
    pub clusters: Arc<Cache<Cluster>>,
    pub tokens: Arc<Cache<Token>>,
    pub config: Arc<FleetConfig>,
    pub cluster_namespaces: Arc<ClusterNamespaces>,
    pub queue: Arc<Queue<Job>>,
}

impl Standalone {
    /// Creates Fleet's two namespaces and the agents' ClusterRoles. Existing ones stay as they are: another version of
    /// Fleet may have given its agents other rights.
    pub(super) async fn supply_shared_objects(&self) -> anyhow::Result<()> {
        let writer = &self.context.writer;
        let namespaces = &self.context.namespaces;
        let meta = |name| Meta::named("", name).labelled(MANAGED_BY, NAME);
        for name in [&self.settings.system_namespace, &self.settings.credential_namespace] {
            if namespaces.get(&Key::global(name)).is_none() {
                namespaces
                    .wrote(writer.create_or_update(&Namespace { metadata: meta(name.as_str()) }, |_| true).await?);
            }
        }
        for (name, rules) in [(objects::BUNDLE_ROLE, objects::bundle_rules()), (CONTENT_ROLE, objects::content_rules())]
        {
            if writer.get::<ClusterRole>(&Key::global(name)).await?.is_none() {
                writer.create(&ClusterRole { metadata: meta(name), rules }).await?;
            }
        }
        Ok(())
    }
}
