//! `hubgate policy test`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use serde::Serialize;

use super::documents::{self, Document};
use super::output::{Format, print_data};
use super::{note, say};
use crate::join::policy::{Fault, Policy, PolicySpec};
use crate::join::trial::{self, Finding, JoinReview};
use crate::kinds::{Kind, Meta, syntax};
use crate::text::quoted;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check policies against cases, with no hub; exits 1 on a mistake or a wrong verdict
    #[command(after_help = "A case is a JoinReview whose status holds what is expected:

  apiVersion: ops.hubgate.dev/v1alpha1
  kind: JoinReview
  metadata: {name: a-new-store}
  spec: {protocol: fleet, token: store-north, cluster: store-17}
  status: {verdict: Grant, policy: stores}

Example:
  hubgate policy test -f policies.yaml -f cases.yaml")]
    Test {
        /// A file or folder of policies, cases or both; - is standard input
        #[arg(short, long = "filename", required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
    },
}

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

#[derive(Default)]
pub struct Suite<'a> {
    pub policies: Vec<Arc<Policy>>,
    defined_at: HashMap<String, String>,
    pub cases: Vec<(&'a Document, JoinReview)>,
}

impl<'a> Suite<'a> {
    /// Returns the document's mistakes.
    pub fn add(&mut self, document: &'a Document) -> Result<Vec<String>, String> {
        let in_spec = |faults: Vec<Fault>| -> Vec<_> {
            faults.iter().map(|fault| document.mistake(&format!("spec.{}", fault.field), &fault.problem)).collect()
        };
        let (api_version, kind) = (document.text("apiVersion"), document.text("kind"));
        let demand_version = |wanted| {
            if api_version == wanted {
                Ok(())
            } else {
                Err(document.mistake("apiVersion", format!("a {kind} has {wanted}")))
            }
        };
        if kind == Policy::RESOURCE.kind {
            demand_version(Policy::RESOURCE.api_version)?;
            let WrittenPolicy { metadata, spec, .. } = document.parse()?;
            let mut mistakes = in_spec(spec.faults());
            mistakes.extend(slips(document));
            if !syntax::is_dns_subdomain(&metadata.name) {
                mistakes
                    .push(document.mistake("metadata.name", format!("{} is not a valid name", quoted(&metadata.name))));
            } else if let Some(first) = self.defined_at.insert(metadata.name.clone(), document.place("metadata.name")) {
                mistakes.push(
                    document.mistake("metadata.name", format!("{} is already defined at {first}", metadata.name)),
                );
            }
            let policy = Policy { metadata, spec, ..Default::default() };
            if let Some(why) = policy.why_it_matches_nobody() {
                note(format!("{}: {why}", document.place("spec.match")));
            }
            self.policies.push(policy.into());
            Ok(mistakes)
        } else if kind == trial::KIND {
            demand_version(trial::API_VERSION)?;
            let case: JoinReview = document.parse()?;
            let mut mistakes = in_spec(case.spec.faults());
            mistakes.extend(
                case.status
                    .verdict
                    .is_none()
                    .then(|| document.mistake("status.verdict", "a case must say which verdict it expects")),
            );
            self.cases.push((document, case));
            Ok(mistakes)
        } else if kind.is_empty()
            || api_version.is_empty()
            || (api_version.contains("hubgate") && kind != "ArgoCDExport")
        {
            Err(document.mistake("kind", format!("{} is not JoinPolicy or JoinReview", quoted(kind))))
        } else {
            note(format!("{}: skipping a {kind}", document.place("kind")));
            Ok(Vec::new())
        }
    }
}

