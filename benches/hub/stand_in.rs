//! A server in front of a real hub, which adds imagined grants to its lists. All other calls, watches too, go through.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use axum::body::Body;
use axum::extract::Query;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::api::Api;
use crate::fleet::{API, Names, RBAC, registration};
use crate::hub::Hub;

pub const RECORDS_API: &str = "/apis/hubgate.dev/v1alpha1";
const CONTINUE_AT: &str = "stand-in-";

/// An object of the sample grant, as the API server lists it.
struct Template {
    whole: String,
    metadata: String,
}

struct Imagined {
    sample: Names,
    workspace: String,
    count: usize,
    /// By the path of their list.
    templates: HashMap<String, Vec<Template>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    watch: bool,
    limit: Option<usize>,
    #[serde(rename = "continue")]
    continue_token: String,
    field_selector: String,
    label_selector: String,
}

pub struct StandIn {
    pub port: u16,
    /// Its own, as the benchmark blocks while it waits for a process.
    runtime: Option<Runtime>,
}

impl StandIn {
    /// Imagines `count` grants like that of `granted`, as they are once their credentials have been fetched.
    pub async fn start(hub: &Hub, granted: &Value, count: usize) -> anyhow::Result<Self> {
        let imagined = Arc::new(Imagined::like(&hub.admin, granted, count).await?);
        let real = Api::anonymous(&hub.sandbox.hub.kubeconfig).await?;
        let folder = &hub.sandbox.hub.workdir.path;
        let certificate = CertificateDer::from_pem_file(folder.join("apiserver.crt"))?;
        let key = PrivateKeyDer::from_pem_file(folder.join("apiserver.key"))?;
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.spawn(serve(listener, Arc::new(tls).into(), imagined, real));
        Ok(Self { port, runtime: Some(runtime) })
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn serve(
    listener: std::net::TcpListener,
    tls: TlsAcceptor,
    imagined: Arc<Imagined>,
    real: Api,
) -> anyhow::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (handshake, imagined, real) = (tls.accept(stream), imagined.clone(), real.clone());
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| answer(&imagined, &real, request));
            let connection = TokioIo::new(handshake.await?);
            anyhow::Ok(hyper::server::conn::http1::Builder::new().serve_connection(connection, service).await?)
        });
    }
}

/// The imagined pages come first. The real ones follow, and give the version from which to watch.
async fn answer(imagined: &Imagined, real: &Api, request: Request<Incoming>) -> anyhow::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let Query::<Params>(params) = Query::try_from_uri(&head.uri)?;
    // No imagined cluster is revoked.
    let picks_imagined = params.field_selector.is_empty() && params.label_selector != "hubgate.dev/revoked";
    let is_whole_list = head.method == Method::GET && !params.watch && picks_imagined;
    let position = match params.continue_token.strip_prefix(CONTINUE_AT) {
        Some(position) => Some(position.parse()?),
        None => params.continue_token.is_empty().then_some(0),
    };
    if let (true, Some(templates), Some(first)) = (is_whole_list, imagined.templates.get(head.uri.path()), position) {
        if first < imagined.count {
            let accept = head.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
            let is_metadata = accept.is_some_and(|accept| accept.contains("PartialObjectMetadata"));
            let grants = params.limit.context("a list that is not paged")?.div_ceil(templates.len());
            return Ok(Response::new(imagined.page(templates, first, grants, is_metadata)?.into()));
        }
        head.uri = head.uri.to_string().replace(&format!("continue={CONTINUE_AT}{first}"), "continue=").parse()?;
    }
    let body = Full::new(body.collect().await?.to_bytes());
    Ok(real.forward(Request::from_parts(head, body)).await?.map(Body::new))
}

impl Imagined {
    async fn like(admin: &Api, granted: &Value, count: usize) -> anyhow::Result<Self> {
        let sample = Names::of(granted)?;
        let is_lasting_part = |object: &&Value| {
            let meta = &object["metadata"];
            let is_named =
                [&sample.registration, &sample.cluster, &sample.namespace].iter().any(|name| meta["name"] == **name);
            is_named || meta["annotations"]["fleet.cattle.io/cluster-registration"] == sample.registration
        };
        let mut templates = HashMap::new();
        for (api, resource) in [
            (API, "clusterregistrations"),
            (API, "clusters"),
            (RECORDS_API, "clusterrecords"),
            ("/api/v1", "namespaces"),
            ("/api/v1", "serviceaccounts"),
            (RBAC, "roles"),
            (RBAC, "rolebindings"),
        ] {
            let path = format!("{api}/{resource}");
            let template = |object: &Value| Template {
                whole: object.to_string(),
                metadata: json!({ "metadata": object["metadata"] }).to_string(),
            };
            let found: Vec<_> = admin.list(&path).await?.iter().filter(is_lasting_part).map(template).collect();
            anyhow::ensure!(!found.is_empty(), "a grant has no {resource}");
            templates.insert(path, found);
        }
        let workspace = crate::api::text(&granted["metadata"]["namespace"])?.into();
        Ok(Self { sample, workspace, count, templates })
    }

    /// Each is as long as the sample's.
    fn names(&self, index: usize) -> anyhow::Result<Names> {
        let mut imagined = registration(&format!("00000000-0000-4000-9000-{index:012}"));
        let uid = format!("00000000-0000-4000-a000-{index:012}");
        imagined["metadata"] = json!({ "namespace": self.workspace, "name": format!("other-{index:07}"), "uid": uid });
        Names::of(&imagined)
    }

    fn page(&self, templates: &[Template], first: usize, grants: usize, is_metadata: bool) -> anyhow::Result<String> {
        let end = (first + grants).min(self.count);
        let mut items = Vec::new();
        for index in first..end {
            let names = self.names(index)?;
            for template in templates {
                items.push(self.sample.renamed(if is_metadata { &template.metadata } else { &template.whole }, &names));
            }
        }
        Ok(format!(r#"{{"metadata":{{"continue":"{CONTINUE_AT}{end}"}},"items":[{}]}}"#, items.join(",")))
    }
}
