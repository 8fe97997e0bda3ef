//! Lets many callers share one call, each with the guarantee that it began after they asked.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::client::Error;
use crate::kinds::Key;

/// When the last call that succeeded began. Its lock is held during a call.
type Flight = Arc<tokio::sync::Mutex<Option<Instant>>>;

#[derive(Default)]
pub struct SingleFlight(Mutex<HashMap<Key, Flight>>);

impl SingleFlight {
    /// Runs `call`, unless another caller's for the same `subject` begins after now and succeeds.
    pub async fn share(&self, subject: &Key, call: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        let asked = Instant::now();
        let flight = {
            let mut flights = self.0.lock();
            flights.retain(|_, flight| Arc::strong_count(flight) > 1);
            flights.entry(subject.clone()).or_default().clone()
        };
        let mut last_began = flight.lock().await;
        if last_began.is_none_or(|began| began <= asked) {
            let began = Instant::now();
            // Boxed, so that the many callers who only wait stay small.
            Box::pin(call).await?;
            *last_began = Some(began);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn latecomers_share_the_next_call_and_never_a_failed_one() {
        for (failing, expected) in [(0, 2), (2, 3)] {
            let flights = SingleFlight::default();
            let calls = Cell::new(0);
            let ask = async |delay| {
                tokio::time::sleep(Duration::from_millis(delay)).await;
                let call = async {
                    calls.update(|count| count + 1);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    if calls.get() == failing { Err(Error::NotLeader) } else { Ok(()) }
                };
                flights.share(&Key::default(), call).await
            };
            futures::future::join_all((0..20).map(ask)).await;
            assert_eq!(calls.get(), expected);
        }
    }
}
