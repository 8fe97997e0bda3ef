//! A fake of Rancher's HTTP API over real TLS, with the quirks of the version that it is told to be.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use http::{HeaderMap, Method, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::{Mutex, MutexGuard};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{RUNTIME, Value, json};

pub const HOST: &str = "rancher.example.com";
/// Would break a body that is built by joining strings.
pub const PASSWORD: &str = r#"planted"pass\word"#;
/// The one user with full access, who sees everyone's ext tokens.
pub const ADMIN: &str = "u-admin";
const KEY: &str = "planted-key";

#[derive(Clone, Debug, Default)]
pub struct Token {
    pub user: String,
    pub cluster: Option<String>,
    pub description: String,
    pub ttl: u64,
    pub is_login: bool,
    pub is_ext: bool,
    /// Rancher goes on listing such a token, and one that is disabled.
    pub is_expired: bool,
    pub is_disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Status(u16),
    Nonsense,
    /// A mint is carried out, and then answered with 500.
    LostMint,
    AgentDisconnected,
    /// The proxy answers 403 to every token.
    AccessDenied,
    /// Listing tokens fails, and everything else works.
    NoTokenList,
}

#[derive(Default)]
pub struct World {
    /// The 7 of 2.7. From 9 on the proxy answers 403 to a dead token, from 14 on the old login is switched off, from
    /// 15 on `/api` of cluster `local` is redirected, and from 16 on v3 tokens are gone.
    pub minor: u32,
    serial: u32,
    pub tokens: BTreeMap<String, Token>,
    pub bindings: Vec<Value>,
    /// By ID: `state` and `agentImage`.
    pub clusters: HashMap<String, (&'static str, &'static str)>,
    pub max_ttl: Option<u64>,
    pub fault: Option<Fault>,
    pub mints: usize,
    pub redirects: usize,
    pub last_host: String,
    /// Where the proxy leads, with that cluster's administrator.
    pub member: Option<kube::Client>,
}

pub struct Rancher {
    pub port: u16,
    pub authority: String,
    world: Arc<Mutex<World>>,
}

impl Rancher {
    pub fn start(minor: u32) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "private CA");
        let (authority, key) = (
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap(),
            KeyPair::generate().unwrap(),
        );
        let certificate =
            CertificateParams::new([HOST.into(), "127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap();
        let tls = tls
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
        let (tls, world) = (
            tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap())),
            Arc::new(Mutex::new(World { minor, ..Default::default() })),
        );
        let (router, listener) = (
            Router::new()
                .route("/k8s/clusters/{cluster}/api/v1/{*rest}", any(proxy))
                .fallback(answer)
                .with_state(world.clone()),
            RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap(),
        );
        let port = listener.local_addr().unwrap().port();
        RUNTIME.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, service) = (tls.clone(), TowerToHyperService::new(router.clone()));
                tokio::spawn(async move {
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service)
                        .await
                        .ok()
                });
            }
        });
        Self { port, authority: authority.pem(), world }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    pub fn api_key(&self, user: &str, is_ext: bool) -> String {
        self.world().issue(Token { user: user.into(), is_ext, ..Default::default() }).1
    }

    /// The token that a bearer value stands for, if it is alive.
    pub fn token(&self, bearer: &str) -> Option<Token> {
        self.world().bearer(bearer).map(|(_, token)| token)
    }

    pub fn tokens_for(&self, cluster: &str) -> usize {
        self.world().tokens.values().filter(|token| token.cluster.as_deref() == Some(cluster)).count()
    }
}

fn reply(code: u16, body: Value) -> Response {
    (StatusCode::from_u16(code).unwrap(), Json(body)).into_response()
}

fn error(code: u16, name: &str) -> Response {
    reply(code, json!({ "type": "error", "baseType": "error", "status": code, "code": name }))
}

fn no_access() -> Response {
    reply(403, json!({ "Code": { "Code": "Forbidden", "Status": 403 }, "Message": "no access" }))
}

/// Leads to the member, for a token of this cluster whose user is bound there.
async fn proxy(
    State(world): State<Arc<Mutex<World>>>,
    Path((cluster, _)): Path<(String, String)>,
    mut head: http::request::Parts,
    body: Bytes,
) -> Response {
    let member = {
        let world = world.lock();
        let bearer = head.headers.remove("authorization").unwrap();
        let caller = world.bearer(bearer.to_str().unwrap().trim_start_matches("Bearer "));
        let is_bound = |(_, caller): &(String, Token)| {
            world.bindings.iter().any(|binding| binding["userId"] == caller.user && binding["clusterId"] == cluster)
        };
        caller.filter(is_bound).and(world.member.clone())
    };
    let Some(member) = member else { return no_access() };
    head.headers.remove("host");
    head.uri = head.uri.to_string().replace(&format!("/k8s/clusters/{cluster}"), "").parse().unwrap();
    match member.send(http::Request::from_parts(head, body.into())).await {
        Ok(response) => response.map(Body::new),
        Err(_) => error(502, "BadGateway"),
    }
}

