//! The webhooks of Azure identities and of their users. They read live, as they are rare and refuse.

use std::path::Path;

use super::controller::Azure;
use super::secret;
use crate::admission::review::{Admit, AdmitError, Admitted, Refusal, Review};
use crate::client::access::Action;
use crate::credentials::problem::Problem;
use crate::kinds::Key;
use crate::kinds::azure::{Identity, Owner};
use crate::kinds::core::{Namespace, Secret};

fn refusal(problem: Problem) -> Refusal {
    Refusal::new(&problem.reason.to_string(), problem.message)
}

impl<K: Owner> Admit<K> for Azure {
    /// An identity that does not exist yet is no reason to refuse: `clusterctl move` and GitOps bring things in any order.
    async fn validate(&self, review: &Review<K>) -> Result<Admitted, AdmitError> {
        let hub = &self.state.context.hub;
        let former = review.old().and_then(Owner::identity);
        if let Some(key) = review.object.identity()
            && former.as_ref() != Some(&key)
            && let Some(identity) = hub.get::<Identity>(&key).await?
            && let Some(namespace) = hub.get::<Namespace>(&Key::global(&review.namespace)).await?
        {
            secret::check_allowed(&identity, &namespace.metadata).map_err(refusal)?;
        }
        Ok(Admitted::default())
    }
}

impl Admit<Identity> for Azure {
    /// Any change to the spec counts: widening `allowedNamespaces` hands the Secret out just as naming it does.
    async fn validate(&self, review: &Review<Identity>) -> Result<Admitted, AdmitError> {
        let identity = &review.object;
        let path = &identity.spec.cert_path;
        if !path.is_empty() && review.old().is_none_or(|old| old.spec.cert_path != *path) {
            secret::check_certificate_path(Path::new(path), self.state.settings.certificate_dir.as_deref())
                .map_err(refusal)?;
        }
        if let Some(key) = identity.secret()
            && !self.state.context.hub.allows(&review.user_info, &Action::on::<Secret>("get", key.clone())).await?
        {
            let message =
                format!("spec.clientSecret names Secret {key}, which the caller may not read; name one that it may");
            return Err(Refusal::new("SecretNotReadable", message).into());
        }
        Ok(Admitted::default())
    }
}
