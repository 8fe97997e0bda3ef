//! The rules that CredentialExports add to rotation's own.

use std::sync::Arc;

use super::export::CredentialExport;
use super::formats::{Format, ISTIO_CLUSTER};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rotation::{Claim, Rules};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};
use crate::runtime::cache::Index;

const BY_MESH_ID: Index<Secret> = Index {
    name: "mesh",
    value: |secret| Some(Key::new(&secret.metadata.namespace, secret.metadata.annotation(ISTIO_CLUSTER)?).to_string()),
};

pub struct ConsumersRules;

impl Rules<CredentialExport> for ConsumersRules {
    fn indexes(&self) -> Vec<Index<Secret>> {
        vec![BY_MESH_ID]
    }

    fn choose_secret(
        &self,
        claim: &Claim<CredentialExport>,
        own: Option<Arc<Secret>>,
    ) -> Result<Option<Arc<Secret>>, Problem> {
        let conflict = |message: String| Err(Problem::new(Health::Conflict, Reason::Conflict, message));
        // It is never deleted to be made again, as Kueue and Istio drop a cluster the moment that its Secret goes.
        if let Some(own) = own.as_ref().filter(|own| own.immutable) {
            return conflict(format!(
                "Secret {} was made immutable, so its token cannot be replaced; delete it",
                own.key()
            ));
        }
        if let Some(holder) =
            holder_of_mesh_id(claim).filter(|holder| own.as_ref().is_none_or(|own| own.key() != holder.key()))
        {
            return conflict(format!(
                "Secret {} already gives Istio a cluster named {}",
                holder.key(),
                claim.source.id.key.name
            ));
        }
        Ok(own)
    }
}

/// istiod ignores a second Secret with the same cluster ID, whatever its name is. The oldest counts.
fn holder_of_mesh_id(claim: &Claim<CredentialExport>) -> Option<Arc<Secret>> {
    let target = Some(claim.export.target()).filter(|target| target.format == Format::Istio)?;
    let id = Key::new(target.namespace(), &claim.source.id.key.name);
    claim.labelled.find(&BY_MESH_ID, &id.to_string()).into_iter().min_by_key(|secret| secret.metadata.created())
}
