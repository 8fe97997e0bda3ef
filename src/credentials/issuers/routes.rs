//! Finds the issuer at the end of a cluster's route.

use super::account::Account;
use super::issuer::Issuer;
use super::rancher::{Administrator, MadeBindings, Proxied};
use crate::credentials::context::Context;
use crate::credentials::error::{Error, Result};
use crate::credentials::member::Member;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rancher::{RancherSpec, Server, clusters};
use crate::credentials::sources::{Route, verrazzano};
use crate::credentials::token::Mark;
use crate::kinds::Key;

pub struct Issuers {
    context: Context,
    verrazzano_ingress_host: String,
    made_bindings: MadeBindings,
}

impl Issuers {
    pub fn new(context: &Context, verrazzano_ingress_host: String) -> Self {
        Self { context: context.clone(), verrazzano_ingress_host, made_bindings: MadeBindings::default() }
    }

    /// Reads the hub alone: nothing is asked of the member or of Rancher yet.
    pub async fn find(&self, route: &Route, rancher: Option<&RancherSpec>, mark: Mark) -> Result<Issuer> {
        match route {
            Route::Kubeconfig { namespace, name } => self.through_kubeconfig(&Key::new(namespace, name), mark).await,
            Route::Rancher { id } => self.through_rancher(rancher, id, mark).await,
            Route::Verrazzano { id } => self.through_verrazzano(id, mark).await,
        }
    }

    async fn through_kubeconfig(&self, secret: &Key, mark: Mark) -> Result<Issuer> {
        let member = Member::read(&self.context.hub, secret).await?;
        if clusters::is_behind_proxy(&member.address.url) {
            let message = "its kubeconfig goes through Rancher's proxy, which takes only Rancher's tokens; \
                           export it with kind Rancher";
            return Err(Problem::failing(Reason::NeedsRancher, message).into());
        }
        let account = Account::new(&self.context.writer, member, mark)?;
        Ok(Issuer::Member(account.into()))
    }

    async fn through_rancher(&self, spec: Option<&RancherSpec>, cluster: &str, mark: Mark) -> Result<Issuer> {
        let Context { hub, writer, rancher: sessions, .. } = &self.context;
        let spec = spec.ok_or_else(|| Error::other("no export says where Rancher is"))?;
        let (address, login) = spec.read(hub).await?;
        let owner = sessions.of(writer, Server { dial: address.clone(), host: None }, login)?;
        let proxied = Proxied::new(&address, cluster, mark, owner, None, self.made_bindings.clone())?;
        Ok(Issuer::Rancher(proxied.into()))
    }

    async fn through_verrazzano(&self, cluster: &str, mark: Mark) -> Result<Issuer> {
        let Context { hub, writer, rancher: sessions, .. } = &self.context;
        let verrazzano::Access { rancher, admin, owner } =
            verrazzano::access(hub, writer, sessions, &self.verrazzano_ingress_host, cluster).await?;
        let administrator = Administrator { session: admin, hub: hub.clone(), owner_username: verrazzano::OWNER };
        let proxied = Proxied::new(&rancher, cluster, mark, owner, Some(administrator), self.made_bindings.clone())?;
        Ok(Issuer::Rancher(proxied.into()))
    }
}
