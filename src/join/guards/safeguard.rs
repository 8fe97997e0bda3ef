//! The admission policy by which the API server keeps a protocol's revocations in force while hubgate is not installed.
//!
//! `uninstall` writes it. The leader of a later install removes it, as it would keep replacements out too.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec,
    Validation, Variable,
};
use serde_json::json;

use super::namespace_marks::NamespaceMarks;
use crate::client::{Client, Error, ErrorKind};
use crate::hash::fingerprint;
use crate::join::record::revocation_check::RevocationCheck;
use crate::kinds::admission::{AdmissionPolicy, AdmissionPolicyBinding};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRole, PolicyRule, rule_on};
use crate::kinds::{Key, Kind, Meta};

/// The most list items in one CEL variable, as an expression may have only 100,000 characters.
const ITEMS_IN_A_VARIABLE: usize = 100;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// How often an API server loads changed admission policies. It stops calling a deleted webhook at once.
const POLICIES_LOAD_EVERY: Duration = Duration::from_secs(1);
const PROBE_REFUSAL: &str = "this name is kept for checking that the policy is in force";
const PROBE_EVERY: Duration = Duration::from_millis(200);
const IN_FORCE_WITHIN: Duration = Duration::from_secs(15);

pub fn key(protocol: Protocol) -> Key {
    Key::global(&format!("{}.revocations.hubgate.dev", protocol.name()))
}

/// The rule that hubgate needs in order to remove the admission policy.
pub fn writing_rule(protocol: Protocol) -> PolicyRule {
    let resources = "validatingadmissionpolicies validatingadmissionpolicybindings";
    rule_on(AdmissionPolicy::RESOURCE.group(), resources, &[&key(protocol).name], "get delete")
}

/// Tells the operator that the cluster called `title` stays revoked.
pub fn sentence_on(title: &str, cluster: &Meta) -> String {
    let doubt =
        if RevocationCheck::is_due(cluster) { " hubgate had not confirmed that its rights are gone." } else { "" };
    format!("{title} stays revoked.{doubt}")
}

pub struct Safeguard {
    protocol: Protocol,
    rules: Vec<NamedRuleWithOperations>,
    variables: Vec<Variable>,
    validations: Vec<Validation>,
}