async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
    body: String,
) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let (mut world, body) = (world.lock(), serde_json::from_str::<Value>(&body).unwrap_or_default());
    world.last_host = header("host").into();
    match world.fault {
        Some(Fault::Status(code)) => {
            return reply(code, json!({ "type": "error", "message": format!("{} {body}", header("authorization")) }));
        }
        Some(Fault::Nonsense) => return "<html>It works!</html>".into_response(),
        _ => {}
    }
    let path: Vec<_> = uri.path().split('/').skip(1).collect();
    match path[..] {
        ["v1-public", "login"] if world.minor >= 13 && body["type"] == "localProvider" => return world.log_in(&body),
        ["v3-public", "localProviders", "local"] if world.minor < 14 && uri.query() == Some("action=login") => {
            return world.log_in(&body);
        }
        ["v1-public" | "v3-public", ..] => return error(404, "NotFound"),
        ["k8s", "clusters", "local", "api"] if world.minor >= 15 => {
            world.redirects += 1;
            return (StatusCode::MOVED_PERMANENTLY, [("location", "/api/")]).into_response();
        }
        _ => {}
    }
    let in_scope =
        |token: &Token| token.cluster.as_deref().is_none_or(|id| path.get(2) == Some(&id) && path[1] == "clusters");
    match world.bearer(header("authorization").trim_start_matches("Bearer ")).filter(|(_, token)| in_scope(token)) {
        Some((id, caller)) => world.serve(method.as_str(), &path, &query, &body, &id, &caller),
        None if world.minor >= 9 && path[0] == "k8s" && path.get(2) != Some(&"local") => no_access(),
        None => reply(401, json!({ "type": "error", "status": "401", "message": "must authenticate" })),
    }
}

impl World {
    fn issue(&mut self, token: Token) -> (String, String) {
        self.serial += 1;
        let id = format!("token-{:05}", self.serial);
        let bearer = format!("{}{id}:{KEY}", if token.is_ext { "ext/" } else { "" });
        self.tokens.insert(id.clone(), token);
        (id, bearer)
    }

    fn bearer(&self, bearer: &str) -> Option<(String, Token)> {
        let id = bearer.trim_start_matches("ext/").strip_suffix(KEY)?.strip_suffix(':')?;
        let token = self.tokens.get(id).filter(|token| !token.is_expired && !token.is_disabled)?;
        Some((id.into(), token.clone()))
    }

    fn log_in(&mut self, body: &Value) -> Response {
        if body["password"] != PASSWORD {
            return error(401, "Unauthorized");
        }
        let (user, description) = (
            format!("u-{}", body["username"].as_str().unwrap().to_lowercase()),
            body["description"].as_str().unwrap_or_default().into(),
        );
        let (id, token) =
            self.issue(Token { user, description, is_login: true, is_ext: self.minor >= 16, ..Default::default() });
        reply(201, json!({ "id": id, "token": token, "type": "token" }))
    }

    fn shown(id: &str, token: &Token) -> Value {
        let Token { user, cluster, description, ttl, is_expired, is_disabled, .. } = token;
        if token.is_ext {
            let spec = json!({ "userID": user, "clusterName": cluster.as_deref().unwrap_or_default(), "description": description, "ttl": ttl, "enabled": !is_disabled });
            return json!({ "metadata": { "name": id }, "spec": spec, "status": { "expired": is_expired } });
        }
        json!({ "id": id, "name": id, "userId": user, "clusterId": cluster, "description": description, "ttl": ttl, "expiresAt": "", "expired": is_expired, "enabled": !is_disabled })
    }

    fn mint(&mut self, caller: &Token, spec: &Value, cluster_field: &str, is_ext: bool) -> Response {
        let (cluster, ttl) = (
            spec[cluster_field].as_str().map(String::from),
            spec["ttl"].as_u64().unwrap().min(self.max_ttl.unwrap_or(u64::MAX)),
        );
        let token = Token {
            user: caller.user.clone(),
            cluster,
            description: spec["description"].as_str().unwrap().into(),
            ttl,
            is_ext,
            ..Default::default()
        };
        let (id, bearer) = self.issue(token.clone());
        self.mints += 1;
        let secret = if is_ext { json!({ "status": { "bearerToken": bearer } }) } else { json!({ "token": bearer }) };
        if self.fault == Some(Fault::LostMint) {
            error(500, "ServerError")
        } else {
            reply(201, super::with(Self::shown(&id, &token), secret))
        }
    }

