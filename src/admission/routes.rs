//! Routes reviews to their webhooks. `--observe` is enforced here, in one place, for all of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use http::StatusCode;

use super::body::{Body, rejected};
use super::failure::Failure;
use super::hook::Phase;
use super::review::{self, Admit, AdmitError, Admitted, Response, Review};
use crate::kinds::Kind;
use crate::names::GRANT;
use crate::runtime::metrics;
use crate::text::quoted;

/// Under the API server's ten seconds, so that the caller hears our reason and not its timeout.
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
        Err(problem) => {
            let failure = rejected(
                "malformed",
                StatusCode::BAD_REQUEST,
                format!("not an AdmissionReview of a {}: {problem}", K::RESOURCE.kind),
            );
            return match review::uid_of(body) {
                Some(uid) if observe => Ok(Response::allow(&uid, &Default::default(), Admitted::default())),
                Some(uid) => Ok(Response::refuse(&uid, &failure)),
                None => Err(failure),
            };
        }
    };
    let judging =
        async { if phase == Phase::Mutate { webhook.mutate(&review).await } else { webhook.validate(&review).await } };
    let result = tokio::time::timeout(ANSWER_WITHIN, judging)
        .await
        .unwrap_or_else(|_| Err(anyhow::anyhow!("no answer in {ANSWER_WITHIN:?}").into()));
    let result = result.map_err(|error| match error {
        AdmitError::Refused(refusal) => Failure::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("{refusal} (caller {})", quoted(&review.user_info.username)),
        ),
        AdmitError::CouldNotTell(error) => {
            tracing::warn!(
                kind = K::RESOURCE.kind,
                admissionUID = review.uid,
                error = format!("{error:#}"),
                "cannot judge a review"
            );
            Failure::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                format!("hubgate could not decide, so try again: {error:#}"),
            )
        }
    });
    Ok(match result {
        _ if observe => {
            Response::allow(&review.uid, review.object.meta(), only_the_stamp(&review, result.unwrap_or_default()))
        }
        Ok(admitted) => Response::allow(&review.uid, review.object.meta(), admitted),
        Err(failure) => Response::refuse(&review.uid, &failure),
    })
}

fn only_the_stamp<K: Kind>(review: &Review<K>, admitted: Admitted) -> Admitted {
    let stamp = admitted.metadata.as_ref().and_then(|wanted| wanted.annotation(GRANT));
    Admitted { metadata: stamp.map(|stamp| review.object.meta().clone().annotated(GRANT, stamp)), ..admitted }
}