/// What reads as a policy here, but would be refused by a hub or match otherwise than its author meant.
fn slips(policy: &Document) -> Vec<String> {
    const METADATA: &str = "name namespace labels annotations uid resourceVersion generation creationTimestamp managedFields finalizers ownerReferences";
    let entries = |pointer| policy.at(pointer).and_then(|value| value.as_object()).into_iter().flatten();
    let misplaced = entries("/metadata").filter(|(key, _)| !METADATA.split(' ').any(|known| known == *key));
    let misplaced = misplaced.map(|(key, _)| policy.mistake(&format!("metadata.{key}"), "unknown field"));
    let emptied = entries("/spec/match").filter(|(_, value)| value.is_null());
    let emptied =
        emptied.map(|(key, _)| policy.mistake(&format!("spec.match.{key}"), "it has no value; fill it or remove it"));
    let is_rfc_3339 = |time: &str| {
        matches!(time.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', ..])
            && !time.ends_with(']')
    };
    let expires = policy.at("/spec/expires").and_then(|value| value.as_str()).filter(|time| !is_rfc_3339(time));
    misplaced
        .chain(emptied)
        .chain(expires.map(|_| policy.mistake("spec.expires", "write it like 2027-03-01T00:00:00Z")))
        .collect()
}

#[derive(Serialize)]
struct Outcome {
    name: String,
    passed: bool,
    mistakes: Vec<String>,
    found: Finding,
}

fn judge(document: &Document, case: &JoinReview, policies: &[Arc<Policy>]) -> Outcome {
    fn differs<T: PartialEq + std::fmt::Debug>(expected: &Option<T>, found: &Option<T>) -> Option<String> {
        let expected = expected.as_ref().filter(|&expected| Some(expected) != found.as_ref())?;
        Some(format!(
            "expected {expected:?}, found {}",
            found.as_ref().map_or("none".into(), |found| format!("{found:?}"))
        ))
    }
    let (expected, found) = (&case.status, case.spec.offline(policies));
    let differences = [
        ("status.verdict", differs(&expected.verdict, &found.verdict)),
        ("status.reason", differs(&expected.reason, &found.reason)),
        ("status.policy", differs(&expected.policy, &found.policy)),
        ("status.cluster", differs(&expected.cluster, &found.cluster)),
        ("status.labels", differs(&expected.labels, &found.labels)),
    ];
    let mistakes: Vec<_> =
        differences.into_iter().filter_map(|(field, difference)| Some(document.mistake(field, difference?))).collect();
    let name =
        Some(case.metadata.name.clone()).filter(|name| !name.is_empty()).unwrap_or_else(|| document.place("spec"));
    Outcome { name, passed: mistakes.is_empty(), mistakes, found }
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Test { files, output } = self;
        let documents = files.iter().map(|file| documents::read(file)).collect::<Result<Vec<_>, _>>()?;
        let mut suite = Suite::default();
        let mistakes: Vec<_> = documents
            .iter()
            .flatten()
            .flat_map(|document| suite.add(document).unwrap_or_else(|mistake| vec![mistake]))
            .collect();
        mistakes.iter().for_each(note);
        ensure!(mistakes.is_empty(), "the files have mistakes, so no case was run");
        ensure!(!suite.cases.is_empty(), "the files hold no case; `hubgate policy test --help` shows one");
        let outcomes: Vec<_> =
            suite.cases.iter().map(|(document, case)| judge(document, case, &suite.policies)).collect();
        let failed = outcomes.iter().filter(|outcome| !outcome.passed).count();
        if !print_data(output, &outcomes)? {
            for Outcome { name, passed, mistakes, found } in &outcomes {
                let verdict =
                    found.reason.map(|reason| format!("{} ({})", reason.verdict(), reason.code())).unwrap_or_default();
                let policy = found
                    .policy
                    .as_ref()
                    .filter(|policy| !policy.is_empty())
                    .map(|policy| format!(" under {policy}"))
                    .unwrap_or_default();
                say(format!("{}  {name}: {verdict}{policy}", if *passed { "ok  " } else { "FAIL" }));
                mistakes
                    .iter()
                    .chain((!passed || output.is_some()).then_some(&found.message))
                    .for_each(|line| say(format!("      {line}")));
            }
            say(format!("{} of {} cases as expected", outcomes.len() - failed, outcomes.len()));
        }
        ensure!(failed == 0, "{failed} of {} cases got another answer than expected", outcomes.len());
        Ok(())
    }
}
