//! A parcel for OCM's agent: a ManifestWork with the copy as its one object.
//!
//! The agent would make anyone's Secret its own, and later delete it. So a parcel first only asks whose the name is.

use serde_json::json;

use super::carrier::{Carrier, Work, Works};
use super::parcel::{Parcel, Report, Shipment, Waybill};
use crate::client::Error;
use crate::kinds::core::Secret;
use crate::kinds::ocm_works::{
    APPLIED, AVAILABLE, FeedbackRule, JsonPath, ManifestConfig, ManifestWork, ResourceIdentifier, UpdateStrategy,
    WorkSpec, Workload,
};
use crate::kinds::{Key, Kind, Meta, Record, Typed, syntax};
use crate::names::PARCEL;

impl Work for ManifestWork {
    type Spec = WorkSpec;

    fn new(metadata: Meta, spec: WorkSpec) -> Self {
        Self { metadata, spec, ..Self::default() }
    }

    fn report(&self) -> Report {
        let Some(object) = self.status.resource_status.manifests.first() else { return Report::Nothing };
        let current = |type_| {
            let condition = self.status.conditions.get(type_)?;
            (condition.observed_generation == self.metadata.generation).then_some(condition.status.as_str())
        };
        let is_ours =
            object.status_feedback.values.iter().any(|it| it.field_value.string.as_deref() == Some(self.name()));
        let is_asking = Waybill::read(&self.metadata, PARCEL).is_none_or(|waybill| waybill.version.is_none());
        let failure = object.conditions.get(APPLIED).map_or("", |applied| &applied.message);
        match (current(APPLIED), current(AVAILABLE)) {
            (_, Some("True")) if !is_ours => Report::Foreign,
            (_, Some("False")) if is_asking => Report::Absent,
            (Some("True"), Some("True")) => Report::Arrived,
            (Some("False"), Some("True")) if failure.contains("conflict") => Report::Edited,
            (Some("False"), Some("False")) if failure.contains("namespaces") && failure.contains("not found") => {
                Report::NoNamespace
            }
            (Some("False"), Some(_)) => Report::Failed,
            // The agent restores a deleted copy by itself.
            _ => Report::Nothing,
        }
    }
}

pub struct OcmCarrier(pub Works<ManifestWork>);

fn spec(copy: &Secret, update_strategy: UpdateStrategy) -> WorkSpec {
    let Key { namespace, name } = copy.key();
    let mark = JsonPath { name: "parcel", path: format!(".metadata.annotations.{}", PARCEL.replace('.', "\\.")) };
    let config = ManifestConfig {
        resource_identifier: ResourceIdentifier { resource: Secret::RESOURCE.plural, namespace, name },
        update_strategy,
        feedback_rules: vec![FeedbackRule::JsonPaths { json_paths: vec![mark] }],
    };
    WorkSpec { workload: Workload { manifests: vec![json!(Typed::new(copy))] }, manifest_configs: vec![config] }
}

impl Carrier for OcmCarrier {
    type Work = ManifestWork;
    const MUST_ASK: bool = true;

    fn works(&self) -> &Works<ManifestWork> {
        &self.0
    }

    async fn ask(&self, key: &Key, waybill: &Waybill, stored: Option<&Parcel>) -> Result<(), Error> {
        let empty = Secret { metadata: Meta::named(&waybill.namespace, &waybill.name), ..Secret::default() };
        self.0.write(key, waybill, spec(&empty, UpdateStrategy::ReadOnly), stored).await.map(drop)
    }

    async fn send(
        &self,
        key: &Key,
        waybill: &Waybill,
        shipment: &Shipment,
        stored: Option<&Parcel>,
    ) -> Result<(), Error> {
        let copy = shipment.copy_in(&waybill.namespace, &key.name);
        self.0.write(key, waybill, spec(&copy, UpdateStrategy::ServerSideApply), stored).await.map(drop)
    }

    /// A deleted work stays until its agent lets go of it, which a revoked one never does. So its data goes first.
    async fn withdraw(&self, stored: &Parcel) -> Result<(), Error> {
        let key = stored.metadata.key();
        // The agent can edit the waybill, and an empty name would fail the write.
        let or_any = |name: &str| if syntax::is_dns_subdomain(name) { name.into() } else { key.name.clone() };
        let Waybill { namespace, name, .. } = &stored.waybill;
        let empty = Waybill { namespace: or_any(namespace), name: or_any(name), ..Waybill::default() };
        self.ask(&key, &empty, Some(stored)).await?;
        self.0.delete(stored).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_of_a_work_tells_what_became_of_its_copy() {
        let conflict = r#"Failed to apply manifest: Apply failed with 1 conflict: conflict with "kubectl-edit""#;
        let no_namespace = r#"Failed to apply manifest: namespaces "shop" not found"#;
        for (is_sent, generation, [applied, available], mark, failure, expected) in [
            (false, 2, ["True", "False"], "", "", Report::Absent),
            (false, 2, ["True", "True"], "", "", Report::Foreign),
            (false, 2, ["True", "True"], "another", "", Report::Foreign),
            (false, 2, ["True", "True"], "parcel", "", Report::Arrived),
            (false, 2, ["True", "Unknown"], "", "", Report::Nothing),
            (false, 1, ["True", "False"], "", "", Report::Nothing),
            (true, 1, ["True", "True"], "parcel", "", Report::Nothing),
            (true, 2, ["True", "True"], "parcel", "", Report::Arrived),
            (true, 2, ["True", "False"], "parcel", "", Report::Nothing),
            (true, 2, ["False", "True"], "parcel", conflict, Report::Edited),
            (true, 2, ["False", "True"], "", conflict, Report::Foreign),
            (true, 2, ["False", "False"], "", no_namespace, Report::NoNamespace),
            (true, 2, ["False", "False"], "", "exceeded quota", Report::Failed),
        ] {
            let waybill = Waybill { version: is_sent.then(|| "v".into()), ..Waybill::default() };
            let condition =
                |type_, status| json!({ "type": type_, "status": status, "observedGeneration": generation });
            let object = json!({
                "conditions": [{ "type": APPLIED, "message": failure }],
                "statusFeedback": { "values": [{ "name": "parcel", "fieldValue": { "string": mark } }] },
            });
            let work = json!({
                "metadata": { "name": "parcel", "generation": 2, "annotations": { PARCEL: waybill.text() } },
                "status": {
                    "conditions": [condition(APPLIED, applied), condition(AVAILABLE, available)],
                    "resourceStatus": { "manifests": [object] },
                },
            });
            assert_eq!(serde_json::from_value::<ManifestWork>(work.clone()).unwrap().report(), expected, "{work}");
        }
    }
}
