//! The SecretExport kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::credentials::rancher::{RancherSpec, SecretRef};
use crate::credentials::schema::export_crd;
use crate::credentials::sources::Selection;
use crate::credentials::status::ExportStatus;
use crate::kinds::{Key, Kind, Meta, Record, kind, syntax};
use crate::runtime::clock::Timestamp;
use crate::runtime::seal::Seal;

pub const CRD: &str = export_crd!("selector.yaml");
/// An annotation. It shows that the spec's author could read the Secret, as an export may be stored while no webhook is.
///
/// The webhook writes a [`Provisional`] seal, which anyone who reaches hubgate's port can get too. The leader replaces
/// that with a lasting one if the webhooks have been in force since.
pub const SEAL: &str = "hubgate.dev/spec-seal";
/// The start of the note that an export has instead of a seal, if it came with the install and was not admitted.
pub const OBJECTION: &str = "none: ";
pub const INTEGRATION: &str = "secret-exports";

#[derive(Serialize, Deserialize)]
struct Provisional {
    at: Timestamp,
    seal: String,
}

impl Record for Provisional {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretExport {
    pub metadata: Meta,
    pub spec: ExportSpec,
    #[serde(default)]
    pub status: ExportStatus,
}
kind!(SecretExport, "hubgate.dev/v1alpha1", "SecretExport", "secretexports");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ExportSpec {
    secret_ref: SecretRef,
    pub source: Selection,
    pub namespaces: Namespaces,
    name: Option<String>,
    pub rancher: Option<RancherSpec>,
    #[serde(default)]
    pub via: Via,
}

/// How a copy gets to a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Via {
    #[default]
    Direct,
    Agent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Namespaces {
    #[serde(default)]
    pub names: Vec<String>,
    #[cfg_attr(test, schemars(with = "crate::kinds::schema_check::LabelSelector"))]
    selector: Option<LabelSelector>,
}

impl Namespaces {
    pub fn is_valid(&self) -> bool {
        self.selector.as_ref().is_none_or(syntax::is_selector)
    }

    pub fn selects(&self, namespace: &Meta) -> bool {
        self.names.contains(&namespace.name)
            || self.selector.as_ref().is_some_and(|selector| namespace.is_selected_by(selector))
    }
}

impl SecretExport {
    pub fn secret(&self) -> Key {
        Key::new(&self.spec.secret_ref.namespace, &self.spec.secret_ref.name)
    }

    /// The Secrets that the export's author must be allowed to read, with their fields. The author also chooses the
    /// address that Rancher's credentials are sent to.
    pub fn secrets_in_use(&self) -> impl Iterator<Item = (&'static str, Key)> + use<> {
        let of_rancher = self.spec.rancher.as_ref().map(RancherSpec::credentials_secret);
        [("spec.secretRef", self.secret())]
            .into_iter()
            .chain(of_rancher.map(|key| ("spec.rancher.credentialsSecretRef", key)))
    }

    pub fn copy_name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(&self.spec.secret_ref.name)
    }

    /// Stored seals depend on this shape, so a new field is added only where it is set.
    fn sealed_parts(&self) -> impl Serialize {
        let ExportSpec { secret_ref: _, source, namespaces, name: _, rancher, via } = &self.spec;
        let rancher = rancher.as_ref().map(|rancher| (&rancher.url, rancher.credentials_secret().to_string()));
        let clusters = json!([source.kind, source.selector]);
        let namespaces = json!([namespaces.names, namespaces.selector]);
        let mut parts = vec![
            json!("secret-export"),
            json!(self.name()),
            json!(self.secret().to_string()),
            json!(self.copy_name()),
            clusters,
            namespaces,
            json!(rancher),
        ];
        parts.extend((*via != Via::Direct).then(|| json!(via)));
        parts
    }

    pub fn provisional_seal(&self, seal: &Seal, at: Timestamp) -> Option<String> {
        Some(Provisional { at, seal: seal.over(&("provisional", at, self.sealed_parts()))? }.text())
    }

    /// When the webhook saw this spec, if it has a provisional seal that holds.
    pub fn reviewed_at(&self, seal: &Seal) -> Option<Timestamp> {
        let stored = Provisional::read(&self.metadata, SEAL)?;
        seal.holds(Some(&stored.seal), &("provisional", stored.at, self.sealed_parts())).then_some(stored.at)
    }

