//! Verrazzano's way to Rancher, and the status that it expects on a managed cluster.

use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;

use super::ArgoCd;
use super::failures::Incomplete;
use super::rancher::{Holder, Login, Proxied, Server, Session, ensure_binding};
use crate::client::{Client, Edit, Scope};
use crate::credentials::courier::REVERTED;
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::credentials::member::Address;
use crate::kinds::core::Secret;
use crate::kinds::rancher::User;
use crate::kinds::verrazzano::{ArgoCdRegistration, Ingress, Install, ManagedClusterStatus};
use crate::kinds::{Key, Kind, nullable};
use crate::runtime::clock;

const OWNER: &str = "vz-argoCD-reg";
/// Reasons of problems that map to a status other than the general failure.
const DISABLED: &str = "ArgoCDDisabled";
const NO_RANCHER: &str = "RancherUnavailable";
const NO_BINDING: &str = "BindingFailed";

fn pending(message: impl AsRef<str>) -> Problem {
    Problem::new(Health::Pending, "Waiting", message)
}

fn because(reason: &str) -> impl Fn(anyhow::Error) -> Problem {
    move |error| Problem { reason: reason.into(), ..Problem::of(&error) }
}

/// Rancher's administrator, who checks the cluster and binds the tokens' owner.
pub struct Registrar {
    hub: Client,
    pub admin: Arc<Session>,
}

impl Registrar {
    pub async fn grant(
        &self,
        cluster: &str,
        mark: &str,
        role: &str,
        former: Option<&str>,
    ) -> anyhow::Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct State {
            state: String,
            #[serde(default, deserialize_with = "nullable")]
            agent_image: String,
        }
        let reply = self.admin.get(&format!("/v3/clusters/{cluster}")).await.map_err(because(NO_RANCHER))?;
        let State { state, agent_image } = reply.json().map_err(|error| pending(format!("{error:#}")))?;
        // A new cluster is `active` for a moment before it has an agent.
        if state != "active" || agent_image.is_empty() {
            return Err(pending(format!(
                "Waiting for managed cluster with id {cluster} to become active before registering in Argo CD"
            ))
            .into());
        }
        let bind = async {
            let owner = self.hub.list_where(&Scope::all(), |user: &User| user.username == OWNER).await?.pop();
            let owner = owner.with_context(|| format!("Rancher has no user {OWNER}"))?;
            ensure_binding(&self.admin, &Holder { user: owner.name(), cluster, mark }, role, former).await
        };
        bind.await.map_err(|error| {
            let incomplete = error.downcast_ref::<Incomplete>().copied();
            let problem = anyhow::Error::from(because(NO_BINDING)(error));
            match incomplete {
                Some(incomplete) => problem.context(incomplete),
                None => problem,
            }
        })
    }
}

impl ArgoCd {
    pub(super) async fn through_verrazzano(&self, cluster: &str, mark: String) -> anyhow::Result<Proxied> {
        let installs = self.context.hub.list::<Install>(&Scope::all()).await;
        let install = installs
            .map_err(Into::into)
            .and_then(|all| all.into_iter().next().context("there is no Verrazzano resource"))
            .map_err(because(NO_RANCHER))?;
        let components = &install.spec.components;
        if components.argocd.enabled != Some(true) {
            return Err(
                Problem::new(Health::Paused, DISABLED, "Argo CD is not enabled in the Verrazzano resource").into()
            );
        }
        if components.rancher.enabled == Some(false) {
            return Err(pending("Skipping Argo CD cluster registration due to Rancher not installed").into());
        }
        if cluster.is_empty() {
            return Err(pending("Waiting for Rancher manifest to be applied on the managed cluster").into());
        }
        let (rancher, server) = self.find_rancher(&install).await.map_err(because(NO_RANCHER))?;
        let admin = self
            .session_of(&server, "admin", Key::new("cattle-system", "rancher-admin-secret"))
            .await
            .map_err(because(NO_RANCHER))?;
        let owner = self.session_of(&server, OWNER, Key::new("verrazzano-mc", "verrazzano-argocd-secret")).await?;
        let mut proxied = Proxied::new(&rancher, cluster, &mark, owner, &self.made_bindings)?;
        proxied.registrar = Some(Registrar { hub: self.context.hub.clone(), admin });
        Ok(proxied)
    }

