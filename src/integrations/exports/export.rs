//! The CredentialExport kind, as a consumer of rotated tokens.

use serde::{Deserialize, Serialize};

use super::formats::{Format, ISTIO_CLUSTER, Target};
use super::{companions, known_rights};
use crate::client::Client;
use crate::credentials::error::Result;
use crate::credentials::member::Address;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::rotation::spec::{CommonSpec, TokenSpec};
use crate::credentials::rotation::{Delivery, Export};
use crate::credentials::schema::export_crd;
use crate::credentials::sources::{Selection, SourceId};
use crate::credentials::status::ExportStatus;
use crate::credentials::token::Consumer;
use crate::kinds::core::Secret;
use crate::kinds::rbac::PolicyRule;
use crate::kinds::{Key, Kind, Meta, kind};
use crate::runtime::clock::Span;

pub const CRD: &str = export_crd!("lifetimes.yaml");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CredentialExport {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(CredentialExport, "hubgate.dev/v1alpha1", "CredentialExport", "credentialexports");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportSpec {
    source: Selection,
    target: Target,
    #[serde(default)]
    token: Tokens,
    rancher: Option<RancherSpec>,
    #[serde(default)]
    prune: bool,
}

/// `spec.token`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    role: Option<String>,
    rules: Option<Vec<PolicyRule>>,
    namespaces: Vec<String>,
    account_namespace: Option<String>,
    ttl: Option<Span>,
    renew_before: Option<Span>,
    grace_period: Option<Span>,
}

impl CredentialExport {
    pub fn target(&self) -> &Target {
        &self.spec.target
    }
}

impl Export for CredentialExport {
    const CONSUMER: Consumer = Consumer { id: "export", title: "CredentialExport", needs_discovery: true };
    const CREDENTIAL_KIND: &'static str = "Export";
    const LABEL: &'static str = "hubgate.dev/credential-export";
    const CACHED_ANNOTATIONS: &'static [&'static str] = &[ISTIO_CLUSTER];

    fn common_spec(&self) -> CommonSpec<'_> {
        let ExportSpec { source, target, token, rancher, prune } = &self.spec;
        let token = TokenSpec {
            role: token.role.as_deref(),
            rules: token.rules.as_deref().unwrap_or(known_rights::of(target.format)),
            namespaces: &token.namespaces,
            account_namespace: token.account_namespace.as_deref(),
            ttl: token.ttl.as_ref(),
            renew_before: token.renew_before.as_ref(),
            grace_period: token.grace_period.as_ref(),
        };
        CommonSpec { source, token, rancher: rancher.as_ref(), namespace: target.namespace(), prune: *prune }
    }

    fn status(&self) -> &ExportStatus {
        &self.status
    }

    fn secret_name(&self, cluster: &SourceId, _mark: &str) -> String {
        self.spec.target.secret_name(self.name(), cluster)
    }

    fn check_address(&self, address: &Address) -> Result<()> {
        self.spec.target.check_address(address)
    }

    fn render(&self, delivery: &Delivery) -> Result<Secret> {
        self.spec.target.render(delivery)
    }

    fn token_in(&self, stored: &Secret) -> Option<String> {
        self.spec.target.token_in(stored)
    }

    async fn write_companion(&self, writer: &Client, stored: &Meta, delivery: &Delivery<'_>) -> Result<()> {
        let target = &self.spec.target;
        match target.format {
            Format::Kueue => companions::write_kueue_cluster(writer, stored).await,
            Format::ClusterProfile => companions::write_profile(writer, stored, delivery, &target.copy_labels).await,
            Format::Kubeconfig | Format::Token | Format::Flux | Format::Istio => Ok(()),
        }
    }

    async fn remove_companion(writer: &Client, secret: &Key) -> Result<()> {
        companions::remove(writer, secret).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::schema_check::{differences, schema_of_crd};

    #[test]
    fn the_crd_agrees_with_its_types() {
        let found = differences::<ExportSpec, ExportStatus>(&schema_of_crd(CRD));
        // Kubernetes' own LabelSelector keeps its operator as text.
        assert_eq!(found, [".spec.source.selector.matchExpressions[].operator: only the schema is an enum"]);
    }

    /// The CRD refuses most of these. Were one stored all the same, it must not get an administrator's token.
    #[test]
    fn an_export_that_names_no_rights_gets_none() {
        for (kind, format, token, expected) in [
            ("Fleet", "Flux", json!({}), None),
            ("Fleet", "Kueue", json!({ "rules": [] }), None),
            ("Rancher", "Kueue", json!({}), None),
            ("Fleet", "Kueue", json!({}), Some("")),
            ("Fleet", "Istio", json!({ "role": "view" }), Some("view")),
        ] {
            let spec = json!({ "source": { "kind": kind }, "target": { "format": format }, "token": token });
            let export: CredentialExport = serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap();
            let grant = export.common_spec().grant();
            assert_eq!(grant.as_ref().map(|grant| grant.role.as_str()), expected, "{spec}");
            assert!(grant.is_none_or(|grant| grant.role.is_empty() != grant.rules.is_empty()));
        }
    }
}