    pub fn lasting_seal(&self, seal: &Seal) -> Option<String> {
        seal.over(&self.sealed_parts())
    }

    /// A lasting seal of the current key, if it has one of the former.
    pub fn resealed(&self, seal: &Seal) -> Option<String> {
        seal.renewed(self.metadata.annotation(SEAL), &self.sealed_parts())
    }

    pub fn is_sealed(&self, seal: &Seal) -> bool {
        seal.holds(self.metadata.annotation(SEAL), &self.sealed_parts())
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::Value;

    use super::*;

    /// Picks namespace `shop` in every cluster of Cluster API, unless `changes` to its spec say otherwise.
    pub fn export(name: &str, changes: Value) -> SecretExport {
        let mut spec = json!({
            "secretRef": { "namespace": "platform", "name": "registry" },
            "source": { "kind": "ClusterAPI" },
            "namespaces": { "names": ["shop"] },
        });
        json_patch::merge(&mut spec, &changes);
        serde_json::from_value(json!({ "metadata": { "name": name }, "spec": spec })).unwrap()
    }

    #[test]
    fn a_name_or_the_selector_selects_a_namespace() {
        let team = json!({ "matchLabels": { "team": "shop" } });
        let labelled = Meta::named("", "web").labelled("team", "shop");
        for (namespaces, namespace, expected) in [
            (json!({}), &Meta::named("", "shop"), true),
            (json!({}), &labelled, false),
            (json!({ "selector": team }), &labelled, true),
            (json!({ "selector": team }), &Meta::named("", "shop"), true),
            (json!({ "selector": team }), &Meta::named("", "web"), false),
            (json!({ "names": null, "selector": {} }), &Meta::named("", "web"), true),
            (json!({ "names": [] }), &Meta::named("", "shop"), false),
            (json!({ "selector": { "matchExpressions": [{ "key": "team", "operator": "Like" }] } }), &labelled, false),
        ] {
            let export = export("e", json!({ "namespaces": namespaces }));
            assert_eq!(export.spec.namespaces.selects(namespace), expected, "{namespaces}");
        }
    }

    #[test]
    fn a_provisional_seal_admits_nothing_and_its_time_cannot_be_moved() {
        let seal = Seal::default();
        seal.set_key(b"key");
        let at = "2026-01-02T03:04:05Z".parse().unwrap();
        let value = export("e", json!({})).provisional_seal(&seal, at).unwrap();
        let sealed = |export: SecretExport, value: &str| SecretExport {
            metadata: export.metadata.annotated(SEAL, value),
            ..export
        };
        assert!(!sealed(export("e", json!({})), &value).is_sealed(&seal));
        assert_eq!(sealed(export("e", json!({})), &value).reviewed_at(&seal), Some(at));
        assert_eq!(sealed(export("e", json!({})), &value.replace("2026", "2027")).reviewed_at(&seal), None);
        assert_eq!(sealed(export("e", json!({ "name": "other" })), &value).reviewed_at(&seal), None);
    }

    #[test]
    fn a_seal_holds_for_one_name_and_one_spec() {
        let seal = Seal::default();
        seal.set_key(b"key");
        let value = export("e", json!({})).lasting_seal(&seal).unwrap();
        assert_eq!(value, "/m+UJ4mR4qTi/Mi1TWz8B7ciEpZo7chi4tv3bktQhtI", "stored seals must keep holding");
        let holds = |export: SecretExport| {
            SecretExport { metadata: export.metadata.annotated(SEAL, &value), ..export }.is_sealed(&seal)
        };
        assert!(holds(export("e", json!({}))));
        assert!(holds(export("e", json!({ "via": "Direct" }))));
        assert!(!holds(export("other", json!({}))));
        for change in [
            json!({ "secretRef": { "name": "other" }, "name": "registry" }),
            json!({ "secretRef": { "namespace": "other" } }),
            json!({ "source": { "kind": "Fleet" } }),
            json!({ "source": { "selector": { "matchLabels": { "a": "b" } } } }),
            json!({ "namespaces": { "names": ["other"] } }),
            json!({ "namespaces": { "selector": {} } }),
            json!({ "name": "other" }),
            json!({ "via": "Agent" }),
            json!({ "rancher": { "url": "https://r", "credentialsSecretRef": { "namespace": "n", "name": "s" } } }),
        ] {
            assert!(!holds(export("e", change.clone())), "{change}");
        }
    }
}
