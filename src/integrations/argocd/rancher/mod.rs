//! Tokens for one cluster behind Rancher's proxy.

mod bindings;
mod session;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::ArgoCd;
use super::export::Export;
use super::failures::Failures;
use super::issuer::Issued;
use crate::client;
use crate::credentials::ledger::Problem;
use crate::credentials::member::Address;
use crate::kinds::core::Secret;
use crate::kinds::{Key, syntax};
use crate::text::quoted;
pub use bindings::{Holder, ensure as ensure_binding};
pub use session::{Login, Server, Session, Sessions};

/// The reason of a problem: Argo CD cannot use an address that redirects, whatever token it has.
pub const REDIRECTED: &str = "Redirected";

/// The bindings that we created, by mark: one may not be on record yet, if the pass that made it failed later.
pub type MadeBindings = Arc<parking_lot::Mutex<std::collections::HashMap<String, String>>>;

pub struct Proxied {
    pub address: Address,
    cluster: String,
    /// Marks this cluster's tokens in Rancher.
    description: String,
    /// Owns the tokens.
    owner: Arc<Session>,
    made: MadeBindings,
    /// Verrazzano has another user bind the role.
    pub registrar: Option<super::verrazzano::Registrar>,
}

impl Proxied {
    pub fn new(
        rancher: &Address,
        cluster: &str,
        mark: &str,
        owner: Arc<Session>,
        made: &MadeBindings,
    ) -> anyhow::Result<Self> {
        anyhow::ensure!(syntax::is_dns_label(cluster), "{} is not a Rancher cluster ID", quoted(cluster));
        let address = Address { url: format!("{}/k8s/clusters/{cluster}", rancher.url), ..rancher.clone() };
        Ok(Self {
            address,
            cluster: cluster.into(),
            description: format!("hubgate Argo CD {mark}"),
            owner,
            made: made.clone(),
            registrar: None,
        })
    }

    pub async fn try_token(&self, token: &str) -> anyhow::Result<()> {
        let tried = self.owner.probe(&self.prefix(), token).await;
        tried.map_err(|error| match error.downcast_ref() {
            Some(client::Error::Api { code: 300..400, .. }) => self.redirected().into(),
            _ => error,
        })
    }

    /// Asks as the tokens' owner, so that an address which no token can use costs neither a token nor a binding.
    async fn check_not_redirected(&self) -> anyhow::Result<()> {
        let reply = self.owner.get_through_proxy(&format!("{}/api", self.prefix())).await?;
        if reply.status.is_redirection() { Err(self.redirected().into()) } else { Ok(()) }
    }

    fn prefix(&self) -> String {
        format!("/k8s/clusters/{}", self.cluster)
    }

    fn redirected(&self) -> Problem {
        let message = format!(
            "Rancher redirects {}/api, and a token that is limited to the cluster cannot follow that",
            self.address.url
        );
        Problem::failing(REDIRECTED, message)
    }

    pub async fn is_alive(&self, id: &str) -> anyhow::Result<bool> {
        Ok(tokens::list(&self.owner).await?.iter().any(|token| token.id == id && token.is_alive()))
    }

    /// Returns the binding, if it is one that we created.
    pub async fn grant(&self, role: &str, recorded: Option<&str>) -> anyhow::Result<Option<String>> {
        let made = self.made.lock().get(&self.description).cloned();
        let ours = self.bind(role, made.as_deref().or(recorded)).await?;
        self.made.lock().extend(ours.clone().map(|binding| (self.description.clone(), binding)));
        Ok(ours)
    }

    async fn bind(&self, role: &str, former: Option<&str>) -> anyhow::Result<Option<String>> {
        if let Some(registrar) = &self.registrar {
            return registrar.grant(&self.cluster, &self.description, role, former).await;
        }
        self.check_not_redirected().await?;
        let user = tokens::caller(&self.owner).await?;
        bindings::ensure(&self.owner, &self.holder(&user), role, former).await
    }

    fn holder<'a>(&'a self, user: &'a str) -> Holder<'a> {
        Holder { user, cluster: &self.cluster, mark: &self.description }
    }

    pub async fn unbind(&self, binding: Option<&str>) -> anyhow::Result<()> {
        let Some(binding) = binding else { return Ok(()) };
        let user = tokens::caller(&self.owner).await?;
        let session = self.registrar.as_ref().map_or(&self.owner, |registrar| &registrar.admin);
        bindings::remove(session, &self.holder(&user), binding).await
    }

    pub async fn mint(&self, ttl: Duration) -> anyhow::Result<Issued> {
        tokens::mint(&self.owner, &self.cluster, &self.description, ttl).await
    }

    pub async fn revoke_where(&self, is_due: &(dyn Fn(&str) -> bool + Sync)) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        for token in tokens::list(&self.owner).await? {
            if token.description == self.description && is_due(&token.id) {
                failures.note(tokens::revoke(&self.owner, &token.id).await);
            }
        }
        failures.into_result()
    }
}

impl ArgoCd {
    pub(super) async fn through_rancher(
        &self,
        export: Option<&Export>,
        cluster: &str,
        mark: String,
    ) -> anyhow::Result<Proxied> {
        let spec = export.and_then(|export| export.spec.rancher.as_ref()).context("no export says where Rancher is")?;
        let key = Key::new(&spec.credentials_secret_ref.namespace, &spec.credentials_secret_ref.name);
        let unusable = |why: &str| Problem::failing("NoCredentials", format!("Secret {key} {why}"));
        let secret = self.context.hub.get::<Secret>(&key).await?.ok_or_else(|| unusable("does not exist"))?;
        let login = match (secret.text("token"), secret.text("username"), secret.text("password")) {
            (Some(key), ..) => Login::ApiKey(key.trim().into()),
            (None, Some(username), Some(password)) => {
                Login::Password { username: username.trim().into(), password: password.into() }
            }
            _ => return Err(unusable("needs key token, or keys username and password").into()),
        };
        let rancher = Address::new(&spec.url, secret.text("ca.crt").unwrap_or_default());
        let session = self.sessions.of(&self.context.writer, Server { dial: rancher.clone(), host: None }, login)?;
        Proxied::new(&rancher, cluster, &mark, session, &self.made_bindings)
    }
}
