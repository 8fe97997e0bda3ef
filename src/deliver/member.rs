//! Connections to member clusters. A member's kubeconfig is data: nothing in it is run, opened or proxied through.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{AuthInfo, Kubeconfig};

use super::ledger::Problem;
use crate::hub::Hub;
use crate::hub::credential::Health;
use crate::kinds::Key;
use crate::kinds::core::Secret;

/// Where a server is, and how to tell that it is the right one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// With its path prefix, and no slash at the end.
    pub url: String,
    /// PEM. Empty trusts the system's roots.
    pub authorities: String,
    pub server_name: Option<String>,
    pub is_insecure: bool,
}

impl Address {
    pub fn new(url: &str, authorities: &str) -> Self {
        Self { url: url.trim_end_matches('/').into(), authorities: authorities.into(), ..Self::default() }
    }

    /// Built by hand: kube's own loader would run plugins and pick up a proxy from the environment.
    pub fn config(&self) -> Result<kube::Config, &'static str> {
        let is_plain_https = |url: &http::Uri| {
            url.scheme_str() == Some("https")
                && url.query().is_none()
                && !url.authority().is_some_and(|host| host.as_str().contains('@'))
        };
        let mut config = kube::Config::new(
            self.url.parse().ok().filter(is_plain_https).ok_or("its server is not a plain https URL")?,
        );
        let authorities = pem::parse_many(&self.authorities)
            .ok()
            .filter(|found| found.is_empty() == self.authorities.trim().is_empty());
        let authorities: Vec<_> =
            authorities.ok_or("its CA is not PEM")?.into_iter().map(pem::Pem::into_contents).collect();
        config.root_cert = Some(authorities).filter(|authorities| !authorities.is_empty());
        config.tls_server_name.clone_from(&self.server_name);
        config.accept_invalid_certs = self.is_insecure;
        Ok(config)
    }
}

pub struct Member {
    pub address: Address,
    pub config: kube::Config,
    /// Changes when the kubeconfig does.
    pub fingerprint: String,
}

impl Member {
    /// From key `value` of a Secret on the hub.
    pub async fn read(hub: &Hub, key: &Key) -> anyhow::Result<Self> {
        let missing = || {
            Problem::new(
                Health::Pending,
                "NoKubeconfig",
                format!("waiting for a kubeconfig in key value of Secret {key}"),
            )
        };
        let secret = hub.get::<Secret>(key).await?.ok_or_else(missing)?;
        let refused =
            |why| Problem::failing("KubeconfigRefused", format!("the kubeconfig in Secret {key} is refused: {why}"));
        Ok(Self::parse(secret.text("value").ok_or_else(missing)?).map_err(refused)?)
    }

    /// The error never quotes the text, which holds a credential.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let file: Kubeconfig = serde_saphyr::from_str(text).map_err(|_| "it does not parse")?;
        let context = match (file.current_context.as_deref().unwrap_or_default(), &file.contexts[..]) {
            ("", [only]) => Some(only),
            (current, contexts) => contexts.iter().find(|context| context.name == current),
        };
        let context = context.and_then(|named| named.context.as_ref()).ok_or("it has no current context")?;
        let cluster =
            file.clusters.iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster.as_ref());
        let user = file
            .auth_infos
            .iter()
            .find(|named| Some(&named.name) == context.user.as_ref())
            .and_then(|named| named.auth_info.as_ref());
        let (cluster, user) = cluster.zip(user).ok_or("its context lacks a cluster or a user")?;
        let is_set = |field: &Option<String>| field.as_ref().is_some_and(|value| !value.is_empty());
        let refusals = [
            (user.exec.is_some(), "it has an exec plugin"),
            (user.auth_provider.is_some(), "it has an auth-provider"),
            (
                [&user.token_file, &user.client_certificate, &user.client_key, &cluster.certificate_authority]
                    .into_iter()
                    .any(is_set),
                "it names a file; embed the data instead",
            ),
            (is_set(&cluster.proxy_url), "it has a proxy-url"),
            (user.token.is_none() && user.client_key_data.is_none(), "its user has neither a token nor a client key"),
        ];
        if let Some((_, why)) = refusals.into_iter().find(|(applies, _)| *applies) {
            return Err(why);
        }
        // Rancher wraps its base64 in lines.
        let unwrapped = |data: &String| data.split_whitespace().collect::<String>();
        let authorities =
            STANDARD.decode(cluster.certificate_authority_data.as_ref().map(unwrapped).unwrap_or_default());
        let authorities =
            authorities.ok().and_then(|pem| String::from_utf8(pem).ok()).ok_or("its CA is not base64 of PEM")?;
        let address = Address {
            server_name: cluster.tls_server_name.clone(),
            is_insecure: cluster.insecure_skip_tls_verify == Some(true),
            ..Address::new(cluster.server.as_deref().unwrap_or_default(), &authorities)
        };
        let mut config = address.config()?;
        config.auth_info = AuthInfo {
            token: user.token.clone(),
            client_certificate_data: user.client_certificate_data.clone(),
            client_key_data: user.client_key_data.clone(),
            ..Default::default()
        };
        Ok(Self { address, config, fingerprint: crate::hub::hash::fingerprint(text) })
    }
}

