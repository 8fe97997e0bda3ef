//! The client's own metrics. No label ever holds text that a caller chose.

use std::sync::LazyLock;

use prometheus::IntCounterVec;

pub static API_CALLS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("hubgate_api_calls_total", &["method", "resource", "code"], "Calls to API servers, watches apart.")
});

pub static UNREADABLE: LazyLock<IntCounterVec> =
    LazyLock::new(|| counter("hubgate_unreadable_objects_total", &["resource"], "Stored objects that did not parse."));

fn counter(name: &str, labels: &[&str], help: &str) -> IntCounterVec {
    prometheus::register_int_counter_vec!(name, help, labels).expect("each metric is a constant, and registered once")
}
