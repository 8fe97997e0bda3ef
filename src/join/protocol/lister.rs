//! Reads for an operator's command, which runs with that operator's own rights.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::client::{Client, Error, ErrorKind, Scope};
use crate::join::view::request::JoinRequest;
use crate::kinds::{Head, Kind};
use crate::runtime::cache::Caches;

pub enum Listed<K> {
    Objects(Vec<Arc<K>>),
    /// The hub does not have the kind.
    Absent,
    Forbidden,
}

impl<K> Listed<K> {
    pub fn objects(self) -> Option<Vec<Arc<K>>> {
        match self {
            Self::Objects(objects) => Some(objects),
            Self::Absent | Self::Forbidden => None,
        }
    }
}

/// Lists several kinds, of which a hub need not have all, and a user need not see all.
pub struct Lister {
    hub: Client,
    forbidden: Vec<String>,
    has_listed: bool,
}

impl Lister {
    pub fn new(hub: &Client) -> Self {
        Self { hub: hub.clone(), forbidden: Vec::new(), has_listed: false }
    }

    pub async fn list<K: Kind>(&mut self, scope: &Scope) -> Result<Listed<K>, Error> {
        let read = self.hub.list_if_served::<K>(scope).await;
        Ok(match self.unless_forbidden(read)? {
            Some(Some(objects)) => {
                self.has_listed = true;
                Listed::Objects(objects.into_iter().map(Arc::new).collect())
            }
            Some(None) => Listed::Absent,
            None => Listed::Forbidden,
        })
    }

    /// Passes each object to `visit` and keeps none. Returns whether the kind could be listed.
    pub async fn visit<K: Kind>(&mut self, scope: &Scope, visit: impl FnMut(&K)) -> Result<bool, Error> {
        let read = self.hub.visit_if_served(scope, visit).await;
        let is_listed = self.unless_forbidden(read)? == Some(true);
        self.has_listed |= is_listed;
        Ok(is_listed)
    }

    /// Whether the hub has the kind and the user may list it, for a command that must read other kinds first.
    pub async fn may_list<K: Kind>(&mut self, scope: &Scope) -> Result<bool, Error> {
        // No object has this name, so the answer is short.
        let none = Scope { fields: Some("metadata.name=".into()), ..scope.clone() };
        self.visit(&none, |_: &Head<K>| {}).await
    }

    /// Lists a kind that many hubs lack, and gives each object's `view`.
    pub async fn list_optional<K: Kind, T>(&mut self, view: impl Fn(&K) -> T) -> anyhow::Result<Vec<T>> {
        let listed = self.list::<K>(&Scope::all()).await?;
        // The API server refuses a user without the right even if it has no such CRD, and then nothing is left out.
        if matches!(listed, Listed::Forbidden) && matches!(self.hub.serves(K::RESOURCE).await, Ok(false)) {
            self.forbidden.pop();
        }
        Ok(listed.objects().into_iter().flatten().map(|object| view(&object)).collect())
    }

    /// What was `read`, or `None` if that was forbidden, which is noted.
    pub fn unless_forbidden<T>(&mut self, read: Result<T, Error>) -> Result<Option<T>, Error> {
        match read {
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                self.forbidden.push(error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Puts one `summary` in place of all that was forbidden so far, if anything was.
    pub fn sum_up_forbidden(&mut self, summary: &str) {
        if !self.forbidden.is_empty() {
            self.forbidden = vec![summary.into()];
        }
    }

    /// Why the kinds that exist could not all be listed, so far.
    pub fn forbidden(&self) -> &[String] {
        &self.forbidden
    }

    /// Why some kinds could not be listed, or `None` if the hub has none of them.
    pub fn finish_if_served(self) -> Option<Vec<String>> {
        (self.has_listed || !self.forbidden.is_empty()).then_some(self.forbidden)
    }

    /// Like [`Self::finish`], for a command that has also listed hubgate's own kinds, such as exports, with `other`. A hub
    /// may have those and no join protocol.
    pub fn finish_with(mut self, other: Self) -> anyhow::Result<Vec<String>> {
        let only_other_is_forbidden = self.forbidden.is_empty() && !other.forbidden.is_empty();
        self.has_listed |= other.has_listed || only_other_is_forbidden;
        self.forbidden.extend(other.forbidden);
        self.finish()
    }

    /// Fails if no kind at all could be listed. Otherwise returns why some that exist could not.
    pub fn finish(self) -> anyhow::Result<Vec<String>> {
        if self.has_listed {
            return Ok(self.forbidden);
        }
        match self.forbidden.first() {
            Some(why) => anyhow::bail!(
                "{why}; with rights in one workspace only, name it with --workspace or as your kubeconfig's namespace"
            ),
            None => anyhow::bail!("this server has none of the CRDs that were asked for; is it the hub?"),
        }
    }
}

/// The end of a sentence that says that nothing was found. It is empty unless some lists were `forbidden`.
pub fn blind_spot(forbidden: &[String]) -> String {
    forbidden.first().map(|why| format!(" among what you may list ({why})")).unwrap_or_default()
}

/// Requests of several kinds, which are kept up to date.
#[derive(Default)]
pub struct LiveRequests {
    sources: Vec<Box<dyn Fn() -> Vec<JoinRequest>>>,
    changed: Arc<Notify>,
}

impl LiveRequests {
    /// Watches the objects in `scope`. `view` gives the request that one of them stands for.
    pub fn add<K: Kind>(&mut self, caches: &mut Caches, scope: Scope, view: fn(&K) -> Option<JoinRequest>) {
        let cache = caches.watch::<K>(scope, []);
        let changed = self.changed.clone();
        cache.on_change(move |_| changed.notify_one());
        self.sources.push(Box::new(move || cache.all().iter().filter_map(|object| view(object)).collect()));
    }

    pub fn requests(&self) -> Vec<JoinRequest> {
        self.sources.iter().flat_map(|source| source()).collect()
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}