/// Asks for what any authenticated caller may read, and makes sure that a Kubernetes API answered.
pub async fn probe(hub: &Hub, prefix: &str, token: Option<&str>) -> anyhow::Result<()> {
    #[derive(serde::Deserialize)]
    struct Versions {
        #[serde(rename = "versions")]
        _versions: Vec<String>,
    }
    let (status, body) =
        hub.exchange("discovery", request(http::Method::GET, &format!("{prefix}/api"), token, Vec::new())?).await?;
    if !status.is_success() {
        return Err(crate::hub::Error::Api {
            code: status.as_u16(),
            message: format!("the cluster answered {status}"),
        }
        .into());
    }
    anyhow::ensure!(crate::hub::decode::<Versions>(&body).is_ok(), "what answered is not a Kubernetes API");
    Ok(())
}

pub fn request(
    method: http::Method,
    path: &str,
    token: Option<&str>,
    body: Vec<u8>,
) -> http::Result<http::Request<Vec<u8>>> {
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header("accept", "application/json")
        .header("content-type", "application/json");
    token
        .into_iter()
        .fold(request, |request, token| request.header("authorization", format!("Bearer {token}")))
        .body(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> String {
        format!(
            "clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{token: planted, {user}}}}}]\ncontexts: [{{name: x, context: {{cluster: c, user: u}}}}]"
        )
    }

    #[test]
    fn a_path_prefix_is_kept() {
        let member = Member::parse(&kubeconfig("server: 'https://rancher.example.com/k8s/clusters/c-1/'", "")).unwrap();
        assert_eq!(member.config.cluster_url, "https://rancher.example.com/k8s/clusters/c-1");
    }

    #[test]
    fn whatever_would_run_open_or_redirect_is_refused() {
        let server = "server: 'https://example.com'";
        for (cluster, user, expected) in [
            (server, "exec: {command: sh}", "exec plugin"),
            (server, "auth-provider: {name: gcp}", "auth-provider"),
            (server, "tokenFile: /token", "names a file"),
            (server, "client-key: /key", "names a file"),
            (server, "client-certificate: /crt", "names a file"),
            (&format!("{server}, certificate-authority: /ca"), "", "names a file"),
            (&format!("{server}, proxy-url: 'http://example.com'"), "", "proxy-url"),
            (&format!("{server}, certificate-authority-data: bm8="), "", "not PEM"),
            ("server: 'http://example.com'", "", "https"),
            ("server: 'https://user:planted@example.com'", "", "https"),
            ("server: [", "", "does not parse"),
        ] {
            let why = Member::parse(&kubeconfig(cluster, user)).err().unwrap();
            assert!(why.contains(expected), "{cluster} {user}: {why}");
        }
    }
}
