//! Where a consumer with rules across its Secrets, such as unique names, takes part in a pass. Most have none.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::credentials::error::Result;
use crate::credentials::problem::Problem;
use crate::credentials::sources::{Source, SourceId};
use crate::kinds::core::Secret;
use crate::runtime::cache::{Cache, Index};

/// A cluster that `export` is about to write a Secret for.
pub struct Claim<'a, E> {
    pub export: &'a E,
    pub source: &'a Source,
    pub server: &'a str,
    /// The Secrets with the label of this kind of export, in any namespace.
    pub labelled: &'a Cache<Secret>,
}

/// `()` has none of these rules.
pub trait Rules<E>: Send + Sync {
    /// For [`Claim::labelled`].
    fn indexes(&self) -> Vec<Index<Secret>> {
        Vec::new()
    }

    /// Chooses the Secret to write, given the one that the cluster has, or refuses. Nothing has been minted yet.
    fn choose_secret(&self, _claim: &Claim<E>, own: Option<Arc<Secret>>) -> Result<Option<Arc<Secret>>, Problem> {
        Ok(own)
    }

    /// Whether to take over a Secret that has the name we want, and that was written for no cluster of ours.
    fn may_take_over(&self, _stored: &Secret) -> bool {
        false
    }

    /// What to call a cluster whose Secret gives it no name yet.
    fn name_cluster(&self, claim: &Claim<E>) -> String {
        claim.source.display_name.clone()
    }

    fn wrote(&self, _secret: &Secret) {}

    /// Tells how a delivery for `cluster` went.
    fn report<'a>(&'a self, _cluster: &'a SourceId, _problem: Option<&'a Problem>) -> BoxFuture<'a, Result<()>> {
        std::future::ready(Ok(())).boxed()
    }

    /// The pass over `cluster` is over, so whatever was reserved for it is free.
    fn release(&self, _cluster: &SourceId) {}

    /// A term as leader begins. The last one may have ended in the middle of a pass.
    fn release_all(&self) {}
}

impl<E> Rules<E> for () {}
