//! Front-proxy authentication: identity headers count only from the API server's own client certificate.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwapOption;
use http::{HeaderMap, HeaderValue, StatusCode};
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
    /// The common names that the proxy's certificate may have. Empty allows any name under the CA.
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
        let list = |key| list_in(config, key);
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        Ok(Self {
            verifier: WebPkiClientVerifier::builder_with_provider(roots.into(), provider.into()).build()?,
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
        let usernames = values_of(headers, &self.username_headers);
        let mut user = User::new(usernames.first()?, &values_of(headers, &self.group_headers));
        user.uid = values_of(headers, &self.uid_headers).into_iter().next().unwrap_or_default();
        for (name, value) in headers {
            if let Some(key) = self.extra_key(name.as_str()) {
                user.extra.entry(key).or_default().push(text_of(value));
            }
        }
        Some(user)
    }

    /// The key in a user's `extra` that a header of this name stands for.
    fn extra_key(&self, header: &str) -> Option<String> {
        let encoded = self.extra_prefixes.iter().find_map(|prefix| header.strip_prefix(&prefix.to_lowercase()))?;
        Some(percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().into())
    }
}

/// The JSON list under `key`, which may be missing, empty or `null`.
fn list_in(config: &ConfigMap, key: &str) -> anyhow::Result<Vec<String>> {
    let Some(json) = config.data.get(key).filter(|json| !json.is_empty()) else { return Ok(Vec::new()) };
    let list: Option<Vec<String>> = serde_json::from_str(json).with_context(|| key.to_owned())?;
    Ok(list.unwrap_or_default())
}

fn values_of(headers: &HeaderMap, names: &[String]) -> Vec<String> {
    names.iter().flat_map(|name| headers.get_all(name)).map(text_of).filter(|value| !value.is_empty()).collect()
}

fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

pub struct Authenticator(Arc<ArcSwapOption<FrontProxy>>);

impl Authenticator {
    pub fn new(caches: &mut Caches) -> Self {
        let config = caches.watch::<ConfigMap>(Scope::object(&Key::new("kube-system", FRONT_PROXY_CONFIG_MAP)), []);
        let current = Arc::<ArcSwapOption<_>>::default();
        let reloaded = current.clone();
        config.on_change(move |change| {
            let proxy = change.new.context("it does not exist").and_then(FrontProxy::new);
            if let Err(error) = &proxy {
                let error = format!("{error:#}");
                tracing::warn!(error, "cannot use ConfigMap {FRONT_PROXY_CONFIG_MAP}; the API refuses everyone");
            }
            reloaded.store(proxy.ok().map(Arc::new));
        });
        Self(current)
    }

    /// The user that the API server vouches for. Each request verifies the chain, so a withdrawn CA counts at once.
    pub fn identify(&self, peer: Option<&PeerCertificates>, headers: &HeaderMap) -> Result<User, Failure> {
        if let Some(proxy) = self.0.load().as_ref()
            && peer.is_some_and(|peer| proxy.is_proxy(&peer.0))
            && let Some(user) = proxy.user(headers)
        {
            return Ok(user);
        }
        Err(Failure::new(StatusCode::UNAUTHORIZED, "Unauthorized: call this API through the Kubernetes API server"))
    }
}
