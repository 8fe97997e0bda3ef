//! The objects of a cache, and their indexes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use crate::hash::{Digest, digest};
use crate::kinds::{Key, Kind};
use crate::runtime::metrics;

/// Finds objects by a value that is derived from each. An object with no value is left out.
pub struct Index<K> {
    pub name: &'static str,
    pub value: fn(&K) -> Option<String>,
}

/// A digest takes less memory than the value that it stands for.
type IndexEntries = BTreeSet<(Digest, Arc<Key>)>;

/// One object before and after a list.
pub(super) struct Replaced<K> {
    pub old: Option<Arc<K>>,
    pub new: Option<Arc<K>>,
}

pub(super) struct Store<K: Kind> {
    objects: BTreeMap<Arc<Key>, Arc<K>>,
    indexes: Vec<(Index<K>, IndexEntries)>,
    snapshot: OnceLock<Arc<[Arc<K>]>>,
    /// The newest revision that the watch has delivered.
    pub watched: u64,
    /// During a list: what we have written since it began, which it may not show.
    pub written: Option<HashSet<Key>>,
}

impl<K: Kind> Store<K> {
    pub fn new(indexes: impl IntoIterator<Item = Index<K>>) -> Self {
        let indexes = indexes.into_iter().map(|index| (index, BTreeSet::new())).collect();
        Self { objects: BTreeMap::new(), indexes, snapshot: OnceLock::new(), watched: 0, written: None }
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<K>> {
        self.objects.get(key)
    }

    pub fn size(&self) -> usize {
        self.objects.len()
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.objects.keys().map(Arc::as_ref)
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.objects.values().cloned().collect()
    }

    pub fn snapshot(&self) -> Arc<[Arc<K>]> {
        self.snapshot.get_or_init(|| self.all().into()).clone()
    }

    /// Whether it has the object at `revision` or a later one.
    pub fn has_at_least(&self, key: &Key, revision: u64) -> bool {
        self.get(key).is_some_and(|held| held.meta().revision() >= revision)
    }

    /// The keys of the objects that have `value` in `index`.
    pub fn indexed(&self, index: &Index<K>, value: &str) -> impl Iterator<Item = &Arc<Key>> {
        let value = digest(value);
        let entries = self.indexes.iter().find(|(known, _)| known.name == index.name).map(|(_, entries)| entries);
        debug_assert!(entries.is_some(), "index {} is not registered", index.name);
        let from = entries.into_iter().flat_map(move |entries| entries.range((value, Arc::default())..));
        from.take_while(move |(found, _)| *found == value).map(|(_, key)| key)
    }

    /// Stores `new`, or removes the object if that is `None`. Returns what was there.
    pub fn put(&mut self, key: Key, new: Option<Arc<K>>) -> Option<Arc<K>> {
        self.snapshot.take();
        // The indexes share one copy of the key.
        let (key, old) = match self.objects.remove_entry(&key) {
            Some((key, old)) => (key, Some(old)),
            None => (Arc::new(key), None),
        };
        for (index, entries) in &mut self.indexes {
            if let Some(value) = old.as_deref().and_then(index.value) {
                entries.remove(&(digest(value), key.clone()));
            }
            if let Some(value) = new.as_deref().and_then(index.value) {
                entries.insert((digest(value), key.clone()));
            }
        }
        let growth = i64::from(new.is_some()) - i64::from(old.is_some());
        metrics::CACHED.with_label_values(&[K::RESOURCE.plural]).add(growth);
        if let Some(new) = new {
            self.objects.insert(key, new);
        }
        old
    }

    /// Takes the `objects` of a list at `revision` in place of all others, but for what we have written since.
    pub fn replace(&mut self, mut objects: Vec<Arc<K>>, revision: u64) -> Vec<Replaced<K>> {
        let mut newer = self.written.take().unwrap_or_default();
        newer.retain(|key| self.has_at_least(key, revision.saturating_add(1)));
        objects.retain(|object| !newer.contains(&object.key()));
        let listed: HashSet<_> = objects.iter().map(|object| (&object.meta().namespace, &object.meta().name)).collect();
        let is_kept = |key: &Key| newer.contains(key) || listed.contains(&(&key.namespace, &key.name));
        let missing: Vec<Key> = self.keys().filter(|key| !is_kept(key)).cloned().collect();

        let mut changes = Vec::new();
        for key in missing {
            let old = self.put(key, None);
            changes.push(Replaced { old, new: None });
        }
        for object in objects {
            let key = object.key();
            let is_unchanged = self.get(&key).is_some_and(|held| Arc::ptr_eq(held, &object));
            if !is_unchanged {
                let old = self.put(key, Some(object.clone()));
                changes.push(Replaced { old, new: Some(object) });
            }
        }
        self.watched = revision;
        changes
    }
}

impl<K: Kind> Drop for Store<K> {
    fn drop(&mut self) {
        metrics::CACHED.with_label_values(&[K::RESOURCE.plural]).sub(self.objects.len() as i64);
    }
}
