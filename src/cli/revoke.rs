//! `hubgate revoke`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use super::verbs::inbox::{Filters, Lister};
use super::verbs::{self, Lines, Writing};
use super::{note, say};
use crate::client::{Client, Edit, Scope};
use crate::integrations::fleet::{TO_REGISTER_AGAIN, names, registration};
use crate::integrations::ocm::accepting;
use crate::join::records::{Holder, REVOKED, REVOKED_BY, Record, Signature, Stamp};
use crate::kinds::fleet::{Cluster, REGISTRATION_TOKEN, Registration, Token};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Meta};
use crate::runtime::clock::{self, Timestamp};
use crate::text::quoted;

const CONFIRM_WITHIN: Duration = Duration::from_secs(30);

/// End a cluster's rights, and keep it from simply joining again
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate revoke store-17 --reason 'stolen on 3 May'
  hubgate revoke --token stores --since 2027-05-03T14:00:00Z --dry-run
  hubgate revoke --token stores --since 36h")]
pub struct Args {
    /// A Cluster's or ManagedCluster's name, or a Fleet clientID
    #[arg(value_name = "CLUSTER", required_unless_present = "token")]
    clusters: Vec<String>,
    /// Delete this leaked Fleet token, and revoke the clusters that joined with it
    #[arg(long, value_name = "NAME", requires = "since", conflicts_with_all = ["clusters", "protocol"])]
    token: Option<String>,
    /// When the token leaked: an RFC 3339 time, a date in UTC, or a duration ago
    #[arg(long, value_name = "TIME", requires = "token", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only this protocol
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Only this Fleet workspace
    #[arg(short = 'n', long, visible_alias = "namespace", value_name = "NAME")]
    workspace: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || clock::now().checked_sub(clock::parse_duration(text).ok()?).ok();
    let moment = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok().or_else(ago);
    match moment.ok_or("it must be like 2027-05-03T14:00:00Z, 2027-05-03 or 36h")? {
        moment if moment > clock::now() => Err("it is in the future"),
        moment => Ok(moment),
    }
}

