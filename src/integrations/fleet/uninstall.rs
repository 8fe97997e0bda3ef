//! Hands Fleet the registrations and namespaces that were waiting for hubgate.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt};

use super::install::CREDENTIALS_ROLE;
use super::objects;
use super::revoke::carries_a_grant;
use super::{namespaces, registration, shard};
use crate::client::{Client, Edit, Error, Scope};
use crate::integrations::uninstall::Uninstall;
use crate::join::records::GRANT;
use crate::join::request::State;
use crate::kinds::core::ServiceAccount;
use crate::kinds::fleet::{HASH, MANAGEMENT, Registration};
use crate::kinds::rbac::{self, ClusterRoleBinding, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{NAME, USERNAME};
use crate::text::counted;

/// How long an API server may take to notice that the webhook which guards Fleet's label is gone.
const WEBHOOK_GONE_WITHIN: Duration = Duration::from_secs(30);
const BINDINGS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct UninstallFlags {
    /// What becomes of held Fleet requests; needed if there are any
    #[arg(long, value_name = "WHAT")]
    held: Option<Held>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Held {
    /// Hand them to Fleet, which grants them without hubgate's checks
    Release,
    /// Delete them; their agents ask again within 31 minutes
    Delete,
}

/// The registrations that are waiting for hubgate.
#[derive(Default)]
struct Waiting {
    grantable: Vec<Registration>,
    held: Vec<Registration>,
    /// Fleet would grant these too, so they are never handed over.
    denied: Vec<Registration>,
}

impl Waiting {
    async fn read(hub: &Client) -> anyhow::Result<Self> {
        let ours = hub.list_if_served(&Scope::all().labelled(format!("{MANAGEMENT}={NAME}"))).await?;
        let mut waiting = Self::default();
        for request in ours.into_iter().flatten().filter(registration::is_pending) {
            match registration::view(&request).status.state {
                State::Pending => waiting.grantable.push(request),
                State::Denied => waiting.denied.push(request),
                _ => waiting.held.push(request),
            }
        }
        Ok(waiting)
    }
}

/// Fails if requests are held and `--held` does not say what becomes of them.
pub async fn demand_a_choice(uninstall: &Uninstall) -> anyhow::Result<()> {
    let flags: UninstallFlags = uninstall.flags.read()?;
    let held = Waiting::read(&uninstall.hub).await?.held;
    for request in held.iter().map(registration::view) {
        (uninstall.say)(format!(
            "held: {} for cluster {} ({})",
            request.metadata.name, request.spec.cluster, request.status.reason
        ));
    }
    ensure!(
        held.is_empty() || flags.held.is_some(),
        "Fleet would grant {} that hubgate holds; pass --held release or --held delete. Nothing was changed",
        counted(held.len(), "request")
    );
    Ok(())
}

pub async fn hand_back(uninstall: &Uninstall) -> anyhow::Result<()> {
    let hub = &uninstall.hub;
    hand_back_registrations(uninstall).await?;
    for namespace in hub.list_where(&Scope::all(), namespaces::awaits_hand_over).await? {
        namespaces::hand_over(hub, &namespace).await?;
        uninstall.done(format!("handed namespace {} to Fleet", namespace.name()));
    }
    for binding in hub.list_where(&Scope::object(&Key::global(CREDENTIALS_ROLE)), is_our_credentials_binding).await? {
        uninstall.delete(&binding).await?;
    }
    // Last, as it takes longest, and agents keep their rights if it is cut short.
    unshare(uninstall).await
}

/// Gives each agent a binding of its own, as Fleet could not take a deleted cluster out of a shared one.
async fn unshare(uninstall: &Uninstall) -> anyhow::Result<()> {
    let hub = &uninstall.hub;
    let shards = hub.list::<ClusterRoleBinding>(&shard::scope()).await?;
    let mut agents = 0;
    for shard in &shards {
        let accounts = futures::stream::iter(shard.subjects.iter().filter_map(rbac::account_in));
        let binding = accounts.map(|account| bind_alone(hub, account)).buffer_unordered(BINDINGS_AT_ONCE);
        let bound: Vec<bool> =
            binding.try_collect().await.with_context(|| format!("cannot replace {}", shard.name()))?;
        agents += bound.into_iter().filter(|&is_bound| is_bound).count();
        hub.delete(shard).await?;
    }
    if !shards.is_empty() {
        uninstall
            .done(format!("replaced the shared ClusterRoleBindings of {} with one each", counted(agents, "agent")));
    }
    Ok(())
}

/// Returns whether the account is that of a grant.
async fn bind_alone(hub: &Client, account: Key) -> Result<bool, Error> {
    let Some(stored) = hub.get::<Head<ServiceAccount>>(&account).await? else { return Ok(false) };
    let Some(registration) = objects::granted_for(&stored.metadata) else { return Ok(false) };
    let hash = objects::grant_hash(&registration);
    let is_ours = |found: &Meta| found.label(HASH) == Some(&hash);
    let [usual, spare] = objects::own_content_bindings(&registration, &account);
    match hub.create_or_update(&usual, is_ours).await {
        Err(Error::Foreign { .. }) => hub.create_or_update(&spare, is_ours).await?,
        bound => bound?,
    };
    Ok(true)
}

/// It can be in any namespace, so it is known by what it grants and to whom.
fn is_our_credentials_binding(binding: &RoleBinding) -> bool {
    binding.role_ref.name == CREDENTIALS_ROLE && binding.subjects.contains(&rbac::user(USERNAME))
}

/// Reads them again, as more may have come. One that was held only since is deleted, unless told otherwise.
async fn hand_back_registrations(uninstall: &Uninstall) -> anyhow::Result<()> {
    let hub = &uninstall.hub;
    let flags: UninstallFlags = uninstall.flags.read()?;
    let Waiting { grantable: mut released, mut held, denied } = Waiting::read(hub).await?;
    if flags.held == Some(Held::Release) {
        released.append(&mut held);
    }
    for request in held.into_iter().chain(denied) {
        if carries_a_grant(hub, &request).await? {
            (uninstall.say)(format!("kept ClusterRegistration {}, which an agent's rights depend on", request.key()));
        } else {
            uninstall.delete(&request).await?;
        }
    }
    for request in released {
        // In a dry run the webhook is still there, and would refuse.
        if !uninstall.dry_run {
            release(hub, &request).await?;
        }
        uninstall.done(format!("handed ClusterRegistration {} back to Fleet", request.key()));
    }
    Ok(())
}

async fn release(hub: &Client, request: &Registration) -> anyhow::Result<()> {
    let edit = Edit::of(&request.metadata).label(MANAGEMENT, None).annotation(GRANT, None);
    let started = Instant::now();
    while let Err(error) = hub.edit(request, &edit).await
        && !error.is_not_found()
    {
        ensure!(started.elapsed() < WEBHOOK_GONE_WITHIN, "cannot hand back {}: {error}", request.key());
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}
