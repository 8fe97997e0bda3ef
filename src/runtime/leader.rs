//! Leadership through a Lease. Every write is a compare-and-swap, and no two machines' clocks are compared.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{clock, metrics};
use crate::client::{Client, DEADLINE, Error, Fence};
use crate::kinds::core::Lease;
use crate::kinds::{Key, Meta};
use crate::names::{NAME, NAMESPACE};

/// How long others wait for a silent leader.
pub const LEASE_SECONDS: u16 = 20;
/// How long a leader writes after it has sent a renewal that succeeded.
const TRUST: Duration = Duration::from_secs(10);
// A leader's last write has landed before its successor starts.
const _: () = assert!(TRUST.as_secs() + DEADLINE.as_secs() <= LEASE_SECONDS as u64);
/// A leader gives a call this long, which leaves time to try again on a new connection.
const RENEW_WITHIN: Duration = Duration::from_secs(5);
/// Trust must last until the next renewal is answered, which is two round trips. A slower link cannot keep it.
const SLOWEST_ROUND_TRIP: Duration = Duration::from_secs(4);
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

impl Fence for Leadership {
    fn allows_writes(&self) -> bool {
        self.is_held()
    }
}

/// This replica's part in the election.
pub struct Candidate {
    hub: Client,
    identity: String,
    leadership: Leadership,
    /// The Lease's version as last read, and when that version was first seen.
    seen: Option<(String, Instant)>,
    /// The Lease as we last wrote it, with which a renewal takes one call.
    written: Option<Lease>,
}

impl Candidate {
    pub fn new(hub: &Client, leadership: &Leadership) -> Result<Self, Error> {
        // A connection of its own, so that a renewal needs no handshake while the controllers have all the others.
        let hub = Client::new(hub.config().clone())?;
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let identity = format!("{host}_{}_{}", std::process::id(), clock::now().as_millisecond());
        Ok(Self { hub, identity, leadership: leadership.clone(), seen: None, written: None })
    }

    /// Takes or renews the Lease until the future is dropped.
    pub async fn campaign(&mut self) {
        self.leadership.set(None);
        loop {
            let started = Instant::now();
            let pause = match self.attempt().await {
                Ok(trusted_until) => {
                    self.leadership.set(trusted_until);
                    if trusted_until.is_some() { RENEW_EVERY } else { LOOK_EVERY }
                }
                Err(error) => {
                    self.note_failure(error);
                    LOOK_EVERY
                }
            };
            sleep_until(started + pause).await;
        }
    }

    /// A leader stays one until its last renewal runs out.
    fn note_failure(&self, error: Error) {
        if !self.leadership.is_held() {
            self.leadership.set(None);
        }
        // A conflict only means that another replica was first.
        if !error.is_conflict() {
            tracing::warn!(error = format!("{:#}", anyhow::Error::from(error)), "cannot renew the Lease");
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

    /// Returns until when this replica may write, if it may.
    async fn attempt(&mut self) -> Result<Option<Instant>, Error> {
        let is_leading = self.leadership.is_held();
        let asked = Instant::now();
        let found = match self.written.take() {
            Some(lease) if is_leading => Some(lease),
            _ if is_leading => in_time(self.lease()).await?,
            _ => self.lease().await?,
        };
        let exists = found.is_some();
        let Some(lease) = self.claim(found) else { return Ok(None) };
        if !is_leading && asked.elapsed() > SLOWEST_ROUND_TRIP {
            // Its late renewals would keep out a replica that can lead.
            tracing::warn!(seconds = asked.elapsed().as_secs(), "the hub answers too slowly for this replica to lead");
            return Ok(None);
        }
        // No other replica can have seen this write, and begun to wait, before it was sent.
        let sent = Instant::now();
        let writing = async { if exists { self.hub.replace(&lease).await } else { self.hub.create(&lease).await } };
        self.written = Some(in_time(writing).await?);
        Ok(Some(sent + TRUST))
    }

    /// The Lease to write in place of `found`, or `None` while it is another replica's.
    fn claim(&mut self, found: Option<Lease>) -> Option<Lease> {
        let now = Some(MicroTime(clock::now()));
        let taken = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: now.clone(),
            renew_time: now.clone(),
            ..Default::default()
        };
        let Some(mut lease) = found else {
            // Someone deleted the Lease: its holder may still be trusting it.
            if self.seen.is_some() && !self.leadership.is_held() && !self.has_expired("") {
                return None;
            }
            return Some(Lease { metadata: Meta::named(NAMESPACE, NAME), spec: taken });
        };
        let is_vacant = lease.spec.holder_identity.as_deref().unwrap_or_default().is_empty();
        if self.holds(&lease) {
            lease.spec.renew_time = now;
        } else if self.has_expired(&lease.metadata.resource_version) || is_vacant {
            let lease_transitions = Some(lease.spec.lease_transitions.unwrap_or(0).saturating_add(1));
            lease.spec = LeaseSpec { lease_transitions, ..taken };
        } else {
            return None;
        }
        Some(lease)
    }

    /// Whether the Lease has been at `version` for its whole duration. Starts the count for a version that is new.
    fn has_expired(&mut self, version: &str) -> bool {
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self.seen.get_or_insert_with(|| (version.into(), Instant::now()));
        since.elapsed() >= Duration::from_secs(LEASE_SECONDS.into())
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(RENEW_WITHIN, call).await.unwrap_or(Err(Error::Timeout(RENEW_WITHIN)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_leaders_lease_is_claimed_only_once_its_last_write_has_landed() {
        let hub = Client::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let mut candidate = Candidate::new(&hub, &Leadership::default()).unwrap();
        let theirs = || {
            let spec = LeaseSpec { holder_identity: Some("other".into()), ..Default::default() };
            Some(Lease { metadata: Meta::named(NAMESPACE, NAME), spec })
        };
        assert!(candidate.claim(theirs()).is_none());
        sleep(TRUST + Duration::from_secs(9)).await;
        assert!(candidate.claim(theirs()).is_none());
        sleep(Duration::from_secs(1)).await;
        let claimed = candidate.claim(theirs()).unwrap();
        assert!(candidate.holds(&claimed));
    }
}
