//! Blocking requests to the sandbox's own servers. Polling through kubectl would cost more than their start.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

const ANSWER_WITHIN: Duration = Duration::from_secs(60);

/// The body of a successful answer from a port on loopback.
pub fn get(port: u16, path: &str) -> anyhow::Result<String> {
    exchange(connect(port)?, path)
}

/// The same over TLS, from a server whose certificate is signed by `authority`, in PEM.
pub fn get_over_tls(port: u16, authority: &str, path: &str) -> anyhow::Result<String> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(pem::parse(authority)?.into_contents().into())?;
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let session = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into()?)?;
    exchange(rustls::StreamOwned::new(session, connect(port)?), path)
}

fn connect(port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(ANSWER_WITHIN))?;
    Ok(stream)
}

fn exchange(mut stream: impl Read + Write, path: &str) -> anyhow::Result<String> {
    let mut response = String::new();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").context("not an HTTP response")?;
    anyhow::ensure!(head.split(' ').nth(1) == Some("200"), "{}", body.trim());
    Ok(body.into())
}
