//! Time arithmetic that cannot overflow, whatever a stored object claims.

use std::time::Duration;

pub use jiff::Timestamp;

/// The time, to the millisecond: enough to order requests, and short in annotations.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

pub fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Zero if `end` is not after `start`.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// Reads a duration in Go's syntax, such as `90s` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if !duration.is_negative() => Ok(duration.into()),
        _ => Err(format!("{text:?} is not a duration such as 90s, 40m or 1h30m")),
    }
}
