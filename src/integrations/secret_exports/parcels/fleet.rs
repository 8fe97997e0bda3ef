//! A parcel for Fleet's agent: a BundleDeployment of a small chart, and a Secret with the copy as that chart's values.
//!
//! Any agent can fetch the chart's Content, so that has no data. Only its own agent can read the values.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use flate2::Compression;
use flate2::read::GzEncoder;
use k8s_openapi::ByteString;
use serde::Serialize;

use super::carrier::{Carrier, Work, Works};
use super::parcel::{Parcel, Report, Shipment, Waybill};
use crate::client::{Error, Scope};
use crate::credentials::Context;
use crate::hash::{fingerprint, sha256};
use crate::kinds::core::Secret;
use crate::kinds::fleet_bundles::{
    BundleDeployment, Content, ContentFile, ContentFiles, DeploymentOptions, DeploymentSpec, DiffOptions, HelmOptions,
    IgnoredFields, VALUES_KEY, VALUES_TYPE,
};
use crate::kinds::{Head, Key, Kind, Meta, Typed};
use crate::names::{MANAGED_BY, NAME, PARCEL};
use crate::runtime::cache::{Cache, Caches};

const CHART: &[ContentFile] = &[
    ContentFile { name: "Chart.yaml", content: "apiVersion: v2\nname: hubgate-secret\nversion: 1.0.0\n" },
    ContentFile { name: "templates/copy.yaml", content: include_str!("copy.yaml.tpl") },
];
/// The conditions in which the agent tells of a failure.
const STEPS: [&str; 3] = ["Deployed", "Installed", "Monitored"];
/// What the chart fails with.
const NO_NAMESPACE: &str = "hubgate: the namespace does not exist";
const FOREIGN: &str = "hubgate: the Secret is someone else's";

/// It is named after its files, so that another release's chart is another Content.
static CONTENT: LazyLock<Content> = LazyLock::new(|| {
    let files = serde_json::to_vec(&ContentFiles { resources: CHART }).expect("texts have a JSON form");
    let mut compressed = Vec::new();
    GzEncoder::new(&files[..], Compression::default()).read_to_end(&mut compressed).expect("memory can be read");
    let metadata = Meta::named("", &format!("hubgate-secret-{}", fingerprint(&files))).labelled(MANAGED_BY, NAME);
    Content { metadata, content: Some(ByteString(compressed)) }
});

#[derive(Serialize)]
struct Values<'a> {
    copy: Typed<'a, Secret>,
    /// The BundleDeployment shows a hash of the values.
    salt: &'a str,
}

impl Work for BundleDeployment {
    type Spec = DeploymentSpec;

    fn new(metadata: Meta, spec: DeploymentSpec) -> Self {
        Self { metadata, spec, ..Self::default() }
    }

    fn report(&self) -> Report {
        let status = &self.status;
        let has_copy = status.resources.iter().any(|deployed| deployed.kind == Secret::RESOURCE.kind)
            && !status.modified_status.iter().any(|drift| drift.missing);
        let mut steps = status.conditions.iter().filter(|condition| STEPS.contains(&condition.type_.as_str()));
        match steps.find(|condition| condition.status == "False") {
            Some(failed) if failed.message.contains(FOREIGN) => Report::Foreign,
            Some(failed) if failed.message.contains(NO_NAMESPACE) => Report::NoNamespace,
            Some(_) => Report::Failed,
            None if status.applied_deployment_id != self.spec.deployment_id => Report::Nothing,
            None if has_copy => Report::Arrived,
            None => Report::Absent,
        }
    }
}

pub struct FleetCarrier {
    works: Works<BundleDeployment>,
    pub content: Arc<Cache<Head<Content>>>,
    /// Among others, the Secrets with the values.
    secrets: Arc<Cache<Head<Secret>>>,
}

impl FleetCarrier {
    pub fn new(context: &Context, caches: &mut Caches) -> Self {
        context.keep_secrets(|secret| {
            let has_values = has_values(&secret.metadata);
            if has_values {
                secret.metadata.trim(|key| key == PARCEL);
                secret.metadata.clip(&[PARCEL]);
            }
            has_values
        });
        Self {
            works: Works::new(&context.writer, caches),
            content: caches.watch(Scope::object(&CONTENT.key()), []),
            secrets: context.secrets.clone(),
        }
    }

