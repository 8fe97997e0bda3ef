//! What a listener is told.

use crate::kinds::Kind;

/// One object before and after. `None` means that it was not, or is no longer, in the cache.
pub struct Change<'a, K> {
    pub old: Option<&'a K>,
    pub new: Option<&'a K>,
    /// Whether a list found the change, which may then have happened long ago.
    pub listed: bool,
}

impl<K: Kind> Change<'_, K> {
    pub fn both(&self) -> impl Iterator<Item = &K> {
        self.old.into_iter().chain(self.new)
    }

    /// The object that was deleted, whether or not another has its name now.
    pub fn gone(&self) -> Option<&K> {
        self.old.filter(|old| self.new.is_none_or(|new| new.meta().uid != old.meta().uid))
    }

    /// The object that was created a moment ago.
    pub fn created(&self) -> Option<&K> {
        self.new.filter(|_| self.old.is_none() && !self.listed)
    }

    pub fn alters<T: PartialEq>(&self, part: impl Fn(&K) -> T) -> bool {
        self.old.map(&part) != self.new.map(&part)
    }
}
