//! How urgent the work is that a change causes.

use crate::runtime::cache::Change;
use crate::runtime::queue::Priority;

/// A list finds everything at once, so what it finds makes way for what has just happened.
pub fn priority_of<K>(change: &Change<K>) -> Priority {
    if change.listed { Priority::Background } else { Priority::New }
}