    fn serve(
        &mut self,
        method: &str,
        path: &[&str],
        query: &HashMap<String, String>,
        body: &Value,
        id: &str,
        caller: &Token,
    ) -> Response {
        let is_visible = |token: &Token, is_ext| {
            token.is_ext == is_ext && (token.user == caller.user || (is_ext && caller.user == ADMIN))
        };
        let visible = |is_ext| {
            self.tokens
                .iter()
                .filter(|(_, token)| is_visible(token, is_ext))
                .map(|(id, token)| Self::shown(id, token))
                .collect::<Vec<_>>()
        };
        match (method, path) {
            (_, ["v3", "tokens", ..]) if self.minor >= 16 => error(404, "NotFound"),
            (_, ["v3", "tokens", ..]) if caller.is_ext && self.minor < 15 => error(500, "ServerError"),
            (_, ["apis", ..] | ["v1", "logout"]) if self.minor < 13 => error(404, "NotFound"),
            ("POST", ["v1", "logout"]) => reply(200, self.tokens.remove(id).is_some().into()),
            ("POST", ["v3", "tokens"]) if query.contains_key("action") => {
                reply(200, self.tokens.remove(id).is_some().into())
            }
            ("POST", ["v3", "tokens"]) => self.mint(caller, body, "clusterId", false),
            ("POST", ["apis", "ext.cattle.io", "v1", "tokens"]) => {
                self.mint(caller, &body["spec"], "clusterName", true)
            }
            ("GET", [.., "tokens"]) if self.fault == Some(Fault::NoTokenList) => error(503, "ServerError"),
            ("GET", ["k8s", ..]) if self.fault == Some(Fault::AccessDenied) => no_access(),
            ("GET", [api, .., "tokens", name]) => {
                match self.tokens.get(*name).filter(|token| is_visible(token, *api == "apis")) {
                    Some(token) => reply(200, Self::shown(name, token)),
                    None => error(404, "NotFound"),
                }
            }
            ("GET", ["v3", "tokens"]) => reply(200, json!({ "type": "collection", "data": visible(false) })),
            ("GET", ["apis", "ext.cattle.io", "v1", "tokens"]) => reply(200, json!({ "items": visible(true) })),
            ("DELETE", [.., "tokens", name]) if *name == id && caller.is_login => error(400, "ServerError"),
            ("DELETE", [api, .., "tokens", name])
                if self.tokens.get(*name).is_some_and(|token| is_visible(token, *api == "apis")) =>
            {
                self.tokens.remove(*name);
                StatusCode::NO_CONTENT.into_response()
            }
            ("GET", ["v3", "clusters", cluster]) => {
                self.clusters.get(*cluster).map_or(error(404, "NotFound"), |(state, image)| {
                    reply(200, json!({ "state": state, "agentImage": image }))
                })
            }
            (_, ["v3", "clusterroletemplatebindings", rest @ ..]) => self.serve_bindings(method, rest, query, body),
            ("GET", ["k8s", ..]) if self.fault == Some(Fault::AgentDisconnected) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "cluster agent disconnected").into_response()
            }
            ("GET", ["k8s", "clusters", cluster, "api"] | ["k8s", "clusters", cluster, "api", ""]) => match self
                .bindings
                .iter()
                .any(|binding| binding["userId"] == caller.user && binding["clusterId"] == *cluster)
            {
                true => reply(200, json!({ "kind": "APIVersions", "versions": ["v1"] })),
                false => no_access(),
            },
            _ => error(404, "NotFound"),
        }
    }

    /// Pages hold two bindings, and link to the next through a host that does not exist.
    fn serve_bindings(
        &mut self,
        method: &str,
        rest: &[&str],
        query: &HashMap<String, String>,
        body: &Value,
    ) -> Response {
        match (method, rest) {
            ("GET", []) => {
                let (user, cluster) = (&query["userId"], &query["clusterId"]);
                let all: Vec<_> = self
                    .bindings
                    .iter()
                    .filter(|binding| binding["userId"] == *user && binding["clusterId"] == *cluster)
                    .collect();
                let start = all
                    .iter()
                    .position(|binding| binding["id"].as_str() == query.get("marker").map(String::as_str))
                    .unwrap_or(0);
                let next = all.get(start + 2).map(|next| format!("https://rancher.invalid/v3/clusterroletemplatebindings?userId={user}&clusterId={cluster}&marker={}", super::text(&next["id"])));
                reply(
                    200,
                    json!({ "data": all[start..].iter().take(2).collect::<Vec<_>>(), "pagination": { "partial": true, "next": next } }),
                )
            }
            ("POST", []) if body["roleTemplateId"] == "unknown" => error(500, "ServerError"),
            ("POST", []) => {
                self.serial += 1;
                self.bindings.push(super::with(
                    body.clone(),
                    json!({ "id": format!("{}:crtb-{}", super::text(&body["clusterId"]), self.serial) }),
                ));
                reply(201, self.bindings.last().unwrap().clone())
            }
            ("GET", [id]) => match self.bindings.iter().find(|binding| binding["id"] == *id) {
                Some(binding) => reply(200, binding.clone()),
                None => error(404, "NotFound"),
            },
            ("DELETE", [id]) => reply(200, self.bindings.extract_if(.., |binding| binding["id"] == *id).collect()),
            _ => error(404, "NotFound"),
        }
    }
}
