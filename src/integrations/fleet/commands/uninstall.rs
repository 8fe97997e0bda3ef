//! Hands Fleet the registrations and namespaces that were waiting for hubgate, apart from those of revoked clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::revoke::title;
use super::unshare;
use crate::client::{Client, Edit, Scope};
use crate::integrations::fleet::caches::indexes::within;
use crate::integrations::fleet::install::CREDENTIALS_ROLE;
use crate::integrations::fleet::objects::bindings::carries_a_grant;
use crate::integrations::fleet::objects::namespace;
use crate::integrations::fleet::{registration, shared_readers, tokens};
use crate::integrations::uninstall::Uninstall;
use crate::join::guards::safeguard::{self, Safeguard};
use crate::join::history::reading;
use crate::join::record::annotations::{GRANT, Stamp, revoked_at};
use crate::join::record::cluster_record::ClusterRecord;
use crate::join::view::membership::Membership;
use crate::join::view::request::RequestState;
use crate::kinds::fleet::{Cluster, MANAGEMENT, Registration, Token};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{self, RoleBinding};
use crate::kinds::{Key, Kind};
use crate::names::{NAME, USERNAME};
use crate::text::counted;

/// How long an API server may take to notice that the webhook which guards Fleet's label is gone.
const WEBHOOK_GONE_WITHIN: Duration = Duration::from_secs(30);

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

struct Revocations {
    /// The revoked Clusters, by workspace and clientID.
    clusters: BTreeMap<String, Cluster>,
    /// The deleted Clusters whose revocation is on record, likewise.
    retired: BTreeMap<String, Membership>,
    /// The exposed tokens, by the username of their account.
    tokens: BTreeMap<String, Token>,
}

impl Revocations {
    async fn read(hub: &Client) -> anyhow::Result<Self> {
        let clusters = hub.list_if_served::<Cluster>(&Scope::all()).await?.unwrap_or_default();
        let uids: BTreeSet<_> = clusters.iter().map(|cluster| cluster.metadata.uid.clone()).collect();
        let revoked = clusters.into_iter().filter(|cluster| revoked_at(&cluster.metadata).is_some());
        let all_tokens = hub.list_if_served::<Token>(&Scope::all()).await?.into_iter().flatten();
        let exposed = all_tokens.filter(|token| tokens::exposed_by(token).is_some());
        let records = hub.list_if_served::<ClusterRecord>(&reading::revoked_in(Scope::all())).await?;
        // A record still names a Cluster that was deleted while no hubgate ran.
        let of_deleted = records.iter().flatten().filter(|record| !uids.contains(&record.spec.cluster_uid));
        let retired = of_deleted.filter_map(reading::revoked).filter(|it| it.protocol == Protocol::Fleet);
        Ok(Self {
            retired: retired.map(|it| (within(&it.metadata.namespace, &it.client_id), it)).collect(),
            clusters: revoked.map(|it| (within(&it.metadata.namespace, &it.spec.client_id), it)).collect(),
            tokens: exposed.map(|token| (tokens::username_of(&token), token)).collect(),
        })
    }

    /// Whether the request may come from a revoked cluster, whatever reason it is held for.
    fn cover(&self, request: &Registration) -> bool {
        let identity = within(&request.metadata.namespace, &request.spec.client_id);
        self.clusters.contains_key(&identity)
            || self.retired.contains_key(&identity)
            || Stamp::of(&request.metadata).is_some_and(|stamp| self.tokens.contains_key(&stamp.requester))
    }
}

/// The registrations that are waiting for hubgate.
#[derive(Default)]
struct Waiting {
    grantable: Vec<Registration>,
    held: Vec<Registration>,
    /// The requests that were denied, or that a revocation covers. Fleet would grant these too, so they are never
    /// handed over.
    denied: Vec<Registration>,
}

impl Waiting {
    async fn read(hub: &Client, revocations: &Revocations) -> anyhow::Result<Self> {
        let ours = hub.list_if_served(&Scope::all().labelled(format!("{MANAGEMENT}={NAME}"))).await?;
        let mut waiting = Self::default();
        for request in ours.into_iter().flatten().filter(registration::is_pending) {
            match registration::view(&request).status.state {
                _ if revocations.cover(&request) => waiting.denied.push(request),
                RequestState::Pending => waiting.grantable.push(request),
                RequestState::Denied => waiting.denied.push(request),
                _ => waiting.held.push(request),
            }
        }
        Ok(waiting)
    }
}

