//! The two webhook configurations. They fail closed, so each matches as little as it can.

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;

use super::documents::{Documents, object_meta};
use crate::admission::hook::{Hook, Phase};
use crate::integrations::features::Features;
use crate::join::guards::namespace_marks;
use crate::join::invitation;
use crate::kinds::Kind;
use crate::kinds::admission::{Mutating, Validating};
use crate::names::NAME;

/// On the webhook configurations: the flags that the install was made for, which `doctor` checks it against.
pub const FLAGS: &str = "hubgate.dev/flags";

/// The hooks that the webhook configuration for `phase` has.
pub fn hooks(features: &Features, phase: Phase) -> Vec<Hook> {
    let mut hooks = Vec::new();
    if features.enabled().any(|integration| integration.protocol.is_some()) {
        hooks.extend([invitation::install::hook(), namespace_marks::hook()]);
    }
    hooks.extend(features.enabled().flat_map(|integration| (integration.hooks)()));
    hooks.retain(|hook| hook.phases.contains(&phase) && (hook.is_observed || !features.observe));
    hooks
}

pub fn configurations(features: &Features, port: i32) -> anyhow::Result<Documents> {
    let mut documents = Documents::default();
    for (phase, resource) in [(Phase::Mutate, Mutating::RESOURCE), (Phase::Validate, Validating::RESOURCE)] {
        let webhook = |hook: Hook| hook.webhook(phase, features.observe, Some(port));
        let webhooks = Some(hooks(features, phase).into_iter().map(webhook).collect());
        // The mutating kind has the same fields, and one more that keeps its default.
        let mut configuration =
            serde_json::to_value(ValidatingWebhookConfiguration { metadata: object_meta(None, NAME), webhooks })?;
        configuration["kind"] = resource.kind.into();
        configuration["metadata"]["annotations"][FLAGS] = features.flags().join(" ").into();
        // AKS would otherwise exempt namespaces by labels that a tenant can set.
        configuration["metadata"]["annotations"]["admissions.enforcer/disabled"] = "true".into();
        documents.push(&configuration)?;
    }
    Ok(documents)
}
