//! The two webhook configurations. They fail closed, so each matches as little as it can.

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, RuleWithOperations, ServiceReference, ValidatingWebhook, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::documents::{Documents, object_meta};
use crate::admission::hook::{Hook, Phase};
use crate::integrations::features::Features;
use crate::integrations::integration::Integration;
use crate::join::invitation;
use crate::kinds::Kind;
use crate::kinds::admission::{Mutating, Validating};
use crate::names::{NAME, NAMESPACE, USERNAME};

/// On the webhook configurations: the flags that the install was made for, which `doctor` checks it against.
pub const FLAGS: &str = "hubgate.dev/flags";

pub fn configurations(features: &Features, port: i32) -> anyhow::Result<Documents> {
    let has_protocol = features.enabled().any(|integration| integration.protocol().is_some());
    let mut hooks = Vec::from_iter(has_protocol.then(invitation::install::hook));
    hooks.extend(features.enabled().flat_map(Integration::hooks));
    let mut documents = Documents::default();
    for (phase, resource) in [(Phase::Mutate, Mutating::RESOURCE), (Phase::Validate, Validating::RESOURCE)] {
        let in_phase = hooks.iter().filter(|hook| hook.mutates || phase == Phase::Validate);
        let webhooks = Some(in_phase.map(|hook| webhook(hook, phase, features.observe, port)).collect());
        // The mutating kind has the same fields, and one more that keeps its default.
        let mut configuration =
            serde_json::to_value(ValidatingWebhookConfiguration { metadata: object_meta(None, NAME), webhooks })?;
        configuration["kind"] = resource.kind.into();
        configuration["metadata"]["annotations"][FLAGS] = features.flags().join(" ").into();
        documents.push(&configuration)?;
    }
    Ok(documents)
}

fn webhook(hook: &Hook, phase: Phase, observe: bool, port: i32) -> ValidatingWebhook {
    let resource = hook.resource;
    let strings = |items: &[&str]| Some(items.iter().map(|&item| item.to_owned()).collect::<Vec<_>>());
    let subresource = (hook.subresource.filter(|(_, phases)| phases.contains(&phase) && !observe))
        .map(|(subresource, _)| format!("{}/{subresource}", resource.plural));
    let rule = RuleWithOperations {
        api_groups: strings(&[resource.group()]),
        api_versions: strings(&[resource.version()]),
        operations: strings(if observe { &["CREATE"] } else { &["CREATE", "UPDATE"] }),
        resources: Some([resource.plural.to_owned()].into_iter().chain(subresource).collect()),
        scope: Some("*".into()),
    };
    let require = |key: Option<&str>, operator: &str| {
        key.map(|key| LabelSelectorRequirement { key: key.into(), operator: operator.into(), values: None })
    };
    let labels: Vec<_> = [require(hook.with_label, "Exists"), require(hook.without_label, "DoesNotExist")]
        .into_iter()
        .flatten()
        .collect();
    // One condition, because the API server evaluates all of several, even for hubgate's own writes.
    let Hook { on_create, on_update, .. } = hook;
    let expression = format!(
        "request.userInfo.username != '{USERNAME}' && (request.operation == 'CREATE' ? ({on_create}) : ({on_update}))"
    );
    let service = ServiceReference {
        namespace: NAMESPACE.into(),
        name: NAME.into(),
        path: Some(phase.path(resource)),
        port: Some(port),
    };
    ValidatingWebhook {
        name: format!("{}.hubgate.dev", resource.plural),
        admission_review_versions: vec!["v1".into()],
        client_config: WebhookClientConfig { service: Some(service), ..Default::default() },
        failure_policy: Some(if observe { "Ignore" } else { "Fail" }.into()),
        side_effects: "None".into(),
        // An observer that hangs should cost a live hub little.
        timeout_seconds: Some(if observe { 2 } else { 10 }),
        rules: Some(vec![rule]),
        object_selector: (!labels.is_empty())
            .then_some(LabelSelector { match_expressions: Some(labels), match_labels: None }),
        match_conditions: Some(vec![MatchCondition { name: "is-hubgates-business".into(), expression }]),
        ..Default::default()
    }
}
