//! Builds the client of an API server. kube's own has no limit on idle connections, no HTTP/2, and refuses two kinds of
//! certificate that kubectl takes.

mod client_certificate;
mod pinned;

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tower::{BoxError, ServiceBuilder};

pub use client_certificate::ClientCertificate;
use pinned::Pinned;

/// The most idle connections kept. Each has about 45 KiB of buffers, and a burst of joins opens some 200.
const MOST_IDLE_CONNECTIONS: usize = 64;

#[derive(Clone, Copy)]
pub enum Connections {
    /// HTTP/1, which costs the server least.
    OneForEachCall,
    /// HTTP/2 where the server offers it, so that watches and calls share one connection and its buffers.
    Shared,
}

pub fn client(config: &kube::Config, connections: Connections) -> Result<kube::Client, kube::Error> {
    // If the certificate cannot be read, kube says so.
    let version_1 = ClientCertificate::of(&config.auth_info).ok().flatten().filter(|found| found.is_version_1);
    if config.proxy_url.is_some() {
        if version_1.is_some() {
            let why = "an X.509 v1 client certificate cannot be used through a proxy; use a token, or set NO_PROXY";
            return Err(kube::Error::Service(why.into()));
        }
        // Only kube's own client goes through a proxy.
        return config.clone().try_into();
    }

    let mut for_kube = config.clone();
    if version_1.is_some() {
        for_kube.auth_info = Default::default();
    }
    let mut tls = for_kube.rustls_client_config()?;
    if let Some(certificate) = version_1 {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate.with_key));
    }
    if let Some(pinned) = Pinned::of(config) {
        tls.dangerous().set_certificate_verifier(Arc::new(pinned));
    }
    client_with(tls, config, connections)
}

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
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // A request that leaves in two parts would otherwise wait for the first to be acknowledged.
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(match connections {
        Connections::OneForEachCall => https.enable_http1().wrap_connector(tcp),
        Connections::Shared => https.enable_all_versions().wrap_connector(tcp),
    });
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(MOST_IDLE_CONNECTIONS)
        .build::<_, kube::client::Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::StreamExt;
    use futures::stream::FuturesUnordered;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn the_connections_that_a_burst_leaves_over_are_closed() {
        const SURPLUS: usize = 10;
        const CALLS: usize = MOST_IDLE_CONNECTIONS + SURPLUS;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        let client = client(&config, Connections::OneForEachCall).unwrap();
        let calls = (0..CALLS).map(|_| client.request_text(http::Request::new(Vec::new())));
        // No call is answered before the last has arrived, so each has a connection of its own.
        let answering = async {
            let mut streams = Vec::new();
            for _ in 0..CALLS {
                let (mut stream, _) = listener.accept().await.unwrap();
                stream.read_u8().await.unwrap();
                streams.push(stream);
            }
            for stream in &mut streams {
                stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
            }
            streams
        };
        let (answers, streams) = tokio::join!(futures::future::try_join_all(calls), answering);
        answers.unwrap();
        let until_closed = async |mut stream: tokio::net::TcpStream| stream.read_to_end(&mut Vec::new()).await.unwrap();
        let mut closing: FuturesUnordered<_> = streams.into_iter().map(until_closed).collect();
        // Sooner than the pool closes any for being idle.
        let closed = tokio::time::timeout(Duration::from_secs(60), closing.by_ref().take(SURPLUS).count()).await;
        assert_eq!(closed, Ok(SURPLUS));
        assert!(futures::FutureExt::now_or_never(closing.next()).is_none(), "the others are kept");
    }
}
