//! Verrazzano's managed cluster, and the way to the Rancher that Verrazzano installs.

use std::sync::Arc;

use super::source::{Exportable, Route, SourceKind};
use crate::client::{Client, Scope};
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::member::Address;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rancher::{Login, Server, Session, Sessions};
use crate::credentials::trim;
use crate::kinds::Key;
use crate::kinds::core::Secret;
use crate::kinds::verrazzano::{Ingress, Install, ManagedCluster};

/// The Service of Verrazzano's ingress controller.
pub const INGRESS_HOST: &str = "ingress-controller-ingress-nginx-controller.verrazzano-ingress-nginx";
/// The Rancher user that Verrazzano makes to own the tokens.
pub const OWNER: &str = "vz-argoCD-reg";

impl Exportable for ManagedCluster {
    const SOURCE: SourceKind = SourceKind::Verrazzano;

    /// The ID may be empty: what to say then depends on the Verrazzano install.
    fn route(&self) -> Result<Route, Problem> {
        Ok(Route::Verrazzano { id: self.status.rancher_registration.cluster_id.clone() })
    }

    fn trim_for_cache(&mut self) -> bool {
        trim::selectable_meta(&mut self.metadata, &[]);
        let status = &mut self.status;
        trim::text(&mut status.state);
        trim::text(&mut status.rancher_registration.cluster_id);
        trim::text(&mut status.argocd_registration.status);
        trim::text(&mut status.argocd_registration.message);
        status.argocd_registration.last_set_timestamp = None;
        true
    }
}

/// Verrazzano's Rancher, and its two users.
pub struct Access {
    /// Rancher as a consumer reaches it.
    pub rancher: Address,
    /// The session that checks the cluster and binds the role.
    pub admin: Arc<Session>,
    /// The session of [`OWNER`].
    pub owner: Arc<Session>,
}

/// Reads the hub alone. `cluster` is the managed cluster's ID in Rancher, and `ingress_host` is where we dial Rancher.
pub async fn access(
    hub: &Client,
    writer: &Client,
    sessions: &Sessions,
    ingress_host: &str,
    cluster: &str,
) -> Result<Access> {
    let unavailable = |error: Error| error.with_reason(Reason::RancherUnavailable);
    let install = read_install(hub).await.map_err(unavailable)?;
    check_ready(&install, cluster)?;
    let (rancher, server) = find_rancher(hub, &install, ingress_host).await.map_err(unavailable)?;

    let admin_secret = Key::new("cattle-system", "rancher-admin-secret");
    let admin = read_login(hub, "admin", &admin_secret).await.map_err(unavailable)?;
    let admin = sessions.of(writer, server.clone(), admin).map_err(unavailable)?;

    let owner_secret = Key::new("verrazzano-mc", "verrazzano-argocd-secret");
    let owner = read_login(hub, OWNER, &owner_secret).await?;
    let owner = sessions.of(writer, server, owner)?;
    Ok(Access { rancher, admin, owner })
}

async fn read_install(hub: &Client) -> Result<Install> {
    let installs = hub.list::<Install>(&Scope::all()).await?;
    installs.into_iter().next().ok_or_else(|| Error::other("there is no Verrazzano resource"))
}

/// The messages for waiting are Verrazzano's own, and go into the managed cluster's status.
fn check_ready(install: &Install, cluster: &str) -> Result<(), Problem> {
    let components = &install.spec.components;
    if components.argocd.enabled != Some(true) {
        let message = "Argo CD is not enabled in the Verrazzano resource";
        return Err(Problem::new(Health::Paused, Reason::DisabledInVerrazzano, message));
    }
    if components.rancher.enabled == Some(false) {
        return Err(Problem::waiting("Skipping Argo CD cluster registration due to Rancher not installed"));
    }
    if cluster.is_empty() {
        return Err(Problem::waiting("Waiting for Rancher manifest to be applied on the managed cluster"));
    }
    Ok(())
}

/// Rancher as a consumer reaches it, and as we do: through the ingress controller's Service, with the same trust.
async fn find_rancher(hub: &Client, install: &Install, ingress_host: &str) -> Result<(Address, Server)> {
    let url = &install.status.instance.rancher_url;
    if url.is_empty() {
        return Err(Error::other("the Verrazzano resource has no status.instance.rancherUrl"));
    }
    let ingress = hub.get::<Ingress>(&Key::new("cattle-system", "rancher")).await?;
    let Some(host) = ingress.and_then(|ingress| ingress.spec.rules?.into_iter().next()?.host) else {
        return Err(Error::other("Ingress cattle-system/rancher is missing or has no host"));
    };
    let rancher = Address::new(url, &read_authorities(hub).await?);
    let dial = Address { url: format!("https://{ingress_host}"), server_name: Some(host.clone()), ..rancher.clone() };
    Ok((rancher, Server { dial, host: Some(host) }))
}

async fn read_authorities(hub: &Client) -> Result<String> {
    let mut authorities = Vec::new();
    for (namespace, name, key) in
        [("cattle-system", "tls-rancher-ingress", "ca.crt"), ("verrazzano-system", "verrazzano-tls-ca", "cacerts.pem")]
    {
        let secret = hub.get::<Secret>(&Key::new(namespace, name)).await?;
        if let Some(pem) = secret.as_ref().and_then(|secret| secret.text(key)) {
            authorities.push(format!("{}\n", pem.trim_end()));
        }
    }
    authorities.dedup();
    Ok(authorities.concat())
}

async fn read_login(hub: &Client, username: &str, secret: &Key) -> Result<Login> {
    let stored = hub.get::<Secret>(secret).await?;
    match stored.as_ref().and_then(|stored| stored.text("password")) {
        Some(password) => Ok(Login::Password { username: username.into(), password: password.into() }),
        None => Err(Error::other(format!("Secret {secret} is missing or has no password"))),
    }
}
