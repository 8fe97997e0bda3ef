//! Front-proxy authentication: identity headers count only from the API server's own client certificate.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwapOption;
use http::{HeaderMap, StatusCode};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;

use crate::admission::failure::Failure;
use crate::client::Scope;
use crate::client::access::User;
use crate::kinds::Key;
use crate::kinds::core::ConfigMap;
use crate::names::FRONT_PROXY_CONFIG_MAP;
use crate::runtime::cache::Caches;

/// The chain whose key the client proved to have. Nothing has verified the chain itself yet.
#[derive(Clone, Default)]
pub struct PeerCertificates(pub Arc<[CertificateDer<'static>]>);

struct FrontProxy {
    verifier: Arc<dyn ClientCertVerifier>,
    /// Empty allows any name under the CA.
    allowed_names: Vec<String>,
    username_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

impl FrontProxy {
    fn new(config: &ConfigMap) -> anyhow::Result<Self> {
        let authorities =
            config.data.get("requestheader-client-ca-file").context("requestheader-client-ca-file is missing")?;
        let mut roots = rustls::RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(authorities.as_bytes()) {
            roots.add(certificate?)?;
        }
        let list = |key: &str| match config.data.get(key).filter(|json| !json.is_empty()) {
            Some(json) => serde_json::from_str::<Option<Vec<String>>>(json)
                .map(Option::unwrap_or_default)
                .with_context(|| key.to_owned()),
            None => Ok(Vec::new()),
        };
        Ok(Self {
            verifier: WebPkiClientVerifier::builder_with_provider(
                roots.into(),
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .build()?,
            allowed_names: list("requestheader-allowed-names")?,
            username_headers: list("requestheader-username-headers")?,
            uid_headers: list("requestheader-uid-headers")?,
            group_headers: list("requestheader-group-headers")?,
            extra_prefixes: list("requestheader-extra-headers-prefix")?,
        })
    }

    fn is_proxy(&self, chain: &[CertificateDer]) -> bool {
        let Some((leaf, intermediates)) = chain.split_first() else { return false };
        let has_allowed_name = x509_parser::parse_x509_certificate(leaf).is_ok_and(|(_, leaf)| {
            let name = leaf.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
            self.allowed_names.is_empty() || self.allowed_names.iter().any(|allowed| Some(allowed.as_str()) == name)
        });
        has_allowed_name && self.verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).is_ok()
    }

    fn user(&self, headers: &HeaderMap) -> Option<User> {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let values = |names: &[String]| -> Vec<String> {
            names.iter().flat_map(|name| headers.get_all(name)).map(text).filter(|value| !value.is_empty()).collect()
        };
        let mut user = User::new(values(&self.username_headers).first()?, &values(&self.group_headers));
        user.uid = values(&self.uid_headers).into_iter().next().unwrap_or_default();
        for (name, value) in headers {
            if let Some(key) =
                self.extra_prefixes.iter().find_map(|prefix| name.as_str().strip_prefix(&prefix.to_lowercase()))
            {
                user.extra
                    .entry(percent_encoding::percent_decode_str(key).decode_utf8_lossy().into())
                    .or_default()
                    .push(text(value));
            }
        }
        Some(user)
    }
}

pub struct Authenticator(Arc<ArcSwapOption<FrontProxy>>);

impl Authenticator {
    pub fn new(caches: &mut Caches) -> Self {
        let (current, config) = (
            Arc::<ArcSwapOption<_>>::default(),
            caches.watch::<ConfigMap>(Scope::object(&Key::new("kube-system", FRONT_PROXY_CONFIG_MAP)), []),
        );
        let reloaded = current.clone();
        config.on_change(move |change| {
            let proxy = change.new.context("it does not exist").and_then(FrontProxy::new);
            let proxy = proxy.inspect_err(|error| {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot use ConfigMap {FRONT_PROXY_CONFIG_MAP}; the API refuses everyone"
                )
            });
            reloaded.store(proxy.ok().map(Arc::new));
        });
        Self(current)
    }

    /// Verifies the chain for each request, so that a CA which is withdrawn ends open connections' trust too.
    pub fn identify(&self, peer: Option<&PeerCertificates>, headers: &HeaderMap) -> Result<User, Failure> {
        let proxy = self.0.load();
        let proxy = proxy.as_ref().filter(|proxy| peer.is_some_and(|peer| proxy.is_proxy(&peer.0)));
        let user = proxy.and_then(|proxy| proxy.user(headers));
        user.ok_or_else(|| {
            Failure::new(StatusCode::UNAUTHORIZED, "Unauthorized: call this API through the Kubernetes API server")
        })
    }
}
