//! Routes reviews to their webhooks. `--observe` is enforced here, in one place, for all of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use http::StatusCode;

use super::body::{Body, rejected};
use super::failure::Failure;
use super::hook::Phase;
use super::response::Response;
use super::review::{self, Admit, AdmitError, Admitted, Review};
use crate::kinds::Kind;
use crate::names::GRANT;
use crate::runtime::metrics;
use crate::text::quoted;

/// A webhook's deadline. It is under the API server's ten seconds, so that the caller hears our reason.
const ANSWER_WITHIN: Duration = Duration::from_secs(8);

pub struct Routes {
    router: Router,
    observe: bool,
}

impl Routes {
    pub fn new(observe: bool) -> Self {
        Self { router: Router::new(), observe }
    }

    pub fn serve<K: Kind>(&mut self, webhook: &Arc<impl Admit<K>>) {
        for phase in [Phase::Mutate, Phase::Validate] {
            let webhook = webhook.clone();
            let observe = self.observe;
            let seconds = metrics::ADMISSION_SECONDS.with_label_values(&[K::RESOURCE.plural, phase.name()]);
            let handler = async move |body: Body| {
                let _timer = seconds.start_timer();
                answer(&*webhook, phase, observe, &body.bytes).await
            };
            self.router = std::mem::take(&mut self.router).route(&phase.path(K::RESOURCE), post(handler));
        }
    }

    pub fn into_router(self) -> Router {
        self.router
    }
}

async fn answer<K: Kind>(
    webhook: &impl Admit<K>,
    phase: Phase,
    observe: bool,
    body: &[u8],
) -> Result<Response, Failure> {
    let review = match Review::<K>::parse(body) {
        Ok(review) => review,
        Err(problem) => return answer_malformed::<K>(body, &problem, observe),
    };
    let outcome = judge(webhook, phase, &review).await.map_err(|error| failure_of(error, &review));
    let sent = review.object.meta();
    if observe {
        let admitted = only_the_stamp(&review, outcome.unwrap_or_default());
        return Ok(Response::allow(&review.uid, sent, admitted));
    }
    match outcome {
        Ok(admitted) => Ok(Response::allow(&review.uid, sent, admitted)),
        Err(failure) => Ok(Response::refuse(&review.uid, &failure)),
    }
}

fn answer_malformed<K: Kind>(body: &[u8], problem: &str, observe: bool) -> Result<Response, Failure> {
    let message = format!("not an AdmissionReview of a {}: {problem}", K::RESOURCE.kind);
    let failure = rejected("malformed", StatusCode::BAD_REQUEST, message);
    match review::uid_of(body) {
        Some(uid) if observe => Ok(Response::allow(&uid, &Default::default(), Admitted::default())),
        Some(uid) => Ok(Response::refuse(&uid, &failure)),
        None => Err(failure),
    }
}

async fn judge<K: Kind>(webhook: &impl Admit<K>, phase: Phase, review: &Review<K>) -> Result<Admitted, AdmitError> {
    let judging = async {
        match phase {
            Phase::Mutate => webhook.mutate(review).await,
            Phase::Validate => webhook.validate(review).await,
        }
    };
    match tokio::time::timeout(ANSWER_WITHIN, judging).await {
        Ok(outcome) => outcome,
        Err(_) => Err(AdmitError::CouldNotTell(anyhow::anyhow!("no answer in {ANSWER_WITHIN:?}"))),
    }
}

/// What the caller is told. A webhook that could not tell is also logged.
fn failure_of<K: Kind>(error: AdmitError, review: &Review<K>) -> Failure {
    match error {
        AdmitError::Refused(refusal) => {
            let caller = quoted(&review.user_info.username);
            Failure::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{refusal} (caller {caller})"))
        }
        AdmitError::CouldNotTell(error) => {
            let error = format!("{error:#}");
            tracing::warn!(kind = K::RESOURCE.kind, admissionUID = review.uid, error, "cannot judge a review");
            Failure::new(StatusCode::INTERNAL_SERVER_ERROR, format!("hubgate could not decide, so try again: {error}"))
        }
    }
}

fn only_the_stamp<K: Kind>(review: &Review<K>, admitted: Admitted) -> Admitted {
    let stamp = admitted.metadata.as_ref().and_then(|wanted| wanted.annotation(GRANT));
    let metadata = stamp.map(|stamp| review.object.meta().clone().annotated(GRANT, stamp));
    Admitted { metadata, subjects: None, warnings: admitted.warnings }
}
