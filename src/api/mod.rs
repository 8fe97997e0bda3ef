//! The aggregated API, `ops.hubgate.dev/v1alpha1`. Every replica serves it from its caches; it changes nothing.

mod authentication;
mod authorization;
mod discovery;
mod openapi;
mod reviews;
pub mod rows;
pub mod selector;
pub mod table;

use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};

use crate::admission::failure::Failure;
use crate::client::Client;
use crate::client::access::User;
use crate::credentials::listing::Credential;
use crate::join::overview::Joins;
use crate::join::request::JoinRequest;
pub use crate::join::trial::API_VERSION;
use crate::runtime::cache::Caches;
use crate::runtime::clock;
use crate::text::quoted;
pub use authentication::PeerCertificates;
use rows::Row;
use selector::Selector;

pub const GROUP: &str = crate::names::API_GROUP;
pub const VERSION: &str = "v1alpha1";

pub type Credentials = Box<dyn Fn() -> Vec<Credential> + Send + Sync>;

pub struct Api {
    joins: Joins,
    credentials: Credentials,
    authenticator: authentication::Authenticator,
    authorizer: authorization::Authorizer,
}

impl Api {
    pub fn router(hub: &Client, caches: &mut Caches, joins: Joins, credentials: Credentials) -> Router {
        let (authenticator, authorizer) =
            (authentication::Authenticator::new(caches), authorization::Authorizer::new(hub));
        let api = Arc::new(Self { joins, credentials, authenticator, authorizer });
        let at = |path: &str| format!("/apis/{API_VERSION}/{path}");
        Router::new()
            .route(&at("joinrequests"), get(list::<JoinRequest>))
            .route(&at("joinrequests/{name}"), get(get_one::<JoinRequest>))
            .route(&at("credentials"), get(list::<Credential>))
            .route(&at("credentials/{name}"), get(get_one::<Credential>))
            .route(&at("joinreviews"), post(reviews::create))
            .merge(discovery::routes())
            .merge(openapi::routes())
            .route_layer(middleware::from_fn_with_state(api.clone(), authenticate))
            .with_state(api)
    }
}

async fn authenticate(State(api): State<Arc<Api>>, mut request: Request, next: Next) -> Result<Response, Failure> {
    let user = api.authenticator.identify(request.extensions().get(), request.headers())?;
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
}

trait Served: Row {
    fn all(api: &Api) -> Vec<Self>;
}

impl Served for JoinRequest {
    fn all(api: &Api) -> Vec<Self> {
        api.joins.requests()
    }
}

impl Served for Credential {
    fn all(api: &Api) -> Vec<Self> {
        (api.credentials)()
    }
}

/// `limit` is ignored, as the API conventions allow: a list from memory is quickest in one piece.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    label_selector: String,
    field_selector: String,
    include_object: table::Include,
    watch: String,
}

type MaybeParams = Result<Query<Params>, axum::extract::rejection::QueryRejection>;

fn checked(params: MaybeParams) -> Result<Params, Failure> {
    let Query(params) = params.map_err(|rejection| Failure::new(StatusCode::BAD_REQUEST, rejection.body_text()))?;
    if !["", "0", "false"].contains(&params.watch.as_str()) {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this resource cannot be watched; use `hubgate requests --watch`",
        ));
    }
    Ok(params)
}

/// Builds and serialises thousands of rows, so it keeps off the threads that answer webhooks.
async fn in_background(work: impl FnOnce() -> Result<Response, Failure> + Send + 'static) -> Result<Response, Failure> {
    static AT_ONCE: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);
    let permit = AT_ONCE.acquire().await;
    let work = move || {
        let _permit = permit;
        work()
    };
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}

async fn list<R: Served>(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<User>,
    headers: HeaderMap,
    params: MaybeParams,
) -> Result<Response, Failure> {
    api.authorizer.demand(&user, "list", R::PLURAL, "").await?;
    let params = checked(params)?;
    let selector = Selector::<R>::parse(&params.label_selector, &params.field_selector)
        .map_err(|problem| Failure::new(StatusCode::BAD_REQUEST, problem))?;
    in_background(move || {
        let mut rows = R::all(&api);
        rows.retain(|row| selector.matches(row));
        rows.sort_unstable_by(|a, b| a.meta().name.cmp(&b.meta().name));
        Ok(as_table(&rows, &headers, &params).unwrap_or_else(|| Json(List::of(&rows)).into_response()))
    })
    .await
}

async fn get_one<R: Served>(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<User>,
    Path(name): Path<String>,
    headers: HeaderMap,
    params: MaybeParams,
) -> Result<Response, Failure> {
    api.authorizer.demand(&user, "get", R::PLURAL, &name).await?;
    let params = checked(params)?;
    in_background(move || {
        let row = R::all(&api).into_iter().find(|row| row.meta().name == name);
        let rows = [row.ok_or_else(|| {
            Failure::new(StatusCode::NOT_FOUND, format!("{}.{GROUP} {} not found", R::PLURAL, quoted(&name)))
        })?];
        Ok(as_table(&rows, &headers, &params).unwrap_or_else(|| Json(Item::of(&rows[0])).into_response()))
    })
    .await
}

fn as_table<R: Row>(rows: &[R], headers: &HeaderMap, params: &Params) -> Option<Response> {
    accepts(headers, &["as=Table", "g=meta.k8s.io", "v=v1"])
        .then(|| Json(table::of(rows, params.include_object, clock::now())).into_response())
}

/// Whether one of the accepted media types has all of these parameters.
fn accepts(headers: &HeaderMap, parameters: &[&str]) -> bool {
    let mut media_types = headers
        .get_all(http::header::ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    media_types.any(|media_type| {
        parameters.iter().all(|wanted| media_type.split(';').any(|parameter| parameter.trim() == *wanted))
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item<'a, R> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    row: &'a R,
}

impl<'a, R: Row> Item<'a, R> {
    pub fn of(row: &'a R) -> Self {
        Self { api_version: API_VERSION, kind: R::KIND, row }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<'a, R> {
    api_version: &'static str,
    kind: String,
    metadata: kube::core::ListMeta,
    items: Vec<Item<'a, R>>,
}

impl<'a, R: Row> List<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self {
            api_version: API_VERSION,
            kind: format!("{}List", R::KIND),
            metadata: Default::default(),
            items: rows.iter().map(Item::of).collect(),
        }
    }
}
