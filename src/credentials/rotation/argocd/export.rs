//! The ArgoCDExport kind, as a consumer of rotated tokens.

use serde::{Deserialize, Serialize};

use super::secret::{self, Destination};
use super::verrazzano;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::rotation::delivery::Delivery;
use crate::credentials::rotation::record::TokenRecord;
use crate::credentials::rotation::spec::{CommonSpec, TokenSpec};
use crate::credentials::sources::{Route, Selection, SourceId, SourceKind};
use crate::credentials::status::ExportStatus;
use crate::kinds::core::Secret;
use crate::kinds::{Meta, kind};
use crate::runtime::clock::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgoCdExport {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(ArgoCdExport, "hubgate.dev/v1alpha1", "ArgoCDExport", "argocdexports");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExportSpec {
    pub source: Selection,
    #[serde(default, rename = "argoCD")]
    pub argocd: Destination,
    #[serde(default)]
    pub token: Tokens,
    pub rancher: Option<RancherSpec>,
    #[serde(default)]
    pub adopt: bool,
    #[serde(default)]
    pub prune: bool,
}

/// `spec.token`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    ttl: Option<Span>,
    renew_before: Option<Span>,
    grace_period: Option<Span>,
    role: Option<String>,
    account_namespace: Option<String>,
}

impl ArgoCdExport {
    pub fn common_spec(&self) -> CommonSpec<'_> {
        let spec = &self.spec;
        CommonSpec {
            source: &spec.source,
            token: TokenSpec {
                ttl: spec.token.ttl.as_ref(),
                renew_before: spec.token.renew_before.as_ref(),
                grace_period: spec.token.grace_period.as_ref(),
                role: Some(spec.token.role.as_deref().unwrap_or(spec.source.kind.administrator_role())),
                rules: &[],
                account_namespace: spec.token.account_namespace.as_deref(),
                namespaces: &spec.argocd.namespaces,
            },
            rancher: spec.rancher.as_ref(),
            namespace: &spec.argocd.namespace,
            prune: spec.prune,
        }
    }

    pub fn render(&self, delivery: &Delivery) -> Secret {
        let mut secret = secret::render(&self.spec.argocd, delivery);
        if delivery.source.id.kind == SourceKind::Verrazzano {
            secret.metadata = verrazzano::with_times(secret.metadata, delivery.issued, delivery.expires);
        }
        secret
    }
}

/// The name of a cluster's new Secret. `mark` is a hash that no other cluster or recipient has.
pub fn secret_name(cluster: &SourceId, mark: &str) -> String {
    match cluster.kind {
        SourceKind::Verrazzano => verrazzano::secret_name(&cluster.key.name),
        _ => secret::name(&cluster.key.name, mark),
    }
}

/// Whether a stored Secret still has the annotations that Verrazzano expects, if its cluster is Verrazzano's.
pub fn is_intact(stored: &Secret, record: &TokenRecord) -> bool {
    match record.route {
        Route::Verrazzano { .. } => verrazzano::has_times(&stored.metadata),
        _ => true,
    }
}
