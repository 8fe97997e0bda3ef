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

/// A self-contained kubeconfig for `user` at the server of `config`.
pub fn render(config: &kube::Config, user: AuthInfo, namespace: &str) -> anyhow::Result<String> {
    let authorities = config.root_cert.as_ref().map(|authorities| {
        let blocks: Vec<_> = authorities.iter().map(|der| pem::Pem::new("CERTIFICATE", der.clone())).collect();
        STANDARD.encode(pem::encode_many(&blocks))
    });
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string().trim_end_matches('/').into()),
        certificate_authority_data: authorities,
        insecure_skip_tls_verify: config.accept_invalid_certs.then_some(true),
        tls_server_name: config.tls_server_name.clone(),
        ..Default::default()
    };
    let name = || "hub".to_owned();
    let context =
        Context { cluster: name(), user: Some(name()), namespace: Some(namespace.into()), ..Default::default() };
    Ok(serde_saphyr::to_string(&Kubeconfig {
        api_version: Some("v1".into()),
        kind: Some("Config".into()),
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Default::default()
    })?)
}
