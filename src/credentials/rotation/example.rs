//! The smallest consumer, and the tests that need one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::controller::Controller;
use super::export::{Delivery, Export};
use super::ownership::{SEAL, is_sealed};
use super::spec::{CommonSpec, TokenSpec};
use crate::credentials::context::tests::{context, stored};
use crate::credentials::error::Result;
use crate::credentials::secret_writer::SOURCE;
use crate::credentials::sources::{Selection, SourceId};
use crate::credentials::status::ExportStatus;
use crate::credentials::token::Consumer;
use crate::kinds::core::{OPAQUE, Secret};
use crate::kinds::verrazzano::ManagedCluster;
use crate::kinds::{Meta, kind};
use crate::runtime::clock;
use crate::runtime::seal::Seal;

#[derive(Clone, Serialize, Deserialize)]
struct PlainExport {
    metadata: Meta,
    spec: PlainSpec,
    #[serde(default)]
    status: ExportStatus,
}
kind!(PlainExport, "example.com/v1", "PlainExport", "plainexports");

#[derive(Clone, Serialize, Deserialize)]
struct PlainSpec {
    source: Selection,
    namespace: String,
}

impl Export for PlainExport {
    const CONSUMER: Consumer = Consumer { id: "plain", title: "Plain", needs_discovery: true };
    const CREDENTIAL_KIND: &'static str = "Plain";
    const LABEL: &'static str = "hubgate.dev/plain-export";

    fn common_spec(&self) -> CommonSpec<'_> {
        let PlainSpec { source, namespace } = &self.spec;
        let token = TokenSpec { role: Some("view"), ..TokenSpec::default() };
        CommonSpec { source, token, namespace, rancher: None, prune: false }
    }

    fn status(&self) -> &ExportStatus {
        &self.status
    }

    fn secret_name(&self, cluster: &SourceId, _mark: &str) -> String {
        format!("{}-{}", self.metadata.name, cluster.key.name)
    }

    fn render(&self, delivery: &Delivery) -> Result<Secret> {
        let address = delivery.address;
        let data = [("server", address.url.as_str()), ("ca.crt", &address.authorities), ("token", delivery.token)];
        Ok(Secret::new(Meta::default(), OPAQUE, data))
    }

    fn token_in(&self, stored: &Secret) -> Option<String> {
        stored.text("token").map(Into::into)
    }
}

#[tokio::test]
async fn two_exports_into_one_namespace_each_get_their_own_credential() {
    let (context, mut caches) = context(true);
    let controller = Controller::<PlainExport>::new(&context, Default::default(), &Seal::default(), (), &mut caches);
    let inventory = controller.inventory();
    inventory.sources.verrazzano.wrote(ManagedCluster { metadata: stored(), ..Default::default() });
    for name in ["a", "b"] {
        let spec = json!({ "source": { "kind": "Verrazzano" }, "namespace": "apps" });
        let export = json!({ "metadata": { "name": name, "resourceVersion": "1" }, "spec": spec });
        inventory.exports.wrote(serde_json::from_value(export).unwrap());
    }
    let rows = controller.credentials(clock::now());
    let rows: Vec<_> = rows.iter().map(|row| (row.metadata.name.as_str(), row.spec.holder.as_str())).collect();
    assert_eq!(rows, [("plain.apps.a.verrazzano.n.o", "apps/a-o"), ("plain.apps.b.verrazzano.n.o", "apps/b-o")]);
}

#[test]
fn a_seal_holds_for_one_secret_and_one_cluster() {
    let key = Seal::default();
    key.set_key(b"key");
    let seal_for = |export| key.over(&["plain-secret", "apps", "s", export, "fleet/a/b"]).unwrap();
    let seal = seal_for("e");
    for (namespace, name, source, seal, expected) in [
        ("apps", "s", "fleet/a/b", seal.as_str(), true),
        ("tenant", "s", "fleet/a/b", &seal, false),
        ("apps", "t", "fleet/a/b", &seal, false),
        ("apps", "s", "fleet/a/c", &seal, false),
        ("apps", "s", "fleet/a/b", &seal_for("other"), false),
        ("apps", "s", "fleet/a/b", "", false),
    ] {
        let metadata = Meta::named(namespace, name)
            .labelled(PlainExport::LABEL, "e")
            .annotated(SOURCE, source)
            .annotated(SEAL, seal);
        let stored = Secret { metadata, ..Secret::default() };
        assert_eq!(is_sealed::<PlainExport>(&stored, &key), expected, "{namespace}/{name} {source} {seal}");
        assert!(!is_sealed::<PlainExport>(&stored, &Seal::default()), "without a key");
    }
}
