//! `revoke` for Fleet's Clusters, by name or by the token that they joined with. It marks a Cluster, and the controller
//! takes back its grants.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures::FutureExt;

use super::agent::TO_REGISTER_AGAIN;
use super::{names, registration};
use crate::client::{Client, Scope};
use crate::join::lister::Lister;
use crate::join::options::{Filters, Leak, RevokeOptions, WriteOptions};
use crate::join::protocol::{Confirmation, Found, Lines, Member, Step, Unclear};
use crate::join::records::{Holder, Stamp};
use crate::join::revocation;
use crate::kinds::fleet::{Cluster, REGISTRATION_TOKEN, Registration, Token};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Kind, Meta};
use crate::text::quoted;

const CONFIRM_WITHIN: Duration = Duration::from_secs(30);

impl Member for Cluster {
    fn protocol(&self) -> Protocol {
        Protocol::Fleet
    }

    fn metadata(&self) -> &Meta {
        &self.metadata
    }

    fn is_called(&self, name: &str) -> bool {
        self.name() == name || self.spec.client_id == name || self.key().to_string() == name
    }

    fn revoke<'a>(&'a self, hub: &'a Client, options: &'a RevokeOptions, lines: &'a mut Lines) -> Step<'a> {
        revoke(hub, self, options, lines).boxed_local()
    }
}

pub(super) async fn list(lister: &mut Lister, filters: &Filters) -> anyhow::Result<Vec<Arc<dyn Member>>> {
    let clusters = lister.list::<Cluster>(&filters.workspaces()).await?.objects().unwrap_or_default();
    Ok(clusters.into_iter().map(|cluster| cluster as Arc<dyn Member>).collect())
}

async fn revoke(hub: &Client, cluster: &Cluster, options: &RevokeOptions, lines: &mut Lines) -> anyhow::Result<()> {
    let key = cluster.key();
    let mark = revocation::mark(&cluster.metadata, &options.write);
    hub.edit(cluster, &mark).await.with_context(|| format!("Cluster {key}"))?;
    lines.push(options.write.done(format!("revoked Cluster {key} (clientID {})", quoted(&cluster.spec.client_id))));
    if options.leak.is_none()
        && let Some(token) = token_of(cluster)
        && !token.starts_with(names::IMPORT_TOKEN_PREFIX)
    {
        lines.push(format!(
            "  It joined with token {token}. If it still has that, it can ask again under another clientID: rotate the token."
        ));
    }
    Ok(())
}

fn token_of(cluster: &Cluster) -> Option<String> {
    Holder::of(&cluster.metadata)?.token
}

/// The token goes first, so that no cluster can join behind the list.
pub(super) async fn withdraw_token(
    hub: &Client,
    filters: &Filters,
    leak: &Leak,
    options: &WriteOptions,
    lines: &mut Lines,
) -> anyhow::Result<Option<Vec<Found<dyn Member>>>> {
    let name = leak.token.as_str();
    let scope = filters.workspaces();
    let tokens = hub.list_where(&scope, |token: &Token| token.name() == name).await?;
    let users = hub.list_where(&scope, |cluster: &Cluster| token_of(cluster).as_deref() == Some(name)).await?;
    let mut workspaces = BTreeSet::new();
    workspaces.extend(tokens.iter().map(|token| token.metadata.namespace.as_str()));
    workspaces.extend(users.iter().map(|cluster| cluster.metadata.namespace.as_str()));
    let workspace = match Vec::from_iter(workspaces)[..] {
        [] => return Ok(None),
        [workspace] => workspace,
        ref several => bail!("there is a token {name} in {}; pick one with --workspace", several.join(" and ")),
    };
    for token in &tokens {
        hub.delete(token).await?;
        lines.push(options.done(format!("deleted token {}; create it again for a new secret", token.key())));
    }
    Ok(Some(suspects(hub, &Scope::namespace(workspace), leak).await?))
}

async fn suspects(hub: &Client, workspace: &Scope, leak: &Leak) -> anyhow::Result<Vec<Found<dyn Member>>> {
    let is_recent =
        |granted: &Registration| registration::is_in_use(granted) && granted.metadata.created() >= leak.since;
    let mut recent_grants = HashMap::new();
    for granted in hub.list_where(workspace, is_recent).await? {
        recent_grants.insert(registration::cluster_of(&granted), granted.metadata);
    }
    let mut suspects: Vec<Found<dyn Member>> = Vec::new();
    for cluster in hub.list::<Cluster>(workspace).await? {
        match used_leaked_token(&cluster, recent_grants.get(cluster.name()), leak) {
            Ok(true) => suspects.push(Ok(Arc::new(cluster))),
            Ok(false) => {}
            Err(unclear) => suspects.push(Err(unclear)),
        }
    }
    Ok(suspects)
}

/// `recent_grant` is the cluster's registration, if that is from after the leak.
fn used_leaked_token(cluster: &Cluster, recent_grant: Option<&Meta>, leak: &Leak) -> Result<bool, Unclear> {
    let leaked = Some(leak.token.as_str());
    if let Some(holder) = Holder::of(&cluster.metadata) {
        return Ok(holder.token.as_deref() == leaked && holder.at >= leak.since);
    }
    // Fleet admitted it. Only a stamp proves the token; the label is the agent's own claim.
    let Some(granted) = recent_grant else { return Ok(false) };
    match Stamp::of(granted) {
        Some(stamp) => Ok(stamp.token.as_deref() == leaked),
        None if granted.label(REGISTRATION_TOKEN) == leaked => Ok(true),
        None => Err(Unclear(format!(
            "Fleet admitted Cluster {} in that time, with a token that cannot be told; check it yourself",
            cluster.key()
        ))),
    }
}

/// The leader deletes a revoked Cluster's registrations, and with them its rights.
pub(super) async fn confirm_revoked(
    hub: &Client,
    filters: &Filters,
    clusters: Vec<Key>,
) -> anyhow::Result<Confirmation> {
    let revoked = HashSet::<Key>::from_iter(clusters);
    let remains = |granted: &Registration| {
        registration::is_in_use(granted)
            && revoked.contains(&Key::new(&granted.metadata.namespace, &registration::cluster_of(granted)))
    };
    let started = Instant::now();
    while let Some(granted) = hub.list_where(&filters.workspaces(), remains).await?.pop() {
        if started.elapsed() > CONFIRM_WITHIN {
            let key = granted.key();
            return Ok(Confirmation::Overdue {
                problem: format!("registration {key} is still there; is hubgate running, and not just observing?"),
                remedy: format!(
                    "To end its rights by hand: kubectl delete clusterregistration -n {} {}",
                    key.namespace, key.name
                ),
            });
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    let advice = vec![
        format!("A revoked agent does not ask again by itself: {TO_REGISTER_AGAIN}."),
        "Then `hubgate accept NAME --force` admits it.".into(),
    ];
    Ok(Confirmation::Done { advice })
}