enum Target {
    Fleet(Arc<Cluster>),
    Ocm(Arc<ManagedCluster>),
    Unclear(String),
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let hub = self.writing.open().await?;
        let filters = Filters { protocol: self.protocol, workspace: self.workspace.clone(), ..Default::default() };
        let targets = match self.token.as_ref().zip(self.since) {
            Some((token, since)) => self.withdraw_token(&hub, &filters, token, since).await?,
            None => self.named(&hub, &filters).await?,
        };
        let result = verbs::for_each(&targets, async |target, lines| self.revoke(&hub, target, lines).await).await;
        let fleet: Vec<_> = targets
            .iter()
            .filter_map(|target| if let Target::Fleet(cluster) = target { Some(&**cluster) } else { None })
            .collect();
        if result.is_ok() && !self.writing.dry_run && !fleet.is_empty() {
            confirm(&hub, &filters, &fleet).await?;
            say(format!("A revoked agent does not ask again by itself: {TO_REGISTER_AGAIN}."));
            say("Then `hubgate accept NAME --force` admits it.");
        }
        result
    }

    async fn named(&self, hub: &Client, filters: &Filters) -> anyhow::Result<Vec<Target>> {
        let mut lister = Lister::default();
        let fleet = lister
            .list::<Cluster>(hub, filters.wants(Protocol::Fleet), filters.workspaces())
            .await?
            .unwrap_or_default();
        let ocm =
            lister.list::<ManagedCluster>(hub, filters.wants(Protocol::Ocm), Scope::all()).await?.unwrap_or_default();
        lister.demand_any()?;
        let find = |name: &String| {
            let fleet = fleet.iter().filter(|cluster| {
                cluster.name() == name || cluster.spec.client_id == *name || cluster.key().to_string() == *name
            });
            let ocm = ocm.iter().filter(|cluster| cluster.name() == name).cloned().map(Target::Ocm);
            let mut found = fleet.cloned().map(Target::Fleet).chain(ocm);
            match (found.next(), found.next()) {
                (Some(target), None) => target,
                (None, _) => Target::Unclear(format!("there is no cluster {}", quoted(name))),
                _ => Target::Unclear(format!(
                    "{} names several clusters; add --protocol, or name one as WORKSPACE/NAME",
                    quoted(name)
                )),
            }
        };
        Ok(self.clusters.iter().map(find).collect())
    }

    /// The token goes first, so that no cluster can join behind the list.
    async fn withdraw_token(
        &self,
        hub: &Client,
        filters: &Filters,
        name: &str,
        since: Timestamp,
    ) -> anyhow::Result<Vec<Target>> {
        let scope = filters.workspaces();
        let joined_with =
            |cluster: &Cluster| Holder::of(&cluster.metadata).filter(|holder| holder.token.as_deref() == Some(name));
        let tokens = hub.list_where(&scope, |token: &Token| token.name() == name).await?;
        let users = hub.list_where(&scope, |cluster| joined_with(cluster).is_some()).await?;
        let workspaces: BTreeSet<_> = tokens
            .iter()
            .map(Kind::meta)
            .chain(users.iter().map(Kind::meta))
            .map(|meta| meta.namespace.as_str())
            .collect();
        let workspace = match workspaces.into_iter().collect::<Vec<_>>()[..] {
            [workspace] => workspace,
            [] => bail!("there is no token {}, and no cluster joined with one of that name", quoted(name)),
            ref several => bail!("there is a token {name} in {}; pick one with --workspace", several.join(" and ")),
        };
        for token in &tokens {
            hub.delete(token).await?;
            say(self.writing.done(format!("deleted token {}; create it again for a new secret", token.key())));
        }
        let scope = Scope::namespace(workspace);
        let is_recent =
            |granted: &Registration| registration::is_in_use(granted) && granted.metadata.created() >= since;
        let recent: HashMap<_, _> = hub
            .list_where(&scope, is_recent)
            .await?
            .into_iter()
            .map(|granted| (registration::cluster_of(&granted), granted.metadata))
            .collect();
        let suspect = |cluster: Cluster| {
            let is_suspect = match Holder::of(&cluster.metadata) {
                Some(holder) => holder.token.as_deref() == Some(name) && holder.at >= since,
                // Fleet admitted it. Only a stamp proves the token; the label is the agent's own claim.
                None => match (recent.get(cluster.name())?, recent.get(cluster.name()).and_then(Stamp::of)) {
                    (_, Some(stamp)) => stamp.token.as_deref() == Some(name),
                    (granted, None) if granted.label(REGISTRATION_TOKEN) == Some(name) => true,
                    _ => {
                        return Some(Target::Unclear(format!(
                            "Fleet admitted Cluster {} in that time, with a token that cannot be told; check it yourself",
                            cluster.key()
                        )));
                    }
                },
            };
            is_suspect.then(|| Target::Fleet(cluster.into()))
        };
        let suspects: Vec<_> = hub.list(&scope).await?.into_iter().filter_map(suspect).collect();
        if suspects.is_empty() {
            say(format!("No cluster has joined with it since {since:.0}."));
        }
        Ok(suspects)
    }

    async fn revoke(&self, hub: &Client, target: &Target, lines: &mut Lines) -> anyhow::Result<()> {
        let mark = |meta: &Meta| {
            Edit::of(meta)
                .annotation(REVOKED, Some(self.writing.reason.as_deref().unwrap_or("revoked")))
                .annotation(REVOKED_BY, None)
        };
        let stored = match target {
            Target::Fleet(cluster) => cluster.meta(),
            Target::Ocm(cluster) => cluster.meta(),
            Target::Unclear(why) => bail!("{why}"),
        };
        // A second revocation would sign over the first one's record.
        if let Some(Signature { by, at, .. }) =
            Signature::read(stored, REVOKED_BY).filter(|_| stored.annotation(REVOKED).is_some())
        {
            lines.push(format!("{} was already revoked by {by} at {at:.0}", stored.name));
            return Ok(());
        }
        match target {
            Target::Fleet(cluster) => {
                hub.edit(&**cluster, &mark(&cluster.metadata))
                    .await
                    .with_context(|| format!("Cluster {}", cluster.key()))?;
                lines.push(self.writing.done(format!(
                    "revoked Cluster {} (clientID {})",
                    cluster.key(),
                    quoted(&cluster.spec.client_id)
                )));
                let token =
                    Holder::of(&cluster.metadata).and_then(|holder| holder.token).filter(|_| self.token.is_none());
                let token = token.filter(|token| !token.starts_with(names::IMPORT_TOKEN_PREFIX));
                lines.extend(token.map(|token| format!("  It joined with token {token}. If it still has that, it can ask again under another clientID: rotate the token.")));
            }
            Target::Ocm(cluster) => {
                hub.edit(&**cluster, &mark(&cluster.metadata).spec(&accepting(false)))
                    .await
                    .with_context(|| format!("ManagedCluster {}", cluster.name()))?;
                lines.push(self.writing.done(format!("revoked ManagedCluster {}", cluster.name())));
                lines.push("  Its certificate stays valid, so keep the ManagedCluster: that is what keeps the name from being used again.".into());
            }
            Target::Unclear(_) => {}
        }
        Ok(())
    }
}

/// The leader deletes a revoked Cluster's registrations, and with them its rights.
async fn confirm(hub: &Client, filters: &Filters, clusters: &[&Cluster]) -> anyhow::Result<()> {
    let revoked: HashSet<_> = clusters.iter().map(|cluster| cluster.key()).collect();
    let remains = |granted: &Registration| {
        registration::is_in_use(granted)
            && revoked.contains(&Key::new(&granted.metadata.namespace, &registration::cluster_of(granted)))
    };
    let started = std::time::Instant::now();
    while let Some(granted) = hub.list_where(&filters.workspaces(), remains).await?.pop() {
        if started.elapsed() > CONFIRM_WITHIN {
            note(format!(
                "To end its rights by hand: kubectl delete clusterregistration -n {} {}",
                granted.metadata.namespace,
                granted.name()
            ));
            bail!("registration {} is still there; is hubgate running, and not just observing?", granted.key());
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}
