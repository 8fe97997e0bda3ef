//! One copy of each label's and annotation's key, which thousands of cached objects repeat.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// The most keys that are interned, as outsiders choose them. Beyond that, an object keeps its own copy.
const MOST_KEYS: usize = 1024;
/// The longest key that Kubernetes takes. A member may send any.
const MAX_KEY_BYTES: usize = 317;

static KEYS: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());

pub fn interned(key: &Arc<str>) -> Arc<str> {
    let mut keys = KEYS.lock();
    if let Some(known) = keys.get(key) {
        return known.clone();
    }
    if keys.len() < MOST_KEYS && key.len() <= MAX_KEY_BYTES {
        keys.insert(key.clone());
    }
    key.clone()
}