    /// Rancher as Argo CD reaches it, and as we do: through the ingress controller's Service, with the same trust.
    async fn find_rancher(&self, install: &Install) -> anyhow::Result<(Address, Server)> {
        let (hub, url) = (&self.context.hub, &install.status.instance.rancher_url);
        anyhow::ensure!(!url.is_empty(), "the Verrazzano resource has no status.instance.rancherUrl");
        let ingress = hub.get::<Ingress>(&Key::new("cattle-system", "rancher")).await?;
        let host = ingress
            .and_then(|ingress| ingress.spec.rules?.into_iter().next()?.host)
            .context("Ingress cattle-system/rancher is missing or has no host")?;
        let mut authorities = Vec::new();
        for (namespace, name, key) in [
            ("cattle-system", "tls-rancher-ingress", "ca.crt"),
            ("verrazzano-system", "verrazzano-tls-ca", "cacerts.pem"),
        ] {
            let secret = hub.get::<Secret>(&Key::new(namespace, name)).await?;
            authorities
                .extend(secret.as_ref().and_then(|secret| secret.text(key)).map(|pem| format!("{}\n", pem.trim_end())));
        }
        authorities.dedup();
        let rancher = Address::new(url, &authorities.concat());
        let dial = Address {
            url: format!("https://{}", self.settings.verrazzano_ingress_host),
            server_name: Some(host.clone()),
            ..rancher.clone()
        };
        Ok((rancher, Server { dial, host: Some(host) }))
    }

    async fn session_of(&self, server: &Server, username: &str, secret: Key) -> anyhow::Result<Arc<Session>> {
        let stored = self.context.hub.get::<Secret>(&secret).await?;
        let password = stored
            .as_ref()
            .and_then(|stored| stored.text("password"))
            .with_context(|| format!("Secret {secret} is missing or has no password"))?;
        self.sessions.of(
            &self.context.writer,
            server.clone(),
            Login::Password { username: username.into(), password: password.into() },
        )
    }

    /// Writes only what is news.
    pub(super) async fn tell_verrazzano(&self, cluster: &Key, problem: Option<&Problem>) -> anyhow::Result<()> {
        let (status, message) = match problem {
            None => ("Completed", "Successfully registered managed cluster in ArgoCD"),
            Some(problem) if problem.reason == DISABLED => return Ok(()),
            Some(problem) if problem.health == Health::Pending => {
                ("PendingRancherClusterRegistration", problem.message.as_str())
            }
            Some(problem) if problem.reason == NO_RANCHER || problem.reason == REVERTED => {
                ("Failed", problem.message.as_str())
            }
            Some(problem) if problem.reason == NO_BINDING => {
                ("Failed", "Failed to update Argo CD ClusterRoleBindingTemplate")
            }
            Some(_) => ("Failed", "Failed to create Argo CD cluster secret"),
        };
        let Some(cluster) = self.sources.verrazzano.get(cluster) else { return Ok(()) };
        let stored = &cluster.status;
        if (stored.argocd_registration.status.as_str(), stored.argocd_registration.message.as_str())
            != (status, message)
        {
            let argocd_registration = ArgoCdRegistration {
                status: status.into(),
                message: message.into(),
                last_set_timestamp: Some(format!("{:.0}", clock::now())),
            };
            // The schema demands a state of whoever writes the status first.
            let state = if stored.state.is_empty() { "Pending".into() } else { String::new() };
            let edit = Edit::if_unchanged(&cluster.metadata).status(&ManagedClusterStatus {
                state,
                argocd_registration,
                ..Default::default()
            });
            self.sources.verrazzano.wrote(self.context.writer.edit(&*cluster, &edit).await?);
        }
        Ok(())
    }
}
