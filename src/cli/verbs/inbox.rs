//! The stored requests of both protocols, read with the user's own rights.

use std::sync::Arc;

use crate::client::{Client, Error, ErrorKind, Scope};
use crate::integrations::fleet::registration;
use crate::integrations::ocm::{agent_csrs, view};
use crate::join::policy::glob;
use crate::join::request::JoinRequest;
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::fleet::Registration;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only this protocol
    #[arg(long)]
    pub protocol: Option<Protocol>,
    /// Only this Fleet workspace
    #[arg(short = 'n', long, visible_alias = "namespace", value_name = "NAME")]
    pub workspace: Option<String>,
    /// Only what this Fleet token sent; takes * globs
    #[arg(long, value_name = "NAME")]
    pub token: Option<String>,
    /// Only what this JoinPolicy matched
    #[arg(long, value_name = "NAME")]
    pub policy: Option<String>,
    /// Only requests with this reason code, such as ClusterTaken
    #[arg(long, value_name = "REASON")]
    pub held_for: Option<String>,
}

impl Filters {
    pub fn wants(&self, protocol: Protocol) -> bool {
        let is_about_fleet = self.workspace.is_some() || self.token.is_some();
        self.protocol.is_none_or(|wanted| wanted == protocol) && (protocol == Protocol::Fleet || !is_about_fleet)
    }

    pub fn workspaces(&self) -> Scope {
        Scope::namespace(self.workspace.as_deref().unwrap_or_default())
    }

    /// Whether they can tell one CSR of a cluster from another.
    pub fn picks_requests(&self) -> bool {
        self.policy.is_some() || self.held_for.is_some()
    }

    pub fn keeps(&self, request: &JoinRequest) -> bool {
        self.token.as_ref().is_none_or(|token| !request.spec.token.is_empty() && glob(token, &request.spec.token))
            && self.policy.as_ref().is_none_or(|policy| *policy == request.status.policy)
            && self.held_for.as_ref().is_none_or(|reason| reason == request.status.reason.as_str())
    }
}

/// Lists several kinds, of which a hub need not have all, and a user need not see all.
#[derive(Default)]
pub struct Lister {
    /// Why a kind that exists could not be listed.
    pub forbidden: Vec<String>,
    listed: usize,
}

impl Lister {
    pub async fn list<K: Kind>(
        &mut self,
        hub: &Client,
        is_wanted: bool,
        scope: Scope,
    ) -> Result<Option<Vec<Arc<K>>>, Error> {
        let listed = if is_wanted { hub.list_if_served(&scope).await } else { Ok(None) };
        match listed {
            Err(error) if error.kind() == ErrorKind::Forbidden => self.forbidden.push(error.to_string()),
            Err(error) => return Err(error),
            Ok(None) => {}
            Ok(Some(objects)) => {
                self.listed += 1;
                return Ok(Some(objects.into_iter().map(Arc::new).collect()));
            }
        }
        Ok(None)
    }

    pub fn demand_any(&self) -> anyhow::Result<()> {
        match self.forbidden.first() {
            _ if self.listed > 0 => Ok(()),
            Some(why) => anyhow::bail!("{why}; with rights in one workspace only, name it with --workspace"),
            None => anyhow::bail!("this server has none of the CRDs that were asked for; is it the hub?"),
        }
    }
}

/// `None` is a kind that is unwanted, absent or forbidden.
#[derive(Default)]
pub struct Inbox {
    pub registrations: Option<Vec<Arc<Registration>>>,
    pub csrs: Option<Vec<Arc<Csr>>>,
    pub clusters: Option<Vec<Arc<ManagedCluster>>>,
    pub forbidden: Vec<String>,
}

impl Inbox {
    pub async fn read(hub: &Client, filters: &Filters) -> anyhow::Result<Self> {
        let (mut lister, wants_ocm) = (Lister::default(), filters.wants(Protocol::Ocm));
        let clusters = lister.list(hub, wants_ocm, Scope::all()).await?;
        // Every server has CSRs, but only one with ManagedClusters is an OCM hub.
        let csrs = lister.list(hub, clusters.is_some() || !lister.forbidden.is_empty(), agent_csrs()).await?;
        let registrations = lister.list(hub, filters.wants(Protocol::Fleet), filters.workspaces()).await?;
        lister.demand_any()?;
        Ok(Self { registrations, csrs, clusters, forbidden: lister.forbidden })
    }

    pub fn ocm_requests(&self) -> impl Iterator<Item = JoinRequest> {
        let of_csrs = self.csrs.iter().flatten().filter_map(|csr| view::of_csr(csr));
        of_csrs.chain(self.clusters.iter().flatten().filter_map(|cluster| view::of_aws_cluster(cluster)))
    }

    pub fn requests(&self) -> impl Iterator<Item = JoinRequest> {
        self.registrations.iter().flatten().map(|request| registration::view(request)).chain(self.ocm_requests())
    }
}
