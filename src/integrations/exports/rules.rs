//! The one rule that CredentialExports add to rotation's own.

use std::sync::Arc;

use super::export::CredentialExport;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rotation::{Claim, Rules};
use crate::kinds::Kind;
use crate::kinds::core::Secret;

/// A Secret is never deleted to be made again, as Kueue and Istio drop a cluster the moment that its Secret goes.
pub struct InPlace;

impl Rules<CredentialExport> for InPlace {
    fn choose_secret(
        &self,
        _: &Claim<CredentialExport>,
        own: Option<Arc<Secret>>,
    ) -> Result<Option<Arc<Secret>>, Problem> {
        match own {
            Some(own) if own.immutable => {
                let message =
                    format!("Secret {} was made immutable, so its token cannot be replaced; delete it", own.key());
                Err(Problem::new(Health::Conflict, Reason::Conflict, message))
            }
            own => Ok(own),
        }
    }
}
