//! Builds the client of an API server. kube does that, except for HTTP/2 and for two kinds of certificate that only
//! kubectl takes.

mod client_certificate;
mod pinned;

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tower::{BoxError, ServiceBuilder};

pub use client_certificate::ClientCertificate;
use pinned::Pinned;

#[derive(Clone, Copy, PartialEq)]
pub enum Connections {
    /// HTTP/1, which costs the server least.
    OneForEachCall,
    /// HTTP/2 where the server offers it, so that watches and calls share one connection and its buffers.
    Shared,
}

pub fn client(config: &kube::Config, connections: Connections) -> Result<kube::Client, kube::Error> {
    // If the certificate cannot be read, kube says so.
    let version_1 = ClientCertificate::of(&config.auth_info).ok().flatten().filter(|found| found.is_version_1);
    // Only kube's own client goes through a proxy.
    let pinned = Pinned::of(config).filter(|_| config.proxy_url.is_none());
    let is_shared = connections == Connections::Shared && config.proxy_url.is_none();
    if version_1.is_none() && pinned.is_none() && !is_shared {
        return config.clone().try_into();
    }
    if config.proxy_url.is_some() {
        let why = "an X.509 v1 client certificate cannot be used through a proxy; use a token, or set NO_PROXY";
        return Err(kube::Error::Service(why.into()));
    }

    let mut for_kube = config.clone();
    if version_1.is_some() {
        for_kube.auth_info = Default::default();
    }
    let mut tls = for_kube.rustls_client_config()?;
    if let Some(certificate) = version_1 {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate.with_key));
    }
    if let Some(pinned) = pinned {
        tls.dangerous().set_certificate_verifier(Arc::new(pinned));
    }
    client_with(tls, config, connections)
}

/// The client that kube would build, but with `tls`.
fn client_with(
    tls: rustls::ClientConfig,
    config: &kube::Config,
    connections: Connections,
) -> Result<kube::Client, kube::Error> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|error| kube::Error::Service(error.into()))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let mut connector = TimeoutConnector::new(match connections {
        Connections::OneForEachCall => https.enable_http1().build(),
        Connections::Shared => https.enable_all_versions().build(),
    });
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, kube::client::Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}