    async fn supply_chart(&self) -> Result<(), Error> {
        if self.content.size() > 0 {
            return Ok(());
        }
        match self.works.writer.create(&*CONTENT).await {
            Ok(created) => drop(self.content.wrote(Head::of(&created))),
            // Another cluster's pass was quicker.
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The Secret belongs to its `deployment`, and so goes with it.
    async fn write_values(&self, deployment: Meta, waybill: &Waybill, values: &str) -> Result<(), Error> {
        let deployment = BundleDeployment { metadata: deployment, ..BundleDeployment::default() };
        let key = deployment.key();
        let metadata = Meta::named(&key.namespace, &key.name)
            .labelled(PARCEL, "true")
            .annotated(PARCEL, waybill.version.as_deref().unwrap_or_default())
            .owned_by(deployment.as_owner());
        let mut wanted = Secret::new(metadata, VALUES_TYPE, [(VALUES_KEY, values)]);
        let writer = &self.works.writer;
        let written = match self.secrets.get(&key).filter(|stored| has_values(&stored.metadata)) {
            Some(stored) => {
                wanted.metadata.resource_version.clone_from(&stored.metadata.resource_version);
                writer.replace(&wanted).await?
            }
            None => {
                let mark = |stored: Meta| stored.labelled(PARCEL, "true");
                writer.create_or_update_marked(&wanted, mark, |stored| stored.annotation(PARCEL).is_some()).await?
            }
        };
        self.secrets.wrote(Head::of(&written));
        Ok(())
    }
}

/// Whether a Secret on the hub is marked as a parcel's values.
pub fn has_values(secret: &Meta) -> bool {
    secret.label(PARCEL).is_some()
}

fn spec(deployment_id: String, copy: Key, values: &str) -> DeploymentSpec {
    // The agent would put the data into its report of an edited copy, which whoever may see the Cluster can read.
    let data = IgnoredFields {
        api_version: Secret::RESOURCE.api_version,
        kind: Secret::RESOURCE.kind,
        namespace: copy.namespace.clone(),
        name: copy.name,
        json_pointers: vec!["/data"],
    };
    // Helm's own record has the data too, so the release is in the copy's namespace.
    let options = DeploymentOptions {
        namespace: copy.namespace,
        helm: HelmOptions { force: true },
        diff: DiffOptions { compare_patches: vec![data] },
    };
    DeploymentSpec { staged_deployment_id: deployment_id.clone(), deployment_id, values_hash: sha256(values), options }
}

impl Carrier for FleetCarrier {
    type Work = BundleDeployment;
    const MUST_ASK: bool = false;

    fn works(&self) -> &Works<BundleDeployment> {
        &self.works
    }

    fn is_complete(&self, parcel: &Meta, waybill: &Waybill) -> bool {
        let values = self.secrets.get(&parcel.key());
        let are_right =
            |values: &Meta| values.is_owned_by(&parcel.uid) && values.annotation(PARCEL) == waybill.version.as_deref();
        self.content.size() > 0 && values.is_some_and(|values| are_right(&values.metadata))
    }

    /// There is nothing to ask, as the chart looks for itself.
    async fn ask(&self, _: &Key, _: &Waybill, _: Option<&Parcel>) -> Result<(), Error> {
        Ok(())
    }

    async fn send(
        &self,
        key: &Key,
        waybill: &Waybill,
        shipment: &Shipment,
        stored: Option<&Parcel>,
    ) -> Result<(), Error> {
        let copy = shipment.copy_in(&waybill.namespace, &key.name);
        let values = serde_json::to_string(&Values { copy: Typed::new(&copy), salt: &shipment.salt });
        let values = values.map_err(kube::core::request::Error::SerializeBody)?;
        self.supply_chart().await?;
        let deployment = match stored {
            Some(stored) if stored.waybill == *waybill && stored.report != Report::Absent => stored.metadata.clone(),
            _ => {
                // With the generation in it, the agent deploys even the same version again, and so brings the copy.
                let generation = stored.map_or(0, |stored| stored.metadata.generation);
                let id = format!("{}:{}-{generation}", CONTENT.name(), shipment.version);
                self.works.write(key, waybill, spec(id, waybill.copy(), &values), stored).await?
            }
        };
        if !self.is_complete(&deployment, waybill) {
            self.write_values(deployment, waybill, &values).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_status_of_a_bundle_deployment_tells_what_became_of_its_copy() {
        let failed = |message: &str| {
            let message = format!("execution error at (hubgate-secret/templates/copy.yaml:4:4): {message}");
            json!({ "appliedDeploymentID": "old", "conditions": [{ "type": "Deployed", "status": "False", "message": message }] })
        };
        let deployed = |drift| json!({ "appliedDeploymentID": "new", "resources": [{ "kind": "Secret" }], "modifiedStatus": drift });
        let refused = json!([{ "type": "Installed", "status": "False" }]);
        for (status, expected) in [
            (json!(null), Report::Nothing),
            (json!({ "appliedDeploymentID": "old", "modifiedStatus": [{ "missing": true }] }), Report::Nothing),
            (json!({ "appliedDeploymentID": "new", "resources": [{ "kind": "ConfigMap" }] }), Report::Absent),
            (deployed(json!(null)), Report::Arrived),
            (deployed(json!([{ "patch": "{}" }])), Report::Arrived),
            (deployed(json!([{ "missing": true }])), Report::Absent),
            (json!({ "appliedDeploymentID": "new", "conditions": refused }), Report::Failed),
            (failed(FOREIGN), Report::Foreign),
            (failed(NO_NAMESPACE), Report::NoNamespace),
            (failed("quota"), Report::Failed),
        ] {
            let stored = json!({ "spec": { "deploymentID": "new" }, "status": status });
            assert_eq!(serde_json::from_value::<BundleDeployment>(stored).unwrap().report(), expected, "{status}");
        }
        assert!([FOREIGN, NO_NAMESPACE, PARCEL].iter().all(|text| CHART[1].content.contains(text)));
    }
}
