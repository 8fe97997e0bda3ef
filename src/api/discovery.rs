//! Both forms of API discovery.

use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderMap, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroup, APIGroupList, APIResource, APIResourceList, GroupVersionForDiscovery,
};
use serde_json::json;

use super::media_types::accepts;
use super::names::{API_VERSION, GROUP, VERSION};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Get,
    List,
    Create,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Create => "create",
        }
    }
}

pub struct Resource {
    pub kind: &'static str,
    pub plural: &'static str,
    pub verbs: &'static [Verb],
}

pub const RESOURCES: [Resource; 3] = [
    Resource { kind: "Credential", plural: "credentials", verbs: &[Verb::Get, Verb::List] },
    Resource { kind: "JoinRequest", plural: "joinrequests", verbs: &[Verb::Get, Verb::List] },
    Resource { kind: "JoinReview", plural: "joinreviews", verbs: &[Verb::Create] },
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/apis", get(async |headers: HeaderMap| groups(&headers)))
        .route(&format!("/apis/{GROUP}"), get(async || Json(group())))
        .route(&format!("/apis/{API_VERSION}"), get(async || Json(resources())))
}

fn group() -> APIGroup {
    let version = GroupVersionForDiscovery { group_version: API_VERSION.into(), version: VERSION.into() };
    APIGroup {
        name: GROUP.into(),
        preferred_version: Some(version.clone()),
        versions: vec![version],
        ..Default::default()
    }
}

fn resources() -> APIResourceList {
    let describe = |resource: Resource| APIResource {
        name: resource.plural.into(),
        singular_name: resource.kind.to_lowercase(),
        kind: resource.kind.into(),
        verbs: resource.verbs.iter().map(|verb| verb.name().into()).collect(),
        ..Default::default()
    };
    APIResourceList { group_version: API_VERSION.into(), resources: RESOURCES.map(describe).into() }
}

fn groups(headers: &HeaderMap) -> Response {
    const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    if !accepts(headers, &AGGREGATED.split(';').collect::<Vec<_>>()) {
        return Json(APIGroupList { groups: vec![group()] }).into_response();
    }
    let resources = RESOURCES.map(|Resource { kind, plural, verbs }| {
        let verbs: Vec<_> = verbs.iter().map(|verb| verb.name()).collect();
        json!({
            "resource": plural,
            "singularResource": kind.to_lowercase(),
            "responseKind": { "group": GROUP, "version": VERSION, "kind": kind },
            "scope": "Cluster",
            "verbs": verbs,
        })
    });
    let list = json!({
        "apiVersion": "apidiscovery.k8s.io/v2",
        "kind": "APIGroupDiscoveryList",
        "metadata": {},
        "items": [{ "metadata": { "name": GROUP }, "versions": [{ "version": VERSION, "resources": resources, "freshness": "Current" }] }],
    });
    ([(header::CONTENT_TYPE, AGGREGATED)], Json(list)).into_response()
}
