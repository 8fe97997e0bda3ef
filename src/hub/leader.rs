//! Leadership through a Lease. Every write is a compare-and-swap, and no two machines' clocks are compared.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{Error, Hub, NAME, NAMESPACE, clock, metrics};
use crate::kinds::core::Lease;
use crate::kinds::{Key, Meta};

/// How long others wait for a silent leader.
pub const LEASE_SECONDS: u16 = 15;
/// How long a leader trusts its last renewal: well short of what the others wait.
const TRUST: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Until when this replica may write.
#[derive(Clone, Default)]
pub struct Leadership(Arc<watch::Sender<Option<Instant>>>);

impl Leadership {
    /// Reads the clock, so that a process that wakes from a pause knows at once.
    pub fn is_held(&self) -> bool {
        self.0.borrow().is_some_and(|until| Instant::now() < until)
    }

    pub async fn acquired(&self) {
        let _ = self.0.subscribe().wait_for(|until| until.is_some_and(|until| Instant::now() < until)).await;
    }

    pub async fn lost(&self) {
        while self.is_held() {
            sleep(Duration::from_millis(250)).await;
        }
    }

    fn set(&self, until: Option<Instant>) {
        let was_held = self.0.send_replace(until).is_some();
        metrics::LEADER.set(until.is_some().into());
        if was_held != until.is_some() {
            tracing::info!(leader = until.is_some(), "leadership changed");
        }
    }
}

pub struct Candidate {
    hub: Hub,
    identity: String,
    leadership: Leadership,
    /// The Lease's version as last read, and since when it has stood.
    seen: Option<(String, Instant)>,
}

impl Candidate {
    pub fn new(hub: &Hub, leadership: &Leadership) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let identity = format!("{host}_{}_{}", std::process::id(), clock::now().as_millisecond());
        Self { hub: hub.clone(), identity, leadership: leadership.clone(), seen: None }
    }

    /// Takes or renews the Lease until the future is dropped.
    pub async fn campaign(&mut self) {
        self.leadership.set(None);
        loop {
            let started = Instant::now();
            match timeout(TRUST / 2, self.attempt()).await.unwrap_or(Err(Error::Timeout)) {
                Ok(held) => self.leadership.set(held.then(|| started + TRUST)),
                Err(error) => {
                    if !error.is(409) {
                        tracing::warn!(error = format!("{:#}", anyhow::Error::from(error)), "cannot renew the Lease");
                    }
                    if !self.leadership.is_held() {
                        self.leadership.set(None);
                    }
                }
            }
            sleep(if self.leadership.is_held() { RENEW_EVERY } else { LOOK_EVERY }).await;
        }
    }

    /// Stops writing and lets the next replica in at once.
    pub async fn resign(&self) -> Result<(), Error> {
        self.leadership.set(None);
        if let Some(mut lease) = self.lease().await?.filter(|lease| self.holds(lease)) {
            lease.spec.holder_identity = None;
            self.hub.replace(&lease).await?;
        }
        Ok(())
    }

    async fn lease(&self) -> Result<Option<Lease>, Error> {
        self.hub.get(&Key::new(NAMESPACE, NAME)).await
    }

    fn holds(&self, lease: &Lease) -> bool {
        lease.spec.holder_identity.as_ref() == Some(&self.identity)
    }

    async fn attempt(&mut self) -> Result<bool, Error> {
        let now = Some(MicroTime(clock::now()));
        let taken = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: now.clone(),
            renew_time: now.clone(),
            ..Default::default()
        };
        let Some(mut lease) = self.lease().await? else {
            // Someone deleted the Lease: its holder may still be trusting it.
            if self.seen.is_some() && !self.leadership.is_held() && !self.has_stood("") {
                return Ok(false);
            }
            return self.hub.create(&Lease { metadata: Meta::named(NAMESPACE, NAME), spec: taken }).await.map(|_| true);
        };
        let is_vacant = lease.spec.holder_identity.as_deref().unwrap_or_default().is_empty();
        if self.holds(&lease) {
            lease.spec.renew_time = now;
        } else if self.has_stood(&lease.metadata.resource_version) || is_vacant {
            let lease_transitions = Some(lease.spec.lease_transitions.unwrap_or(0).saturating_add(1));
            lease.spec = LeaseSpec { lease_transitions, ..taken };
        } else {
            return Ok(false);
        }
        self.hub.replace(&lease).await.map(|_| true)
    }

    /// Whether the Lease has been at `version` for a whole term.
    fn has_stood(&mut self, version: &str) -> bool {
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self.seen.get_or_insert_with(|| (version.into(), Instant::now()));
        since.elapsed() >= Duration::from_secs(LEASE_SECONDS.into())
    }
}
