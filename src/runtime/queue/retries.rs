//! When to run a pass again after it has failed.

use std::time::Duration;

use crate::client::ErrorKind;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const FIRST_SLOW_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// A first conflict or two only mean that someone else wrote first.
const ROUTINE_CONFLICTS: u32 = 3;

pub struct Retry {
    pub wait: Duration,
    /// Whether the failure is harmless, so that the item is retried as new work and nothing is logged.
    pub is_routine: bool,
}

impl Retry {
    /// The retry after a failure of this `kind`, which follows `earlier_failures` in a row.
    pub fn after(kind: ErrorKind, earlier_failures: u32, calls_members: bool) -> Self {
        // Each try of a dead member also costs the hub some reads.
        let is_no_use_soon = matches!(kind, ErrorKind::Throttled | ErrorKind::TooLarge)
            || (calls_members && kind == ErrorKind::Unreachable);
        let first = if is_no_use_soon { FIRST_SLOW_RETRY } else { FIRST_RETRY };
        Self {
            wait: first.saturating_mul(1 << earlier_failures.min(16)).min(LAST_RETRY),
            is_routine: kind == ErrorKind::Conflict && earlier_failures < ROUTINE_CONFLICTS,
        }
    }
}
