//! The CredentialExport kind, as a consumer of rotated tokens.

use serde::{Deserialize, Serialize};

use super::known_rights;
use super::target::Target;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::rotation::spec::{CommonSpec, TokenSpec};
use crate::credentials::sources::Selection;
use crate::credentials::status::ExportStatus;
use crate::kinds::rbac::PolicyRule;
use crate::kinds::{Meta, kind};
use crate::runtime::clock::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CredentialExport {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(CredentialExport, "hubgate.dev/v1alpha1", "CredentialExport", "credentialexports");

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    role: Option<String>,
    #[cfg_attr(test, schemars(with = "Vec<crate::kinds::schema_check::PolicyRule>"))]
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

    pub fn common_spec(&self) -> CommonSpec<'_> {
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
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
