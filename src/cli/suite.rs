//! The policies and cases that `hubgate policy` reads from files, and the mistakes in them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::documents::Document;
use crate::integrations;
use crate::join::invitation::Invitation;
use crate::join::policy::{Fault, Policy, PolicySpec, lint};
use crate::join::protocol::join_review::{self, JoinReview, ReviewStatus};
use crate::join::review::trial::CheckedTrial;
use crate::kinds::{Kind, Meta, syntax};
use crate::runtime::clock;
use crate::text::quoted;

const METADATA_FIELDS: [&str; 11] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "finalizers",
    "ownerReferences",
];

/// A policy as people write it. A status, such as `kubectl get -o yaml` leaves, is of no interest.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPolicy {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(rename = "kind")]
    _kind: String,
    metadata: Meta,
    spec: PolicySpec,
    #[serde(rename = "status")]
    _status: Option<serde::de::IgnoredAny>,
}

/// A JoinReview whose status holds what is expected.
pub struct Case<'a> {
    pub document: &'a Document,
    pub name: String,
    pub trial: CheckedTrial,
    pub expected: ReviewStatus,
}

#[derive(Default)]
pub struct Suite<'a> {
    pub policies: Vec<Arc<Policy>>,
    pub cases: Vec<Case<'a>>,
    /// Each mistake, like each warning, starts with its file and line.
    pub mistakes: Vec<String>,
    pub warnings: Vec<String>,
    /// The file and line of each policy, by its name.
    defined_at: HashMap<String, String>,
}

impl<'a> Suite<'a> {
    pub fn read(documents: &'a [Document]) -> Self {
        let mut suite = Self::default();
        for document in documents {
            if let Err(mistake) = suite.add(document) {
                suite.mistakes.push(mistake);
            }
        }
        for policy in &suite.policies {
            let Some(location) = suite.defined_at.get(policy.name()) else { continue };
            let warnings = lint::warnings(policy, &suite.policies, clock::now());
            suite.warnings.extend(warnings.into_iter().map(|warning| format!("{location}: {warning}")));
        }
        suite
    }

    /// Adds a policy or a case. Fails on a mistake that keeps the rest of the document from being checked.
    fn add(&mut self, document: &'a Document) -> Result<(), String> {
        let api_version = document.text("apiVersion");
        let kind = document.text("kind");
        if kind == Policy::RESOURCE.kind {
            return self.add_policy(document);
        }
        if kind == join_review::KIND {
            return self.add_case(document);
        }
        let is_misspelt = api_version.contains("hubgate") && !is_another_kind_of_ours(kind);
        if kind.is_empty() || api_version.is_empty() || is_misspelt {
            return Err(document.mistake("kind", format!("{} is not JoinPolicy or JoinReview", quoted(kind))));
        }
        self.warnings.push(format!("{}: skipping a {kind}", document.location("kind")));
        Ok(())
    }

    fn add_policy(&mut self, document: &Document) -> Result<(), String> {
        check_api_version(document, Policy::RESOURCE.api_version)?;
        let WrittenPolicy { metadata, spec, .. } = document.parse()?;
        self.add_faults(document, spec.faults());
        self.mistakes.extend(hidden_mistakes(document));
        let name = &metadata.name;
        if !syntax::is_dns_subdomain(name) {
            self.mistakes.push(document.mistake("metadata.name", format!("{} is not a valid name", quoted(name))));
        } else if let Some(first) = self.defined_at.insert(name.clone(), document.location("metadata.name")) {
            self.mistakes.push(document.mistake("metadata.name", format!("{name} is already defined at {first}")));
        }
        self.policies.push(Policy { metadata, spec, ..Default::default() }.into());
        Ok(())
    }

    fn add_case(&mut self, document: &'a Document) -> Result<(), String> {
        check_api_version(document, join_review::API_VERSION)?;
        let JoinReview { metadata, spec, status: expected, .. } = document.parse()?;
        let expects_a_verdict = expected.verdict.is_some();
        let name = if metadata.name.is_empty() { document.location("spec") } else { metadata.name };
        match CheckedTrial::new(spec, &integrations::protocols()) {
            Ok(trial) => self.cases.push(Case { document, name, trial, expected }),
            Err(faults) => self.add_faults(document, faults),
        }
        if !expects_a_verdict {
            self.mistakes.push(document.mistake("status.verdict", "a case must say which verdict it expects"));
        }
        Ok(())
    }

    fn add_faults(&mut self, document: &Document, faults: Vec<Fault>) {
        for Fault { field, problem } in faults {
            self.mistakes.push(document.mistake(&format!("spec.{field}"), problem));
        }
    }
}

fn is_another_kind_of_ours(kind: &str) -> bool {
    let mut crds = integrations::ALL.iter().flat_map(|integration| integration.crds);
    kind == Invitation::RESOURCE.kind || crds.any(|crd| crd.resource.kind == kind)
}

fn check_api_version(document: &Document, wanted: &str) -> Result<(), String> {
    if document.text("apiVersion") != wanted {
        return Err(document.mistake("apiVersion", format!("a {} has {wanted}", document.text("kind"))));
    }
    Ok(())
}

/// The mistakes that parsing lets through: what a hub would refuse, or match otherwise than the author meant.
fn hidden_mistakes(policy: &Document) -> Vec<String> {
    let entries = |pointer| policy.at(pointer).and_then(Value::as_object).into_iter().flatten();
    let mut mistakes = Vec::new();
    for (key, _) in entries("/metadata") {
        if !METADATA_FIELDS.contains(&key.as_str()) {
            mistakes.push(policy.mistake(&format!("metadata.{key}"), "unknown field"));
        }
    }
    for (key, value) in entries("/spec/match") {
        if value.is_null() {
            mistakes.push(policy.mistake(&format!("spec.match.{key}"), "it has no value; fill it or remove it"));
        }
    }
    if policy.at("/spec/expires").and_then(Value::as_str).is_some_and(|time| !is_rfc_3339(time)) {
        mistakes.push(policy.mistake("spec.expires", "write it like 2027-03-01 or 2027-03-01T14:00:00Z"));
    }
    mistakes
}

/// Whether `time` has a form that a hub takes. Our own parser takes more.
fn is_rfc_3339(time: &str) -> bool {
    let [_, _, _, _, b'-', _, _, b'-', _, _, after_date @ ..] = time.as_bytes() else { return false };
    matches!(after_date, [] | [b'T', _, _, b':', _, _, b':', ..]) && !time.ends_with(']')
}
