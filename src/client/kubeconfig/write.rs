//! Writes kubeconfigs.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};

pub fn token_user(token: &str) -> AuthInfo {
    AuthInfo { token: Some(token.into()), ..Default::default() }
}

pub fn certificate_user(certificate_pem: &[u8], key_pem: &str) -> AuthInfo {
    AuthInfo {
        client_certificate_data: Some(STANDARD.encode(certificate_pem)),
        client_key_data: Some(STANDARD.encode(key_pem).into()),
        ..Default::default()
    }
}

pub fn server_of(config: &kube::Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').into()
}

/// The CAs of `config`, as PEM text.
pub fn authority_of(config: &kube::Config) -> Option<String> {
    config.root_cert.as_deref().map(certificates_as_pem)
}

pub fn certificates_as_pem(certificates: &[impl AsRef<[u8]>]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    certificates.iter().map(|der| pem::encode_config(&pem::Pem::new("CERTIFICATE", der.as_ref()), config)).collect()
}

/// A self-contained kubeconfig for `user` at the server of `config`.
pub fn render(config: &kube::Config, user: AuthInfo, namespace: &str) -> anyhow::Result<String> {
    let cluster = Cluster {
        server: Some(server_of(config)),
        certificate_authority_data: authority_of(config).map(|authority| STANDARD.encode(authority)),
        insecure_skip_tls_verify: config.accept_invalid_certs.then_some(true),
        tls_server_name: config.tls_server_name.clone(),
        ..Default::default()
    };
    render_for("hub", cluster, user, Some(namespace))
}

/// A kubeconfig's text with a single cluster, user and context, which are all called `name`.
pub fn render_for(name: &str, cluster: Cluster, user: AuthInfo, namespace: Option<&str>) -> anyhow::Result<String> {
    let kubeconfig = Kubeconfig {
        api_version: Some("v1".into()),
        kind: Some("Config".into()),
        ..with_one_context(name, cluster, user, namespace.map(Into::into))
    };
    Ok(serde_saphyr::to_string(&kubeconfig)?)
}

pub(super) fn with_one_context(name: &str, cluster: Cluster, user: AuthInfo, namespace: Option<String>) -> Kubeconfig {
    let name = || name.to_owned();
    let context = Context { cluster: name(), user: Some(name()), namespace, ..Default::default() };
    Kubeconfig {
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Default::default()
    }
}
