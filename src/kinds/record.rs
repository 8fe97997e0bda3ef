//! JSON that is kept in an annotation.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::meta::Meta;

pub trait Record: Serialize + DeserializeOwned {
    fn read(meta: &Meta, key: &str) -> Option<Self> {
        serde_json::from_str(meta.annotation(key)?).ok()
    }

    fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// A part of a record that is costly to parse and seldom wanted, kept as its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unparsed<T> {
    text: Box<RawValue>,
    #[serde(skip)]
    of: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Unparsed<T> {
    pub fn new(value: &T) -> Option<Self> {
        serde_json::value::to_raw_value(value).ok().map(|text| Self { text, of: PhantomData })
    }

    #[cfg(any(test, feature = "sandbox"))]
    pub fn parse(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text.get())
    }
}

impl<T> PartialEq for Unparsed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text.get() == other.text.get()
    }
}
