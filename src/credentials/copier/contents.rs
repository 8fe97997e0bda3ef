//! The Secrets that are copied, with their data. Each is fetched once for all of its copies.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::client::{Client, Error};
use crate::kinds::Key;
use crate::kinds::core::Secret;

struct Fetched {
    secret: Option<Arc<Secret>>,
    edition: u64,
}

#[derive(Default)]
pub struct Contents(Mutex<HashMap<Key, Fetched>>);

impl Contents {
    /// `edition` is any number that grows when the Secret may have changed.
    pub async fn get(&self, hub: &Client, key: &Key, edition: u64) -> Result<Option<Arc<Secret>>, Error> {
        let mut contents = self.0.lock().await;
        if let Some(known) = contents.get(key).filter(|known| known.edition >= edition) {
            return Ok(known.secret.clone());
        }
        let secret = hub.get::<Secret>(key).await?.map(Arc::new);
        contents.insert(key.clone(), Fetched { secret: secret.clone(), edition });
        Ok(secret)
    }

    pub async fn retain(&self, is_needed: impl Fn(&Key) -> bool) {
        self.0.lock().await.retain(|key, _| is_needed(key));
    }

    /// For when no pass is running.
    pub fn clear(&self) {
        if let Ok(mut contents) = self.0.try_lock() {
            contents.clear();
        }
    }
}
