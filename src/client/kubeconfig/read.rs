//! Reads a kubeconfig as kubectl does. No error quotes the text, which holds credentials.

use http::HeaderValue;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use rustls::pki_types::ServerName;
use secrecy::ExposeSecret;
use serde_json::{Map, Value};

use super::tidy;
use super::write::with_one_context;
use crate::client::transport::ClientCertificate;
use crate::text::quoted;

/// Why a kubeconfig cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

impl From<&str> for Unusable {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

/// Parses a kubeconfig. It runs no plugin and opens no file.
pub fn parse(text: &str) -> Result<Kubeconfig, Unusable> {
    let options =
        serde_saphyr::options! { strict_booleans: true, duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let text = text.trim_start_matches('\u{feff}');
    let documents: Vec<Map<String, Value>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            Unusable(format!("it does not parse: see line {line}"))
        })?;
    let mut merged = Kubeconfig::default();
    for mut document in documents {
        tidy::document(&mut document);
        let next = serde_path_to_error::deserialize(Value::Object(document))
            .map_err(|error| Unusable(format!("field {} has an unexpected form", error.path())))?;
        merged = merged.merge(next).map_err(|_| "its documents cannot be merged")?;
    }
    Ok(merged)
}

/// The cluster, user and namespace that one context names.
pub struct Selected {
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
}

impl Selected {
    /// A kubeconfig with only this context.
    pub fn into_kubeconfig(self) -> Kubeconfig {
        with_one_context("selected", self.cluster, self.user, self.namespace)
    }
}

/// Looks up `context`, or else the current one. It runs no plugin and opens no file.
pub fn select(file: &Kubeconfig, context: Option<&str>) -> Result<Selected, Unusable> {
    let name = context.or(file.current_context.as_deref()).ok_or("it has no current context")?;
    let context = file.contexts.iter().find(|named| named.name == name);
    let context = context.ok_or_else(|| Unusable(format!("it has no context {}", quoted(name))))?;
    let context = context.context.clone().unwrap_or_default();

    let cluster = file.clusters.iter().find(|named| named.name == context.cluster);
    let cluster = cluster.ok_or_else(|| Unusable(format!("context {} names no cluster that it has", quoted(name))))?;
    let mut cluster = cluster.cluster.clone().unwrap_or_default();
    let server = cluster.server.as_mut().ok_or("its cluster has no server")?;
    if !server.contains("://") {
        return Err("its server must begin with https://".into());
    }
    // kubectl ignores a query and a fragment.
    server.truncate(server.find(['?', '#']).unwrap_or(server.len()));

    let user = file.auth_infos.iter().find(|named| named.name == context.user.as_deref().unwrap_or_default());
    let user = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    Ok(Selected { cluster, user: credentials(user)?, namespace: context.namespace })
}

fn credentials(mut user: AuthInfo) -> Result<AuthInfo, Unusable> {
    if user.client_certificate.is_none() && user.client_certificate_data.is_none() {
        // kubectl ignores a key that has no certificate. A path stays, for those who refuse paths.
        user.client_key_data = None;
    }
    if user.token.is_some() {
        user.username = None;
        user.password = None;
    } else if user.username.is_some() || user.password.is_some() {
        user.username.get_or_insert_default();
        user.password.get_or_insert_default();
    }
    let has_details =
        user.impersonate_uid.is_some() || user.impersonate_groups.is_some() || user.impersonate_user_extra.is_some();
    if has_details && user.impersonate.is_none() {
        return Err("a user with as-uid, as-groups or as-user-extra also needs `as`".into());
    }
    Ok(user)
}

/// Checks `config` for faults that would later look like the server's. It opens any client certificate files.
pub fn usable(mut config: kube::Config) -> Result<kube::Config, Unusable> {
    if config.cluster_url.scheme_str() == Some("http") {
        // kubectl sends no credential in the clear, but it does say whom it impersonates.
        let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } =
            config.auth_info;
        config.auth_info =
            AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..Default::default() };
    }
    if let Some(authorities) = &mut config.root_cert {
        // kubectl skips what it cannot read in a bundle.
        authorities.retain(|der| rustls::RootCertStore::empty().add(der.as_slice().into()).is_ok());
        if authorities.is_empty() && !config.accept_invalid_certs {
            return Err("its CA has no certificate that can be read".into());
        }
    }
    if config.tls_server_name.as_deref().is_some_and(|name| ServerName::try_from(name).is_err()) {
        return Err("its tls-server-name is neither a host name nor an IP address".into());
    }
    if config.proxy_url.as_ref().is_some_and(|url| !matches!(url.scheme_str(), Some("http" | "https"))) {
        return Err("only http:// and https:// proxies are supported; go through `kubectl proxy` instead".into());
    }
    let user = &mut config.auth_info;
    if user.token.as_ref().is_some_and(|token| HeaderValue::from_str(token.expose_secret()).is_err()) {
        return Err("its token has a line break or another control character".into());
    }
    if ClientCertificate::of(user)?.is_none() {
        user.client_key = None;
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::super::write::token_user;
    use super::*;

    const USED: &str = "
current-context: x
clusters: [{name: c, cluster: {server: 'https://example.com/path?query', insecure-skip-tls-verify: yes}}, CLUSTER]
users: [{name: 2024, user: {token: \"planted\\n\"}}, USER]
contexts: [{name: x, context: {cluster: c, user: 2024, namespace: ''}}, CONTEXT]
preferences: {colors: null, extensions: [{name: e}]}";

    #[test]
    fn entries_that_are_not_used_do_no_harm() {
        for (cluster, user, context) in [
            ("null", "null", "null"),
            ("{}", "{}", "{}"),
            ("{name: o, cluster: null}", "{name: o, user: null}", "{name: o, context: null}"),
            ("{name: o, cluster: {}}", "{name: o, user: {}}", "{name: o, context: {user: o}}"),
            ("{cluster: {extensions: [{name: e}]}}", "{user: {auth-provider: {config: null}}}", "{context: {}}"),
            ("{}", "{user: {exec: {env: null, interactiveMode: '', provideClusterInfo: null}}}", "{}"),
        ] {
            let text = USED.replace("CLUSTER", cluster).replace("USER", user).replace("CONTEXT", context);
            let selected = select(&parse(&text).expect(&text), None).unwrap();
            assert_eq!(selected.cluster.server.as_deref(), Some("https://example.com/path"));
            assert_eq!(selected.cluster.insecure_skip_tls_verify, Some(true));
            assert_eq!(selected.user.token.unwrap().expose_secret(), "planted");
            assert_eq!(selected.namespace, None);
        }
    }

    #[test]
    fn a_context_that_leads_nowhere_is_named() {
        for (text, expected) in [
            ("", "it has no current context"),
            ("current-context: ''", "it has no current context"),
            ("current-context: x", r#"it has no context "x""#),
            ("{current-context: x, contexts: [{name: x}]}", r#"context "x" names no cluster that it has"#),
        ] {
            assert_eq!(select(&parse(text).unwrap(), None).err().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn no_credential_is_sent_in_the_clear() {
        let mut config = kube::Config::new("http://example.com".parse().unwrap());
        config.auth_info = AuthInfo { impersonate: Some("a".into()), ..token_user("planted") };
        assert_eq!(serde_json::json!(usable(config).unwrap().auth_info), serde_json::json!({ "as": "a" }));
    }
}