/// Fails if requests are held and `--held` does not say what becomes of them.
pub async fn demand_a_choice(uninstall: &Uninstall) -> anyhow::Result<()> {
    let flags: UninstallFlags = uninstall.flags.read()?;
    let hub = &uninstall.hub;
    let held = Waiting::read(hub, &Revocations::read(hub).await?).await?.held;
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

/// Leaves a safeguard that refuses revoked clusters once hubgate is gone. Fleet would otherwise grant a revoked agent's
/// next request, and any that it sends with the token that it has kept.
pub async fn keep_revocations(uninstall: &Uninstall) -> anyhow::Result<Vec<String>> {
    let hub = &uninstall.hub;
    let revocations = Revocations::read(hub).await?;
    let Revocations { clusters, retired, tokens } = &revocations;
    if clusters.is_empty() && retired.is_empty() && tokens.is_empty() {
        return Ok(Vec::new());
    }

    let mut safeguard = Safeguard::new(Protocol::Fleet);
    let identity = "request.namespace + '/' + object.?spec.?clientID.orValue('')";
    let is_revoked = safeguard.is_among(identity, &Vec::from_iter(clusters.keys().chain(retired.keys()).cloned()));
    let is_exposed = safeguard.is_among("request.userInfo.username", &Vec::from_iter(tokens.keys().cloned()));
    let why = "this cluster was revoked, or a revoked one may still have this token";
    safeguard.refuse::<Registration>(&["CREATE"], "", &format!("{is_revoked} || {is_exposed}"), why);

    let mut lines: Vec<_> = clusters.values().map(|it| safeguard::sentence_on(&title(it), &it.metadata)).collect();
    lines.extend(retired.values().map(|former| format!("The deleted Cluster {} stays revoked.", former.key())));
    for token in tokens.values() {
        lines.push(format!("Token {} admits nobody, as a revoked cluster may still have it.", token.key()));
    }
    lines.push(safeguard.enforce(hub).await?);

    // Once the webhooks are gone, a running hubgate no longer says who sent a request. A dry run lists them later.
    for request in Waiting::read(hub, &revocations).await?.denied {
        if !hub.is_dry_run() && !carries_a_grant(hub, &request).await? {
            uninstall.delete(&request).await?;
        }
    }
    Ok(lines)
}

pub async fn hand_back(uninstall: &Uninstall) -> anyhow::Result<()> {
    let hub = &uninstall.hub;
    hand_back_registrations(uninstall).await?;
    for namespace in hub.list_where(&Scope::all(), namespace::awaits_hand_over).await? {
        namespace::hand_over(hub, &namespace).await?;
        uninstall.done(format!("handed namespace {} to Fleet", namespace.name()));
    }
    for binding in hub.list_where(&Scope::object(&Key::global(CREDENTIALS_ROLE)), is_our_credentials_binding).await? {
        uninstall.delete(&binding).await?;
    }
    // Last, as they take longest, and agents keep their rights if they are cut short.
    shared_readers::unshare::reader_roles(uninstall).await?;
    unshare::shards(uninstall).await
}

/// Whether this is hubgate's own binding in the credential namespace. That can be any namespace, so the binding is
/// known by what it grants and to whom.
fn is_our_credentials_binding(binding: &RoleBinding) -> bool {
    binding.role_ref.name == CREDENTIALS_ROLE && binding.subjects.contains(&rbac::user(USERNAME))
}

/// Releases or deletes the waiting registrations. They are listed again, as more may have come. One that has been held
/// only since the first list is deleted, unless `--held` says otherwise.
async fn hand_back_registrations(uninstall: &Uninstall) -> anyhow::Result<()> {
    let hub = &uninstall.hub;
    let flags: UninstallFlags = uninstall.flags.read()?;
    let Waiting { grantable: mut released, mut held, denied } =
        Waiting::read(hub, &Revocations::read(hub).await?).await?;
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
        if !hub.is_dry_run() {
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
