//! The controller that an integration runs beside, or instead of, as `doctor` looks for it.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::client::{Client, Error, Scope};
use crate::kinds::workloads::Deployment;
use crate::kinds::{Head, Key, Kind, Meta};

pub struct Upstream {
    /// Where its project installs it.
    pub deployment: Key,
    /// A kind that the hub serves only if the project is installed.
    pub installed_kind: AnyKind,
    /// Whether the integration cannot work without it, unless it stands alone.
    pub is_needed: bool,
    /// The kind on which it puts finalizers, and which those are.
    pub finalized: AnyKind,
    pub is_its_finalizer: fn(&str) -> bool,
    /// Whether a stand-alone hubgate removes them when the object is deleted.
    pub removed_when_standalone: bool,
}

/// `None` if the Deployment is missing, or scaled to zero.
pub async fn running(hub: &Client, deployment: &Key) -> Result<Option<Deployment>, Error> {
    Ok(hub.get::<Deployment>(deployment).await?.filter(|deployment| deployment.spec.replicas != Some(0)))
}

/// `None` if the hub does not serve the kind.
type Listed = Result<Option<Vec<Meta>>, Error>;

/// A kind of which only metadata is read.
pub struct AnyKind {
    pub name: &'static str,
    pub list: fn(&Client) -> LocalBoxFuture<'_, Listed>,
}

impl AnyKind {
    pub fn of<K: Kind>() -> Self {
        Self { name: K::RESOURCE.kind, list: |hub| list::<K>(hub).boxed_local() }
    }
}

async fn list<K: Kind>(hub: &Client) -> Listed {
    let objects = hub.list_if_served::<Head<K>>(&Scope::all()).await?;
    Ok(objects.map(|objects| objects.into_iter().map(|object| object.metadata).collect()))
}