impl Safeguard {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, rules: Vec::new(), variables: Vec::new(), validations: Vec::new() }
    }

    /// CEL: whether the expression `value` is one of `items`.
    pub fn is_among(&mut self, value: &str, items: &[String]) -> String {
        let mut parts = vec!["false".to_owned()];
        for chunk in items.chunks(ITEMS_IN_A_VARIABLE) {
            let name = format!("list{}", self.variables.len());
            parts.push(format!("({value}) in variables.{name}"));
            // A list of JSON strings is a list of CEL strings.
            self.variables.push(Variable { name, expression: json!(chunk).to_string() });
        }
        format!("({})", parts.join(" || "))
    }

    /// Refuses these `operations` on a `K`, or on its `subresource`, where the CEL `condition` holds.
    pub fn refuse<K: Kind>(&mut self, operations: &[&str], subresource: &str, condition: &str, why: &str) {
        let resource = K::RESOURCE;
        let path =
            if subresource.is_empty() { resource.plural.into() } else { format!("{}/{subresource}", resource.plural) };
        self.rules.push(NamedRuleWithOperations {
            api_groups: Some(vec![resource.group().into()]),
            api_versions: Some(vec![resource.version().into()]),
            operations: Some(operations.iter().map(|&operation| operation.into()).collect()),
            resources: Some(vec![path]),
            ..Default::default()
        });
        let is_it = format!(
            "request.resource.resource == '{}' && request.?subResource.orValue('') == '{subresource}'",
            resource.plural
        );
        let expression = format!("!({is_it} && ({condition}))");
        self.validations.push(Validation { expression, message: Some(why.into()), ..Default::default() });
    }

    /// Adds a probe, whose name changes with the policy, so that an earlier version lets it pass.
    fn add_probe(&mut self) -> ClusterRole {
        let version = fingerprint(json!([self.variables, self.validations]).to_string());
        let name = format!("{version}.{}", key(self.protocol).name);
        self.refuse::<ClusterRole>(&["CREATE"], "", &format!("object.metadata.name == '{name}'"), PROBE_REFUSAL);
        ClusterRole { metadata: Meta::named("", &name), ..Default::default() }
    }

    /// Writes the admission policy and its binding, and waits until the API server enforces them. Returns the sentence
    /// that tells the operator how to remove them.
    pub async fn enforce(mut self, hub: &Client) -> anyhow::Result<String> {
        let name = key(self.protocol).name;
        let probe = self.add_probe();
        self.write(hub).await?;
        if hub.is_dry_run() {
            // There is no policy to wait for, but the operator's right to send the probe is checked.
            is_refused(hub, &probe).await?;
        } else {
            until_in_force(hub, &name, &probe).await?;
        }
        Ok(format!(
            "An admission policy keeps that in force until hubgate is back, or until you run `kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {name}`."
        ))
    }

    async fn write(self, hub: &Client) -> Result<(), Error> {
        let name = key(self.protocol).name;
        let spec = ValidatingAdmissionPolicySpec {
            match_constraints: Some(MatchResources { resource_rules: Some(self.rules), ..Default::default() }),
            variables: Some(self.variables),
            validations: Some(self.validations),
            ..Default::default()
        };
        hub.create_or_update(&AdmissionPolicy { metadata: Meta::named("", &name), spec }, |_| true).await?;
        let spec = ValidatingAdmissionPolicyBindingSpec {
            policy_name: Some(name.clone()),
            validation_actions: Some(vec!["Deny".into()]),
            ..Default::default()
        };
        hub.create_or_update(&AdmissionPolicyBinding { metadata: Meta::named("", &name), spec }, |_| true).await?;
        Ok(())
    }
}

async fn until_in_force(hub: &Client, policy: &str, probe: &ClusterRole) -> anyhow::Result<()> {
    let started = Instant::now();
    while !is_refused(hub, probe).await? {
        ensure!(
            started.elapsed() < IN_FORCE_WITHIN,
            "the API server does not enforce {policy} after {IN_FORCE_WITHIN:?}; see that its admission plugin ValidatingAdmissionPolicy is on, and run this again"
        );
        tokio::time::sleep(PROBE_EVERY).await;
    }
    // The probe has reached one API server, and a hub may have several.
    tokio::time::sleep(POLICIES_LOAD_EVERY).await;
    Ok(())
}

/// Whether the admission policy refuses its probe, which is sent as a dry run.
async fn is_refused(hub: &Client, probe: &ClusterRole) -> anyhow::Result<bool> {
    match hub.dry_run(true).create(probe).await {
        Ok(_) => Ok(false),
        Err(error) if error.kind() == ErrorKind::Invalid && error.to_string().contains(PROBE_REFUSAL) => Ok(true),
        Err(error) => Err(error).context("cannot try the admission policy with a dry run of a ClusterRole"),
    }
}

/// Removes the admission policies once the webhooks are in force, so that revocations are always enforced.
pub async fn remove_when_replaced(writer: &Client, marks: &NamespaceMarks, protocols: &[Protocol]) {
    while !protocols.is_empty() && !marks.are_guarded() {
        tokio::time::sleep(LOOK_EVERY).await;
    }
    for &protocol in protocols {
        while let Err(error) = remove(writer, protocol).await {
            tracing::warn!(policy = %key(protocol), %error, "cannot remove what an uninstall has left");
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

async fn remove(writer: &Client, protocol: Protocol) -> Result<(), Error> {
    writer.remove::<AdmissionPolicyBinding>(&key(protocol), |_| true).await?;
    writer.remove::<AdmissionPolicy>(&key(protocol), |_| true).await
}
