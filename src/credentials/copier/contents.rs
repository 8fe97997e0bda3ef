//! The Secrets that are copied, with their data. Each is fetched once for all of its copies.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;

use crate::client::{Client, Error};
use crate::kinds::Key;
use crate::kinds::core::Secret;

struct Fetched {
    secret: Option<Arc<Secret>>,
    revision: u64,
}

#[derive(Default)]
pub struct Contents {
    fetched: Mutex<HashMap<Key, Fetched>>,
    is_expired: AtomicBool,
}

impl Contents {
    /// The Secret at `key`, fetched unless it is known at `revision`: any number that grows when the Secret may have
    /// changed.
    pub async fn get(&self, hub: &Client, key: &Key, revision: u64) -> Result<Option<Arc<Secret>>, Error> {
        let mut contents = self.fetched.lock().await;
        if self.is_expired.swap(false, Ordering::Relaxed) {
            contents.clear();
        }
        if let Some(known) = contents.get(key).filter(|known| known.revision >= revision) {
            return Ok(known.secret.clone());
        }
        let secret = hub.get::<Secret>(key).await?.map(Arc::new);
        contents.insert(key.clone(), Fetched { secret: secret.clone(), revision });
        Ok(secret)
    }

    pub async fn retain(&self, is_needed: impl Fn(&Key) -> bool) {
        self.fetched.lock().await.retain(|key, _| is_needed(key));
    }

    /// Has every Secret fetched again. Its data is let go at once, unless a pass is fetching.
    pub fn clear(&self) {
        self.is_expired.store(true, Ordering::Relaxed);
        if let Ok(mut contents) = self.fetched.try_lock() {
            contents.clear();
        }
    }
}
