//! How a cache changes: by our own writes, by watch events and by lists, which can arrive in any order.
//!
//! Listeners are told after the store is unlocked, as they may read it.

use std::collections::HashSet;
use std::sync::Arc;

use super::change::Change;
use super::informer::Cache;
use super::status::CacheState;
use super::store::Replaced;
use crate::kinds::{Key, Kind};

impl<K: Kind> Cache<K> {
    /// Takes in the result of our own write, so that the next decision sees it before the watch does.
    pub fn wrote(&self, mut object: K) -> Arc<K> {
        let is_kept = (self.retain)(&mut object);
        let object = Arc::new(object);
        let key = object.key();
        let revision = object.meta().revision();
        let mut store = self.store.write();
        // Once the watch is past this revision, it may also have delivered the object's deletion.
        if !is_kept || revision <= store.watched || store.has_at_least(&key, revision) {
            return object;
        }
        if let Some(written) = &mut store.written {
            written.insert(key.clone());
        }
        let old = store.put(key, Some(object.clone()));
        drop(store);
        self.notify_change(&Change { old: old.as_deref(), new: Some(&object), listed: false });
        object
    }

    /// Like [`Self::wrote`], but also replaces the watch's copy of the same version. For some seconds after a CRD has
    /// gained a field, an older watch delivers objects without it, and that field may be what narrows a policy.
    pub fn wrote_whole(&self, object: K) {
        let object = self.wrote(object);
        let key = object.key();
        let is_watched_copy =
            |held: &Arc<K>| held.meta().revision() == object.meta().revision() && !Arc::ptr_eq(held, &object);
        let mut store = self.store.write();
        if store.get(&key).is_some_and(is_watched_copy) {
            let old = store.put(key, Some(object.clone()));
            drop(store);
            self.notify_change(&Change { old: old.as_deref(), new: Some(&object), listed: false });
        }
    }

    /// Takes in a new or changed object from the watch.
    pub(super) fn apply(&self, object: K) {
        let key = object.key();
        let revision = object.meta().revision();
        self.take_event(&key, revision, self.retained(object));
    }

    /// Takes in a deletion from the watch.
    pub(super) fn delete(&self, key: &Key, revision: u64) {
        self.take_event(key, revision, None);
    }

    fn retained(&self, mut object: K) -> Option<Arc<K>> {
        let is_kept = (self.retain)(&mut object);
        is_kept.then(|| object.into())
    }

    fn take_event(&self, key: &Key, revision: u64, new: Option<Arc<K>>) {
        // A removal also takes a copy that has its own revision.
        let superseded_by = if new.is_some() { revision } else { revision.saturating_add(1) };
        let mut store = self.store.write();
        store.watched = revision;
        if store.has_at_least(key, superseded_by) {
            drop(store);
        } else {
            let old = store.put(key.clone(), new.clone());
            drop(store);
            if old.is_some() || new.is_some() {
                self.notify_change(&Change { old: old.as_deref(), new: new.as_deref(), listed: false });
            }
        }
        self.notify_touch(Some(key));
    }

    /// Records that the watch has delivered everything up to `revision`.
    pub(super) fn advance_to(&self, revision: u64) {
        self.store.write().watched = revision;
        self.status.progress.send_replace(());
    }

    pub(super) fn begin_list(&self) {
        self.store.write().written = Some(HashSet::new());
    }

    /// What a list in progress should keep for `key`: an unchanged or unreadable object stays as it is held.
    pub(super) fn list_item(&self, key: &Key, object: Option<K>) -> Option<Arc<K>> {
        let held = self.get(key);
        let Some(object) = object else { return held };
        let listed = self.retained(object)?;
        Some(held.filter(|held| is_same_version(&**held, &listed)).unwrap_or(listed))
    }

    /// Replaces the cache's objects with those of a list at `revision`.
    pub(super) fn finish_list(&self, objects: Vec<Arc<K>>, revision: u64) {
        let changes = self.store.write().replace(objects, revision);
        self.enter(CacheState::Synced);
        for Replaced { old, new } in changes {
            self.notify_change(&Change { old: old.as_deref(), new: new.as_deref(), listed: true });
        }
        self.notify_touch(None);
    }

    /// Empties the cache, as the server no longer has the kind. Listeners are not told: nobody deleted these objects.
    pub(super) fn mark_absent(&self) {
        self.clear();
        self.enter(CacheState::Absent);
    }

