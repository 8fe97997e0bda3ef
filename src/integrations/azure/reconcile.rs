//! One pass over one owner.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::secret::{self, Fetched, Method};
use super::state::{AzureState, By, KnownOwner, OwnerId};
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::secret_writer::Wanted;
use crate::kinds::Key;
use crate::kinds::azure::Identity;
use crate::kinds::cluster_api::{self, Cluster};
use crate::kinds::core::{Namespace, Secret};
use crate::runtime::cache::{Cache, Read};

/// Nothing tells us when a mounted file changes.
const READ_FILE_EVERY: Duration = Duration::from_secs(30);

/// Returns how soon it wants to run again, if at all.
pub async fn reconcile<K: KnownOwner>(state: &AzureState, owners: &Cache<K>, id: &OwnerId) -> Result<Option<Duration>> {
    let problems = &state.context.problems;
    let name = id.credential_name();
    // An owner that is being deleted is still served: ASO needs the Secret to delete what is in Azure.
    let owner = owners.get(&id.key).filter(|owner| state.serves(&**owner));
    let cluster = owner.as_ref().and_then(|owner| owner.cluster());
    let (Some(owner), Some(cluster)) = (owner, cluster) else {
        problems.forget(|credential, _| credential == name);
        return Ok(None);
    };
    let result = supply(state, &*owner, &cluster).await;
    problems.report(&name, "", owner.reference(), result.as_ref().err().map(Error::to_problem));
    match result {
        Err(error) if is_watched(&error) => Ok(None),
        result => result,
    }
}

/// A problem whose cause we watch needs no retry: its remedy wakes us. A write that was undone does.
fn is_watched(error: &Error) -> bool {
    error.as_problem().is_some_and(|problem| problem.reason != Reason::Reverted)
}

/// Everything that gates or feeds the write is read live, so that a pause or a withdrawal that came first holds.
async fn supply(state: &AzureState, owner: &impl KnownOwner, cluster: &Key) -> Result<Option<Duration>> {
    let hub = &state.context.hub;
    let identity_key = owner.identity().ok_or_else(|| Problem::waiting("it has no spec.identityRef"))?;
    let namespace_key = Key::global(&cluster.namespace);
    let secret_key = secret::key_for(cluster);
    let (parent, identity, namespace, stored) = tokio::try_join!(
        state.clusters.read(cluster, Read::Live),
        state.identities.read(&identity_key, Read::Live),
        hub.get::<Namespace>(&namespace_key),
        hub.get::<Secret>(&secret_key)
    )?;
    let parent = parent.ok_or_else(|| Problem::waiting(format!("Cluster {cluster} does not exist")))?;
    check_not_paused(owner, &parent)?;
    check_not_taken(state, owner, cluster, stored.as_ref())?;
    let identity = identity.ok_or_else(|| Problem::waiting(format!("identity {identity_key} does not exist yet")))?;
    let namespace = namespace.ok_or_else(|| Error::other("its namespace is gone"))?;
    secret::check_allowed(&identity, &namespace.metadata)?;

    let method = secret::method(&identity)?;
    let fetched = fetch(state, &method).await?;
    let input_versions = input_versions(&identity, &fetched);
    let proof = secret::proof(&method, fetched, stored.as_ref())?;
    let secret = secret::wanted(owner, cluster, &identity, state.settings.subscription_id.as_deref(), proof)?;
    let wanted = Wanted::exactly(secret).of_any_type().because_of(input_versions);
    let is_ours = |stored: &Secret| secret::is_owned(stored, cluster);
    state.context.secret_writer.write(&state.context.writer, &wanted, stored.map(Arc::new), is_ours).await?;
    Ok(matches!(method, Method::CertificateFile(_)).then_some(READ_FILE_EVERY))
}

fn check_not_paused(owner: &impl KnownOwner, parent: &Cluster) -> Result<(), Problem> {
    if parent.spec.paused || owner.meta().annotation(cluster_api::PAUSED).is_some() {
        return Err(Problem::new(Health::Paused, Reason::ClusterPaused, "it is paused, so its Secret is not written"));
    }
    Ok(())
}

/// The Cluster's Secret may be the user's, or another owner's to give.
fn check_not_taken(
    state: &AzureState,
    owner: &impl KnownOwner,
    cluster: &Key,
    stored: Option<&Secret>,
) -> Result<(), Problem> {
    if stored.is_some_and(|stored| !secret::is_owned(stored, cluster)) {
        let key = secret::key_for(cluster);
        let message = format!("Secret {key} lacks the label {}=owned, so it is left alone", cluster.name);
        return Err(Problem::new(Health::Unmanaged, Reason::UsersSecret, message));
    }
    if let Some(first) = state.owners(By::Cluster, &cluster.to_string()).into_iter().min()
        && first != owner.id()
    {
        let message = format!("{} {} already gives Cluster {cluster} its Secret", first.kind.name(), first.key.name);
        return Err(Problem::new(Health::Conflict, Reason::Conflict, message));
    }
    Ok(())
}

async fn fetch(state: &AzureState, method: &Method<'_>) -> Result<Fetched> {
    let mut fetched = Fetched::default();
    match method {
        Method::Mode(_) => {}
        Method::CertificateFile(path) => {
            fetched.file = read_certificate(path, state.settings.certificate_dir.as_deref())?;
        }
        Method::ClientSecret(source) | Method::Certificate(source) => {
            fetched.secret = state.context.hub.get(source).await?;
        }
    }
    Ok(fetched)
}

/// The versions of the identity and of its Secret.
fn input_versions(identity: &Identity, fetched: &Fetched) -> String {
    let source_revision = fetched.secret.as_ref().map(|source| source.metadata.revision());
    format!("{} {source_revision:?}", identity.metadata.resource_version)
}

fn read_certificate(path: &Path, folder: Option<&Path>) -> Result<Vec<u8>> {
    let unreadable = |error| Error::other(error).context(format!("cannot read {}", path.display()));
    secret::check_certificate_path(path, folder)?;
    let real_path = path.canonicalize().map_err(unreadable)?;
    let real_folder = folder.map(Path::canonicalize).transpose().map_err(Error::other)?;
    secret::check_certificate_path(&real_path, real_folder.as_deref())?;
    let content = std::fs::read(real_path).map_err(unreadable)?;
    if content.is_empty() {
        return Err(Error::other(format!("{} is empty", path.display())));
    }
    Ok(content)
}
