//! Credentials that leave the hub. Each integration says which Secrets it wants; one mechanism makes them so.

pub mod courier;
pub mod ledger;
pub mod listing;
pub mod member;
pub mod trim;

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Client, Scope};
use crate::integrations::project_secrets::copy::{self, Mode};
use crate::kinds::Head;
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::rbac::{PolicyRule, rule};
use crate::runtime::cache::{Cache, Caches, Change, Index};
use crate::runtime::events::Events;
use crate::runtime::queue::{Pass, Priority};

/// Names what a delivered Secret was made from, and so marks it as ours.
pub const SOURCE: &str = "hubgate.dev/source";

pub const BY_NAMESPACE: Index<Head<Secret>> =
    Index { name: "namespace", value: |secret| Some(secret.metadata.namespace.clone()) };

/// Sources and copies can be in any namespace, and RBAC cannot select by label.
pub fn secret_rule(verbs: &str) -> PolicyRule {
    rule("", "secrets", verbs)
}

/// A problem whose cause we watch needs no retry: its remedy wakes us. A write that was undone does.
pub fn retry_unless_watched(result: Pass) -> Pass {
    result.or_else(|error| match error.downcast_ref::<ledger::Problem>() {
        Some(problem) if problem.reason != courier::REVERTED => Ok(None),
        _ => Err(error),
    })
}

/// A list finds everything at once, so what it finds makes way for what has just happened.
pub fn priority_of<K>(change: &Change<K>) -> Priority {
    if change.listed { Priority::Rework } else { Priority::New }
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// How old an orphan must be before it is taken for one: a restore may bring it before its source.
    pub sweep_after: Duration,
    pub project_secrets: Mode,
    /// No writer will run, so nothing may be queued for one.
    pub observe: bool,
}

/// What the integrations share.
#[derive(Clone)]
pub struct Context {
    pub hub: Client,
    /// Refuses to write unless this replica leads. So do the clients of members that are made from it.
    pub writer: Client,
    pub ledger: Arc<ledger::Ledger>,
    pub events: Events,
    /// Tells of each write to any Secret on the hub, and never holds one's data. It keeps only possible project secrets' marks.
    pub secrets: Arc<Cache<Head<Secret>>>,
    pub namespaces: Arc<Cache<Namespace>>,
    pub courier: Arc<courier::Courier>,
    pub settings: Settings,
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
        let keep_marks = match settings.project_secrets {
            Mode::BesideRancher | Mode::Standalone => copy::keep_marks,
            Mode::StandaloneWithUnmarked => copy::keep_marks_of_any,
        };
        Self {
            hub: hub.clone(),
            writer: writer.clone(),
            ledger: ledger::Ledger::new(events, caches).into(),
            events: events.clone(),
            secrets: caches.watch_some(Scope::all(), [BY_NAMESPACE], keep_marks),
            namespaces: namespaces.clone(),
            courier: Arc::default(),
            settings,
        }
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
        let settings = Settings { sweep_after: Duration::ZERO, project_secrets: Mode::BesideRancher, observe };
        (Context::new(&hub, &hub, &events, &namespaces, settings, &mut caches), caches)
    }

    pub fn stored() -> Meta {
        Meta { resource_version: "1".into(), ..Meta::named("n", "o") }
    }
}
