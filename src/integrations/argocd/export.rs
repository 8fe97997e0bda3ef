//! The ArgoCDExport kind, as a consumer of rotated tokens.

use serde::{Deserialize, Serialize};

use super::secret::{self, Destination};
use super::verrazzano;
use crate::credentials::error::Result;
use crate::credentials::rancher::RancherSpec;
use crate::credentials::rotation::record::TokenRecord;
use crate::credentials::rotation::spec::{CommonSpec, TokenSpec};
use crate::credentials::rotation::{Delivery, Export};
use crate::credentials::schema::export_crd;
use crate::credentials::sources::{Route, Selection, SourceId, SourceKind};
use crate::credentials::status::{ExportStatus, Readiness};
use crate::credentials::token::Consumer;
use crate::kinds::core::Secret;
use crate::kinds::{self, Meta, kind};
use crate::runtime::clock::Span;

pub const CRD: &str = export_crd!("lifetimes.yaml");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgoCdExport {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(ArgoCdExport, "hubgate.dev/v1alpha1", "ArgoCDExport", "argocdexports");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    ttl: Option<Span>,
    renew_before: Option<Span>,
    grace_period: Option<Span>,
    role: Option<String>,
    account_namespace: Option<String>,
}

impl Export for ArgoCdExport {
    const CONSUMER: Consumer = Consumer { id: "argocd", title: "Argo CD", needs_discovery: true };
    const CREDENTIAL_KIND: &'static str = "ArgoCD";
    const LABEL: &'static str = secret::EXPORT;
    const SUCCESS: Readiness = Readiness::Registered;
    const MERGED_KEY: Option<&'static str> = Some(secret::CONFIG);
    const CACHED_DATA: &'static [&'static str] = &[secret::NAME, secret::SERVER];
    const CACHED_ANNOTATIONS: &'static [&'static str] = &[kinds::verrazzano::CREATED];

    fn common_spec(&self) -> CommonSpec<'_> {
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

    fn status(&self) -> &ExportStatus {
        &self.status
    }

    fn secret_name(&self, cluster: &SourceId, mark: &str) -> String {
        match cluster.kind {
            SourceKind::Verrazzano => verrazzano::secret_name(&cluster.key.name),
            _ => secret::name(&cluster.key.name, mark),
        }
    }

    fn render(&self, delivery: &Delivery) -> Result<Secret> {
        let mut secret = secret::render(&self.spec.argocd, delivery);
        if delivery.source.id.kind == SourceKind::Verrazzano {
            secret.metadata = verrazzano::with_times(secret.metadata, delivery.issued, delivery.expires);
        }
        Ok(secret)
    }

    fn token_in(&self, stored: &Secret) -> Option<String> {
        secret::bearer_token(stored)
    }

    /// An Argo CD takes each cluster once, whichever export brings it.
    fn recipient(namespace: &str, _name: &str) -> String {
        namespace.into()
    }

    /// A new name could make ApplicationSets delete workloads.
    fn cluster_name_in(stored: &Secret) -> Option<&str> {
        stored.text(secret::NAME)
    }

    fn is_intact(stored: &Secret, record: &TokenRecord) -> bool {
        match record.route {
            Route::Verrazzano { .. } => verrazzano::has_times(&stored.metadata),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::rotation::record::tests::{HOUR, record};
    use crate::credentials::rotation::record::{ROTATE, TOKEN};
    use crate::credentials::rotation::{current_token, sealed_parts, trim_secret};
    use crate::credentials::secret_writer::SOURCE;
    use crate::credentials::trim::tests::{bulk, trimmed};
    use crate::kinds::core::OPAQUE;
    use crate::kinds::verrazzano::{CREATED, EXPIRES};
    use crate::kinds::{Key, Record};
    use crate::runtime::clock::{self, Timestamp};

    #[test]
    fn a_seal_is_over_the_parts_that_stored_ones_have() {
        let cluster = SourceId { kind: SourceKind::Fleet, key: Key::new("a", "b") };
        let parts = sealed_parts::<ArgoCdExport>(&Key::new("argocd", "s"), "e", &cluster);
        assert_eq!(parts, ["argocd-secret", "argocd", "s", "e", "fleet/a/b"]);
    }

    #[test]
    fn whatever_is_in_doubt_is_due() {
        let spec = json!({ "source": { "kind": "Verrazzano" }, "token": { "ttl": "4h", "renewBefore": "1h" } });
        let export: ArgoCdExport = serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap();
        let time = "1970-01-01T00:00:00Z";
        let metadata = Meta::default()
            .annotated(TOKEN, &record("id", 4 * HOUR).text())
            .annotated(CREATED, time)
            .annotated(EXPIRES, time);
        let good = Secret::new(metadata, OPAQUE, [("config", r#"{"bearerToken":"token"}"#)]);
        let stays = |secret: &Secret, server, hours| {
            current_token(&export, secret, server, clock::after(Timestamp::UNIX_EPOCH, HOUR * hours)).is_some()
        };
        assert!(stays(&good, "s", 2) && !stays(&good, "s", 3) && !stays(&good, "another server", 0));
        for (key, value) in [(TOKEN, "{"), (CREATED, "yesterday"), (EXPIRES, ""), (ROTATE, "now")] {
            assert!(
                !stays(&Secret { metadata: good.metadata.clone().annotated(key, value), ..good.clone() }, "s", 0),
                "{key}"
            );
        }
        for config in [r#"{"bearerToken":"put back"}"#, "{", "{}"] {
            assert!(!stays(&Secret::new(good.metadata.clone(), OPAQUE, [("config", config)]), "s", 0), "{config}");
        }
    }

    #[test]
    fn a_secret_keeps_its_record_and_loses_its_token() {
        let time = "2026-01-02T03:04:05Z";
        let record = json!({
            "id": "i", "fingerprint": "f", "issued": time, "expires": time, "server": "s",
            "route": { "rancher": { "id": "c" } }, "rights": { "namespaces": [bulk()], "binding": "b" },
        });
        let annotations = json!({ TOKEN: record.to_string(), SOURCE: bulk() });
        let data = json!({ "name": "cHJvZA==", "server": bulk(), "config": "e30=" });
        let kept = trimmed(
            json!({ "metadata": { "annotations": annotations }, "type": bulk(), "data": data }),
            trim_secret::<ArgoCdExport>,
        );
        assert_eq!(kept.data.keys().collect::<Vec<_>>(), ["name"]);
        assert_eq!(TokenRecord::of(&kept).unwrap().rights.binding.as_deref(), Some("b"));
    }
}
