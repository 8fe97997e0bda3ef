//! The admission policy by which the API server keeps a protocol's revocations in force while hubgate is not installed.
//!
//! `uninstall` writes it. The leader of a later install removes it, as it would keep replacements out too.

use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec,
    Validation, Variable,
};
use serde_json::json;

use super::enforcement::Enforcement;
use crate::admission::hook::Hook;
use crate::client::access::Action;
use crate::client::{Client, Error};
use crate::hash::fingerprint;
use crate::join::record::revocation_check::RevocationCheck;
use crate::kinds::admission::{AdmissionPolicy, AdmissionPolicyBinding};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{ClusterRole, PolicyRule, rule_on};
use crate::kinds::{Head, Key, Kind, Meta};

/// The most list items in one CEL variable, as an expression may have only 100,000 characters.
const ITEMS_IN_A_VARIABLE: usize = 100;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// How often an API server loads changed admission policies. It stops calling a deleted webhook at once.
const POLICIES_LOAD_EVERY: Duration = Duration::from_secs(1);
const PROBE_REFUSAL: &str = "this name is kept for checking that the policy is in force";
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

/// Tells the operator how to remove the admission policy.
pub fn sentence_on_policy(protocol: Protocol) -> String {
    format!(
        "An admission policy keeps former agents out until hubgate is back, or until you run `kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {}`.",
        key(protocol)
    )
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
        let protocol = self.protocol;
        let name = key(protocol).name;
        let probe = self.add_probe();
        let may_probe = hub.may(&Action::on::<ClusterRole>("create", Key::default())).await?;
        ensure!(may_probe, "you need the right to create ClusterRoles, as {name} is tried with a dry run of one");
        self.write(hub).await?;
        if !hub.is_dry_run() {
            until_in_force(hub, &name, &probe).await?;
        }
        Ok(sentence_on_policy(protocol))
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

/// Waits until `policy` has refused its probe twice in a row. A hub may have several API servers, and the others have
/// loaded it by the second time.
async fn until_in_force(hub: &Client, policy: &str, probe: &ClusterRole) -> anyhow::Result<()> {
    let started = Instant::now();
    let mut was_refused = false;
    loop {
        let answer = hub.dry_run(true).create(probe).await.err();
        let is_refused = answer.as_ref().is_some_and(|error| error.to_string().contains(PROBE_REFUSAL));
        if is_refused && was_refused {
            return Ok(());
        }
        if !is_refused && started.elapsed() >= IN_FORCE_WITHIN {
            // Before the policy is loaded, someone else's webhook may answer. So only the last answer is a failure.
            return Err(match answer {
                Some(error) => anyhow!(error).context(format!("cannot try {policy} with a dry run of a ClusterRole")),
                None => anyhow!(
                    "the API server does not enforce {policy} after {IN_FORCE_WITHIN:?}; see that its admission plugin ValidatingAdmissionPolicy is on, and run this again"
                ),
            });
        }
        was_refused = is_refused;
        tokio::time::sleep(POLICIES_LOAD_EVERY).await;
    }
}

/// Removes the admission policy that the leader finds, once the protocol's `hooks` are in force in its place.
pub async fn remove_when_replaced(writer: &Client, enforcement: &Enforcement, protocol: Protocol, hooks: Vec<Hook>) {
    while let Err(error) = remove(writer, enforcement, &key(protocol), &hooks).await {
        tracing::warn!(policy = %key(protocol), %error, "cannot remove what an uninstall has left");
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

async fn remove(writer: &Client, enforcement: &Enforcement, key: &Key, hooks: &[Hook]) -> anyhow::Result<()> {
    let version = async || {
        let stored = writer.get::<Head<AdmissionPolicy>>(key).await?;
        anyhow::Ok(stored.map(|stored| (stored.metadata.uid, stored.metadata.generation)))
    };
    let Some(found) = version().await? else { return Ok(()) };
    let started = Instant::now();
    while let Some(hook) = hooks.iter().find(|hook| !enforcement.is_in_force(hook)) {
        let resource = hook.resource.plural;
        ensure!(started.elapsed() < RETRY_AFTER, "the webhook on {resource} is not in force; run `hubgate doctor`");
        tokio::time::sleep(LOOK_EVERY).await;
    }
    // A newer version is that of an uninstall which is under way.
    if version().await? == Some(found) {
        writer.remove::<AdmissionPolicyBinding>(key, |_| true).await?;
        writer.remove::<AdmissionPolicy>(key, |_| true).await?;
    }
    Ok(())
}