    pub(super) fn clear(&self) {
        let mut store = self.store.write();
        store.written = None;
        store.replace(Vec::new(), 0);
    }

    fn enter(&self, state: CacheState) {
        if self.state() != state {
            tracing::info!(resource = K::RESOURCE.plural, group = K::RESOURCE.group(), ?state, "cache");
        }
        self.status.listed(state);
    }
}

/// Compares content as well as revisions, because a restored server hands out old revisions again.
fn is_same_version<K: Kind>(held: &K, listed: &K) -> bool {
    held.meta().revision() == listed.meta().revision()
        && serde_json::to_vec(held).ok() == serde_json::to_vec(listed).ok()
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::super::store::Index;
    use super::*;
    use crate::client::{Client, Scope};
    use crate::kinds::Meta;
    use crate::kinds::core::Namespace;

    const TEAM: Index<Namespace> =
        Index { name: "team", value: |object| object.metadata.label("team").map(Into::into) };

    /// A cache that only the test feeds.
    fn cache() -> Cache<Namespace> {
        let client = Client::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        Cache::new(client, Scope::all(), [TEAM], Box::new(|_| true))
    }

    fn object(name: &str, team: &str, revision: u64) -> Namespace {
        Namespace {
            metadata: Meta { resource_version: revision.to_string(), ..Meta::named("", name) }.labelled("team", team),
        }
    }

    #[tokio::test]
    async fn an_index_follows_changes_and_matches_whole_values() {
        let cache = cache();
        cache.apply(object("a", "red", 1));
        assert_eq!(cache.snapshot().len(), 1);
        cache.apply(object("b", "red", 2));
        assert_eq!(cache.snapshot().len(), 2);
        cache.apply(object("b", "redder", 3));
        assert_eq!((cache.count(&TEAM, "red"), cache.count(&TEAM, "redder")), (1, 1));
        cache.delete(&Key::global("a"), 4);
        assert!(cache.find(&TEAM, "red").is_empty());
    }

    #[tokio::test]
    async fn our_write_is_not_undone_by_an_older_event_and_revives_nothing() {
        let cache = cache();
        cache.wrote(object("a", "new", 5));
        cache.apply(object("a", "old", 4));
        assert_eq!(cache.count(&TEAM, "new"), 1);
        cache.delete(&Key::global("a"), 7);
        cache.wrote(object("a", "new", 6));
        assert!(cache.all().is_empty());
    }

    #[tokio::test]
    async fn a_list_keeps_what_we_wrote_after_its_revision_and_nothing_else() {
        let cache = cache();
        cache.apply(object("from-before-a-restore", "red", 3));
        cache.wrote(object("written-before-a-restore", "red", 99));
        cache.begin_list();
        cache.wrote(object("deleted", "red", 4));
        cache.wrote(object("created", "new", 6));
        cache.wrote(object("changed", "new", 7));
        cache.finish_list(vec![object("changed", "old", 2).into()], 5);
        assert_eq!((cache.size(), cache.count(&TEAM, "new")), (2, 2));
    }

    #[tokio::test]
    async fn a_list_reports_missed_deletions_and_keeps_what_is_unreadable() {
        let cache = cache();
        cache.apply(object("deleted", "red", 1));
        cache.apply(object("unreadable", "red", 2));
        let gone = Arc::new(Mutex::new(Vec::new()));
        let seen = gone.clone();
        cache.on_change(move |change| seen.lock().extend(change.gone().map(|object| object.name().to_owned())));
        cache.finish_list(cache.list_item(&Key::global("unreadable"), None).into_iter().collect(), 3);
        assert_eq!(*gone.lock(), ["deleted"]);
        assert_eq!(cache.count(&TEAM, "red"), 1);

        cache.mark_absent();
        assert_eq!((gone.lock().len(), cache.size()), (1, 0), "a kind that is not served deletes nothing");
    }

    #[tokio::test]
    async fn a_list_replaces_an_object_of_another_history_that_has_the_same_revision() {
        let cache = cache();
        cache.apply(object("a", "before", 7));
        let listed = cache.list_item(&Key::global("a"), Some(object("a", "after", 7)));
        cache.finish_list(listed.into_iter().collect(), 7);
        assert_eq!(cache.count(&TEAM, "after"), 1);
    }
}
