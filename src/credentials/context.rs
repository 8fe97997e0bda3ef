//! What the integrations that deliver credentials share.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;

use super::problem_store::ProblemStore;
use super::rancher::Sessions;
use super::secret_writer::SecretWriter;
use super::sources::Sources;
use crate::client::{Client, Scope};
use crate::kinds::Head;
use crate::kinds::core::{Namespace, Secret};
use crate::runtime::cache::{Cache, Caches, Index};
use crate::runtime::events::Events;

/// An index of [`Context::secrets`].
pub const BY_NAMESPACE: Index<Head<Secret>> =
    Index { name: "namespace", value: |secret| Some(secret.metadata.namespace.clone()) };

/// Trims a Secret that it wants cached and returns true, or leaves it as it is and returns false.
pub type KeepSecret = fn(&mut Head<Secret>) -> bool;

#[derive(Clone, Default)]
pub struct Settings {
    /// How old an orphan must be before it is taken for one: a restore may bring it before its source.
    pub sweep_after: Duration,
    /// No controller will run, so nothing may be queued for one.
    pub observe: bool,
    /// The starts of more keys that copies do not get.
    pub uncopied_keys: Vec<String>,
    /// Where we dial the Rancher that Verrazzano installs.
    pub verrazzano_ingress_host: String,
}

#[derive(Clone)]
pub struct Context {
    pub hub: Client,
    /// Refuses to write unless this replica leads. So do the clients of members that are made from it.
    pub writer: Client,
    pub problems: Arc<ProblemStore>,
    pub events: Events,
    /// Tells of each write to any Secret on the hub, and never holds one's data. See [`Self::keep_secrets`].
    pub secrets: Arc<Cache<Head<Secret>>>,
    pub namespaces: Arc<Cache<Namespace>>,
    pub secret_writer: Arc<SecretWriter>,
    /// Shared, because a login ends our other logins as the same user.
    pub rancher: Arc<Sessions>,
    pub settings: Settings,
    kept_secrets: Arc<RwLock<Vec<KeepSecret>>>,
    sources: Arc<OnceLock<Arc<Sources>>>,
}

impl Context {
    pub fn new(
        hub: &Client,
        writer: &Client,
        events: &Events,
        namespaces: &Arc<Cache<Namespace>>,
        settings: Settings,
        caches: &mut Caches,
    ) -> Self {
        let kept_secrets = Arc::new(RwLock::new(Vec::<KeepSecret>::new()));
        let rules = kept_secrets.clone();
        let is_kept = move |secret: &mut Head<Secret>| rules.read().iter().any(|keep| keep(secret));
        Self {
            hub: hub.clone(),
            writer: writer.clone(),
            problems: ProblemStore::new(events, caches).into(),
            events: events.clone(),
            secrets: caches.watch_some(Scope::all(), [BY_NAMESPACE], is_kept),
            namespaces: namespaces.clone(),
            secret_writer: Arc::default(),
            rancher: Arc::default(),
            settings,
            kept_secrets,
            sources: Arc::default(),
        }
    }

    /// Has [`Self::secrets`], which otherwise holds nothing, keep what `keep` picks. Call it before the caches start.
    /// Of several that want one Secret, the first trims it.
    pub fn keep_secrets(&self, keep: KeepSecret) {
        self.kept_secrets.write().push(keep);
    }

    /// The clusters that can be exported. The first caller adds their watches, which not every integration has the rights for.
    pub fn sources(&self, caches: &mut Caches) -> Arc<Sources> {
        self.sources.get_or_init(|| Sources::new(caches).into()).clone()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::kinds::Meta;
    use crate::runtime::leader::Leadership;

    /// Nothing answers its calls, and its watches are never started: only the test feeds its caches.
    pub fn context(observe: bool) -> (Context, Caches) {
        let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", unused.local_addr().unwrap());
        let hub = Client::new(kube::Config::new(url.parse().unwrap())).unwrap();
        let mut caches = Caches::new(&hub);
        let events = Events::start(&hub, &Leadership::default());
        let namespaces = caches.watch(Scope::all(), []);
        let settings = Settings { observe, ..Settings::default() };
        (Context::new(&hub, &hub, &events, &namespaces, settings, &mut caches), caches)
    }

    pub fn stored() -> Meta {
        Meta { resource_version: "1".into(), ..Meta::named("n", "o") }
    }
}
