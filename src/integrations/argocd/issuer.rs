//! Whoever makes a cluster's tokens: the member's own API server, or Rancher.

use std::time::Duration;

use super::ArgoCd;
use super::account::Account;
use super::export::{Export, Terms};
use super::failures::Failures;
use super::rancher::Proxied;
use super::secret::Rights;
use super::source::Route;
use crate::client::ErrorKind;
use crate::credentials::ledger::Problem;
use crate::credentials::member::{Address, Member};
use crate::kinds::Key;
use crate::runtime::clock::Timestamp;

/// A new token. Has no `Debug`.
pub struct Issued {
    pub id: String,
    pub token: String,
    /// As the issuer granted it, which may be less than was asked for.
    pub life: Duration,
    pub at: Timestamp,
}

pub enum Issuer {
    Member(Box<Account>),
    Rancher(Box<Proxied>),
}

/// Evaluates `$call` on whichever issuer this is.
macro_rules! either {
    ($self:expr, $issuer:ident => $call:expr) => {
        match $self {
            Issuer::Member($issuer) => $call,
            Issuer::Rancher($issuer) => $call,
        }
    };
}

impl Issuer {
    /// What Argo CD connects to.
    pub fn address(&self) -> &Address {
        either!(self, issuer => &issuer.address)
    }

    /// The name of `token`, if it has the form of this issuer's.
    pub fn id_of(&self, token: &str) -> Option<String> {
        match self {
            Self::Member(_) => Account::anchor_of(token),
            Self::Rancher(_) => {
                token.split_once(':').map(|(name, _)| name).filter(|name| name.contains("token-")).map(Into::into)
            }
        }
    }

    /// Uses `token` as Argo CD will.
    pub async fn try_token(&self, token: &str) -> anyhow::Result<()> {
        either!(self, issuer => issuer.try_token(token).await)
    }

    /// Whether token `id` is dead, given the `error` with which trying it failed.
    pub async fn is_dead(&self, id: &str, error: &anyhow::Error) -> anyhow::Result<bool> {
        match self {
            // From Rancher 2.9 on, the proxy's answer to a dead token is the same as to one without rights.
            Self::Rancher(proxied) if ErrorKind::of(error) == ErrorKind::Forbidden => Ok(!proxied.is_alive(id).await?),
            _ => Ok(ErrorKind::of(error) == ErrorKind::Unauthorized),
        }
    }

    /// Gives the tokens' owner the rights in `terms`, in place of the `former` ones.
    pub async fn grant(&self, terms: &Terms, former: Option<&Rights>) -> anyhow::Result<Rights> {
        let binding = match self {
            Self::Member(account) => account.grant(terms).await.map(|()| None)?,
            Self::Rancher(proxied) => {
                proxied.grant(&terms.role, former.and_then(|rights| rights.binding.as_deref())).await?
            }
        };
        Ok(Rights { role: terms.role.clone(), namespaces: terms.namespaces.clone(), binding })
    }

    /// Never retried here: a call that failed may have made a token all the same.
    pub async fn mint(&self, ttl: Duration) -> anyhow::Result<Issued> {
        either!(self, issuer => issuer.mint(ttl).await)
    }

    pub async fn revoke(&self, id: &str) -> anyhow::Result<()> {
        either!(self, issuer => issuer.revoke_where(&|found| found == id).await)
    }

    /// Revokes every token with this cluster's mark, recorded or not, but those in `kept`.
    pub async fn revoke_all_but(&self, kept: &[String]) -> anyhow::Result<()> {
        either!(self, issuer => issuer.revoke_where(&|found| !kept.iter().any(|id| id == found)).await)
    }

    pub async fn withdraw(&self, rights: &Rights) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        failures.note(self.revoke_all_but(&[]).await);
        failures.note(match self {
            Self::Member(account) => account.remove().await,
            Self::Rancher(proxied) => proxied.unbind(rights.binding.as_deref()).await,
        });
        failures.into_result()
    }
}

impl ArgoCd {
    /// Reads the hub alone: nothing is asked of the member or of Rancher yet.
    pub(super) async fn issuer(&self, route: &Route, export: Option<&Export>, mark: String) -> anyhow::Result<Issuer> {
        match route {
            Route::Kubeconfig { namespace, name } => {
                let member = Member::read(&self.context.hub, &Key::new(namespace, name)).await?;
                if member.address.url.contains("/k8s/clusters/") {
                    let message = "its kubeconfig goes through Rancher's proxy, which takes only Rancher's tokens; export it with kind Rancher";
                    return Err(Problem::failing("NeedsRancher", message).into());
                }
                Ok(Issuer::Member(Account::new(&self.context.writer, member, mark)?.into()))
            }
            Route::Rancher { id } => Ok(Issuer::Rancher(self.through_rancher(export, id, mark).await?.into())),
            Route::Verrazzano { id } => Ok(Issuer::Rancher(self.through_verrazzano(id, mark).await?.into())),
        }
    }
}
