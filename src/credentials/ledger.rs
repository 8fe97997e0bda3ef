//! What is wrong with each delivered credential. The leader knows; a ConfigMap tells the other replicas.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::client;
use crate::client::{Client, Scope};
use crate::credentials::listing::{CredentialStatus, Health};
use crate::kinds::core::ConfigMap;
use crate::kinds::{Key, Meta};
use crate::names::{MANAGED_BY, NAME, NAMESPACE};
use crate::runtime::cache::{Cache, Caches};
use crate::runtime::events::{Events, Severity};
use crate::text;

pub const CONFIG_MAP: &str = "hubgate-problems";
const DATA_KEY: &str = "problems.json";
/// A ConfigMap holds 1 MiB. Beyond this, messages are left out, and then whole entries.
const MAX_BYTES: usize = 900 << 10;
const MESSAGE_BYTES: usize = 400;
const WRITE_EVERY: Duration = Duration::from_millis(500);
/// A new leader first finds again what its predecessor had found.
const WARM_UP: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    pub health: Health,
    pub reason: String,
    pub message: String,
}

impl Problem {
    pub fn new(health: Health, reason: &str, message: impl AsRef<str>) -> Self {
        Self { health, reason: reason.into(), message: text::clipped(message.as_ref(), MESSAGE_BYTES) }
    }

    pub fn failing(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Health::Failing, reason, message)
    }

    /// The problem that `error` is, or else a description of it.
    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref::<Self>(), error.downcast_ref::<client::Error>()) {
            (Some(problem), _) => problem.clone(),
            (_, Some(client::Error::Transport(_) | client::Error::Timeout)) => {
                Self::new(Health::Unreachable, "Unreachable", describe(error))
            }
            _ => Self::failing("Failed", describe(error)),
        }
    }

    pub fn shown_in(&self, status: CredentialStatus) -> CredentialStatus {
        CredentialStatus { health: self.health, message: self.to_string(), ..status }
    }
}

/// Our own words and the root cause. The layers between repeat each other.
fn describe(error: &anyhow::Error) -> String {
    let mut parts: Vec<_> =
        error.chain().take_while(|cause| !cause.is::<kube::Error>()).map(ToString::to_string).collect();
    parts.push(error.root_cause().to_string());
    parts.dedup();
    parts.join(": ")
}

pub type Problems = BTreeMap<String, Problem>;

pub struct Ledger {
    events: Events,
    stored: std::sync::Arc<Cache<ConfigMap>>,
    /// By credential, and then by the part of it that has the problem.
    found: Mutex<BTreeMap<String, Problems>>,
    changed: Notify,
}

impl Ledger {
    pub fn new(events: &Events, caches: &mut Caches) -> Self {
        let stored = caches.watch(Scope::object(&Key::new(NAMESPACE, CONFIG_MAP)), []);
        Self { events: events.clone(), stored, found: Mutex::default(), changed: Notify::new() }
    }

    /// Notes how `part` of a credential stands. A new problem becomes an Event on `about`.
    pub fn note(&self, credential: &str, part: &str, about: ObjectReference, problem: Option<Problem>) {
        let Some(problem) = problem else {
            if self.found.lock().get(credential).is_some_and(|parts| parts.contains_key(part)) {
                self.forget(|name, of| name == credential && of == part);
            }
            return;
        };
        let old = self.found.lock().entry(credential.into()).or_default().insert(part.into(), problem.clone());
        if old.as_ref().is_none_or(|old| old.reason != problem.reason) {
            let severity = if matches!(problem.health, Health::Pending | Health::Paused | Health::Unmanaged) {
                Severity::Normal
            } else {
                Severity::Warning
            };
            self.events.publish(about, severity, &problem.reason, &problem.message);
            tracing::info!(
                credential,
                reason = problem.reason,
                problem = problem.message,
                "a credential is not in order"
            );
        }
        self.changed.notify_one();
    }

    /// Drops the problems of `part` in every credential but those `kept`.
    pub fn forget_part(&self, part: &str, kept: &[String]) {
        if self.found.lock().iter().any(|(credential, parts)| parts.contains_key(part) && !kept.contains(credential)) {
            self.forget(|credential, of| of == part && !kept.iter().any(|name| name == credential));
        }
    }

    /// Drops the problems that `is_over` picks by credential and part.
    pub fn forget(&self, is_over: impl Fn(&str, &str) -> bool) {
        self.found.lock().retain(|credential, parts| {
            let before = parts.len();
            parts.retain(|part, _| !is_over(credential, part));
            if parts.len() != before {
                self.changed.notify_one();
            }
            !parts.is_empty()
        });
    }

    /// One problem for each credential, as the leader knows them now.
    pub fn found(&self) -> Problems {
        let summary = |parts: &Problems| {
            let first = parts.values().next()?;
            let more = if parts.len() > 1 { format!(" (and {} more)", parts.len() - 1) } else { String::new() };
            Some(Problem { message: first.message.clone() + &more, ..first.clone() })
        };
        self.found.lock().iter().filter_map(|(credential, parts)| Some((credential.clone(), summary(parts)?))).collect()
    }

    /// The same, as every replica knows them.
    pub fn published(&self) -> Problems {
        self.stored.all().first().and_then(|map| serde_json::from_str(map.data.get(DATA_KEY)?).ok()).unwrap_or_default()
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn publish(&self, writer: &Client) {
        self.found.lock().clear();
        if !self.published().is_empty() {
            sleep(WARM_UP).await;
        }
        loop {
            match self.write(writer).await {
                Ok(()) => self.changed.notified().await,
                Err(error) => {
                    tracing::warn!(%error, "cannot write ConfigMap {CONFIG_MAP}");
                    sleep(WRITE_EVERY * 10).await;
                }
            }
            sleep(WRITE_EVERY).await;
        }
    }

    async fn write(&self, writer: &Client) -> anyhow::Result<()> {
        let (mut problems, mut bytes) = (self.found(), 0);
        problems.retain(|credential, problem| {
            if bytes > MAX_BYTES / 2 {
                problem.message.clear();
            }
            bytes += serde_json::to_vec(&(credential, &*problem)).map_or(0, |json| json.len());
            bytes < MAX_BYTES
        });
        if problems != self.published() {
            let data = [(DATA_KEY.into(), serde_json::to_string(&problems)?)].into();
            self.stored.wrote(match self.stored.all().pop() {
                Some(stored) => writer.replace(&ConfigMap { metadata: stored.metadata.clone(), data }).await?,
                None => {
                    writer
                        .create(&ConfigMap {
                            metadata: Meta::named(NAMESPACE, CONFIG_MAP).labelled(MANAGED_BY, NAME),
                            data,
                        })
                        .await?
                }
            });
        }
        Ok(())
    }
}
