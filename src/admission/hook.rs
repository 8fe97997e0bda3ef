//! The description of a webhook, from which its configuration and its route follow.

use crate::kinds::{Kind, Resource};

/// Which requests the API server sends to a pair of webhooks.
pub struct Hook {
    pub resource: Resource,
    /// Whether there is a mutating webhook too.
    pub mutates: bool,
    /// Updates of this subresource are sent too, in these phases.
    pub subresource: Option<(&'static str, &'static [Phase])>,
    /// Labels that an object must have, and must not have.
    pub with_label: Option<&'static str>,
    pub without_label: Option<&'static str>,
    /// CEL: whether a create, and whether an update, is any of our business.
    pub on_create: String,
    pub on_update: String,
}

impl Hook {
    pub fn new<K: Kind>(on_create: impl Into<String>, on_update: impl Into<String>) -> Self {
        Self {
            resource: K::RESOURCE,
            mutates: true,
            subresource: None,
            with_label: None,
            without_label: None,
            on_create: on_create.into(),
            on_update: on_update.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }

    pub fn path(self, resource: Resource) -> String {
        format!("/{}/{}", self.name(), resource.plural)
    }
}
