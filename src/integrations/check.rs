//! The checks of `hubgate doctor`.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::config::Config;
use crate::client::{self, Client, Scope};
use crate::credentials::status::ExportStatus;
use crate::kinds::{Kind, Meta};

pub enum Failure {
    Problem { problem: String, remedy: String },
    CannotTell(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::CannotTell(error.into())
    }
}

pub fn problem<T>(problem: impl Into<String>, remedy: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Problem { problem: problem.into(), remedy: remedy.into() })
}

/// A check that passes says what is in order, in a few words.
pub type Outcome = Result<String, Failure>;

pub struct Check<'a> {
    pub name: &'static str,
    pub outcome: LocalBoxFuture<'a, Outcome>,
}

impl<'a> Check<'a> {
    pub fn new(name: &'static str, outcome: impl Future<Output = Outcome> + 'a) -> Self {
        Self { name, outcome: outcome.boxed_local() }
    }
}

/// The dry run of a create that a webhook must refuse.
pub struct Probe<'a> {
    pub kind: &'static str,
    /// The metadata that the object would be stored with.
    pub answer: LocalBoxFuture<'a, Result<Meta, client::Error>>,
}

impl<'a> Probe<'a> {
    pub fn new<K: Kind>(hub: &'a Client, invalid: K) -> Self {
        let answer = async move { Ok(hub.dry_run(true).create(&invalid).await?.meta().clone()) };
        Self { kind: K::RESOURCE.kind, answer: answer.boxed_local() }
    }
}

/// Whether each export of one kind is ready, or only waits.
pub async fn exports_are_well<K: Kind>(hub: &Client, config: &Config, status_of: fn(&K) -> &ExportStatus) -> Outcome {
    if !config.enabled {
        return Ok("not enabled".into());
    }
    let exports = hub.list_if_served::<K>(&Scope::all()).await?.unwrap_or_default();
    let failing: Vec<_> =
        exports.iter().filter_map(|export| Some((export.name(), status_of(export).failure()?))).collect();
    let Some((name, failure)) = failing.first() else {
        let waiting: Vec<_> = exports.iter().filter(|export| status_of(export).pending > 0).map(Kind::name).collect();
        let but =
            if waiting.is_empty() { String::new() } else { format!(", but these are waiting: {}", waiting.join(", ")) };
        return Ok(format!("none of {} is failing{but}", exports.len()));
    };
    problem(
        format!("{} of {} need mending, such as {name}: {failure}", failing.len(), exports.len()),
        format!("`kubectl get {},credentials -o wide` says why for each", K::RESOURCE.plural),
    )
}
