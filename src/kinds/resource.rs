//! What makes a Rust type a Kubernetes kind.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::key::Key;
use super::meta::Meta;

/// Where a kind lives in the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    pub fn version(&self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }

    /// Whether `owner` names an object of this kind, in any version.
    pub fn is_kind_of(&self, owner: &OwnerReference) -> bool {
        owner.kind == self.kind && group_of(&owner.api_version) == self.group()
    }
}

/// The group in `api_version`, which is empty for the core group.
fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A type that the client can read and write. Implement it with `kind!`.
pub trait Kind: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    const RESOURCE: Resource;
    /// Where to look on a server that does not have [`Self::RESOURCE`]'s version yet.
    const OLDER: Option<Resource> = None;
    /// Whether to ask the API server for metadata alone.
    const METADATA_ONLY: bool = false;

    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;

    fn name(&self) -> &str {
        &self.meta().name
    }

    fn key(&self) -> Key {
        self.meta().key()
    }

    fn as_owner(&self) -> OwnerReference {
        OwnerReference {
            api_version: Self::RESOURCE.api_version.into(),
            kind: Self::RESOURCE.kind.into(),
            name: self.name().into(),
            uid: self.meta().uid.clone(),
            ..Default::default()
        }
    }

    fn reference(&self) -> ObjectReference {
        let meta = self.meta();
        ObjectReference {
            api_version: Some(Self::RESOURCE.api_version.into()),
            kind: Some(Self::RESOURCE.kind.into()),
            namespace: Some(meta.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: Some(meta.name.clone()),
            uid: Some(meta.uid.clone()),
            ..Default::default()
        }
    }
}

/// Implements [`Kind`] for a struct with a `metadata` field.
macro_rules! kind {
    ($type:ty, $api_version:expr, $kind:literal, $plural:literal $(, older: $older:literal)?) => {
        impl $crate::kinds::Kind for $type {
            const RESOURCE: $crate::kinds::Resource =
                $crate::kinds::Resource { api_version: $api_version, kind: $kind, plural: $plural };
            $(const OLDER: Option<$crate::kinds::Resource> =
                Some($crate::kinds::Resource { api_version: $older, kind: $kind, plural: $plural });)?

            fn meta(&self) -> &$crate::kinds::Meta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut $crate::kinds::Meta {
                &mut self.metadata
            }
        }
    };
}
pub(crate) use kind;

/// The metadata of a `K`, without its content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head<K> {
    pub metadata: Meta,
    #[serde(skip)]
    of: std::marker::PhantomData<K>,
}

impl<K: Kind> Head<K> {
    pub fn of(object: &K) -> Self {
        Self { metadata: object.meta().clone(), of: std::marker::PhantomData }
    }
}

impl<K: Kind> Kind for Head<K> {
    const RESOURCE: Resource = K::RESOURCE;
    const OLDER: Option<Resource> = K::OLDER;
    const METADATA_ONLY: bool = true;

    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.metadata
    }
}

/// An object as it is sent: with `apiVersion` and `kind`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Typed<'a, K> {
    pub api_version: &'static str,
    pub kind: &'static str,
    #[serde(flatten)]
    pub object: &'a K,
}

impl<'a, K: Kind> Typed<'a, K> {
    pub fn new(object: &'a K) -> Self {
        Self { api_version: K::RESOURCE.api_version, kind: K::RESOURCE.kind, object }
    }
}
