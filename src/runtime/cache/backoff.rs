//! How long a reflector pauses after a failure: twice as long each time, and with jitter, as in client-go.

use std::time::Duration;

pub const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LAST_PAUSE: Duration = Duration::from_secs(30);
/// The longest pause while the server is unreachable. Such a try costs it nothing, and joins wait for one to succeed.
const LAST_PAUSE_WHILE_UNREACHABLE: Duration = Duration::from_secs(2);

/// Whether the last list reached the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reachability {
    Reachable,
    Unreachable,
}

#[derive(Default)]
pub struct Backoff {
    /// The last pause, without its jitter.
    last: Duration,
}

impl Backoff {
    /// The pause after a failure. The jitter adds up to as much again.
    pub fn next(&mut self, reachability: Reachability) -> Duration {
        let longest = if reachability == Reachability::Unreachable { LAST_PAUSE_WHILE_UNREACHABLE } else { LAST_PAUSE };
        self.last = (self.last * 2).clamp(FIRST_PAUSE, longest);
        let mut random = [0];
        // Without randomness there is still a pause.
        let _ = aws_lc_rs::rand::fill(&mut random);
        self.last + self.last * u32::from(random[0]) / u32::from(u8::MAX)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn pauses_double_up_to_a_bound_and_differ_between_reflectors() {
        for (reachability, expected) in [
            (Reachability::Reachable, [200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000]),
            (Reachability::Unreachable, [200, 400, 800, 1600, 2000, 2000, 2000, 2000, 2000, 2000]),
        ] {
            let mut backoff = Backoff::default();
            for least in expected {
                assert!(
                    (least..=2 * least).contains(&backoff.next(reachability).as_millis()),
                    "{reachability:?} {least}"
                );
            }
        }
        let first_pauses: HashSet<_> = (0..100).map(|_| Backoff::default().next(Reachability::Reachable)).collect();
        assert!(first_pauses.len() > 20);
    }
}
