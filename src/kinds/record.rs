//! JSON that is kept in an annotation.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Meta;

pub trait Record: Serialize + DeserializeOwned {
    fn read(meta: &Meta, key: &str) -> Option<Self> {
        serde_json::from_str(meta.annotation(key)?).ok()
    }

    fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
