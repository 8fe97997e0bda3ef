//! `get` and `list` of the resources that are computed from the caches.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, StatusCode, Uri};
use kube::core::ListMeta;

use super::media_types::accepts;
use super::names::GROUP;
use super::params::Params;
use super::rows::{List, Row};
use super::selector::Selector;
use super::state::Api;
use super::table;
use crate::admission::failure::Failure;
use crate::client::access::User;
use crate::credentials::listing::Credential;
use crate::join::view::request::JoinRequest;
use crate::runtime::clock;
use crate::runtime::page::{Named, Page};
use crate::text::quoted;

pub trait Served: Row + Named {
    fn list(api: &Api, page: &mut Page<Self>);
}

impl Served for JoinRequest {
    fn list(api: &Api, page: &mut Page<Self>) {
        api.joins.list_requests(page);
    }
}

impl Served for Credential {
    fn list(api: &Api, page: &mut Page<Self>) {
        (api.credentials)(page);
    }
}

/// Runs `work` off the threads that answer webhooks, as it may build and serialise thousands of rows.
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

pub async fn list<R: Served>(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<User>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Failure> {
    api.authorize(&user, "list", R::PLURAL, "").await?;
    let params = Params::of(&uri)?;
    if params.asks_to_watch() {
        let message = "this resource cannot be watched; use `hubgate requests --watch`";
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, message));
    }
    let size = params.page_size()?;
    let selector = Selector::<R>::parse(params.text("labelSelector"), params.text("fieldSelector"))
        .map_err(|problem| Failure::new(StatusCode::BAD_REQUEST, problem))?;
    // The token is the name of the page's first row, so that any replica can serve it.
    let from = URL_SAFE_NO_PAD.decode(params.text("continue")).ok().and_then(|name| String::from_utf8(name).ok());
    let from = from.ok_or_else(|| Failure::new(StatusCode::BAD_REQUEST, "continue: this is no token of ours"))?;
    in_background(move || {
        let mut page = Page::new(&from, size, move |row| selector.matches(row));
        R::list(&api, &mut page);
        let (rows, next) = page.finish();
        let metadata = ListMeta { continue_: next.map(|name| URL_SAFE_NO_PAD.encode(name)), ..Default::default() };
        if wants_table(&headers) {
            return as_table(&rows, metadata, &params);
        }
        let items: Vec<_> = rows.iter().map(R::typed).collect();
        Ok(Json(List::of::<R>(&items, metadata)).into_response())
    })
    .await
}

pub async fn get_one<R: Served>(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<User>,
    Path(name): Path<String>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response, Failure> {
    api.authorize(&user, "get", R::PLURAL, &name).await?;
    let params = Params::of(&uri)?;
    in_background(move || {
        let mut page = Page::new(&name, 1, |_| true);
        R::list(&api, &mut page);
        let Some(row) = page.finish().0.into_iter().find(|row| row.meta().name == name) else {
            let message = format!("{}.{GROUP} {} not found", R::PLURAL, quoted(&name));
            return Err(Failure::new(StatusCode::NOT_FOUND, message));
        };
        if wants_table(&headers) {
            return as_table(&[row], ListMeta::default(), &params);
        }
        Ok(Json(row.typed()).into_response())
    })
    .await
}

fn wants_table(headers: &HeaderMap) -> bool {
    accepts(headers, &["as=Table", "g=meta.k8s.io", "v=v1"])
}

fn as_table<R: Row>(rows: &[R], metadata: ListMeta, params: &Params) -> Result<Response, Failure> {
    Ok(Json(table::of(rows, metadata, params.include_object()?, clock::now())).into_response())
}
