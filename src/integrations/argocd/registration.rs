//! Keeps one cluster's Secret in one Argo CD. A token is tried before it is published, and outlives its successor's
//! arrival by a grace period.

use std::sync::Arc;
use std::time::Duration;

use super::export::{Export, Terms};
use super::failures::{Failures, Incomplete};
use super::issuer::Issuer;
use super::overwrites::Published;
use super::rancher::REDIRECTED;
use super::secret::{self, Place, ROTATE, Rights, TokenRecord};
use super::source::{Route, Source, SourceId};
use super::{ArgoCd, BY_NAME, BY_SERVER, BY_SOURCE};
use crate::client;
use crate::client::ErrorKind;
use crate::credentials::Context;
use crate::credentials::courier::{self, Wanted};
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::hash::fingerprint;
use crate::kinds::core::{Namespace, Secret};
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Key, Kind, verrazzano};
use crate::runtime::clock;

/// The reason of a cluster that its export selects but does not count.
pub const LEFT_OUT: &str = "LeftOut";
/// However often it is rotated within one grace period, a cluster has no more old tokens than this.
const MAX_RETIRED: usize = 3;
/// Rancher's controllers take a moment to act on a new binding.
const TRIES_OF_A_NEW_TOKEN: u32 = 6;

impl ArgoCd {
    /// Returns how long until there is something to do.
    pub(super) async fn register(&self, export: &Export, source: &Source) -> anyhow::Result<Duration> {
        let (route, terms, namespace) =
            (source.route.as_ref().map_err(Clone::clone)?, export.terms(), &export.spec.argocd.namespace);
        let issuer = self.issuer(route, Some(export), secret::mark(&source.id, namespace)).await?;
        let address = issuer.address();
        let place = self.place(export, source, &address.url).await?;
        let current = |place: &Place| {
            let stored = place.stored.as_deref()?;
            secret::current_token(stored, &address.url, &terms, clock::now()).zip(TokenRecord::of(stored))
        };
        let mut failures = Failures::default();
        let kept = match current(&place) {
            Some((token, record)) => {
                keep(&issuer, &terms, &token, record, &mut failures).await?.map(|record| (token, record))
            }
            None => None,
        };
        let mut overwrites = None;
        let (token, record) = match kept {
            Some(kept) => kept,
            None => {
                overwrites = Some(self.count_overwrites(&place)?);
                let renewed = renew(&issuer, &terms, route, place.stored.as_deref(), &mut failures).await;
                renewed.map_err(|error| leave_out_local(error, export, route, &place))?
            }
        };
        let record = TokenRecord { route: route.clone(), ..record };
        let key = place.key.clone();
        self.publish(place, |place| secret::wanted(export, source, place, address, &token, &record)).await?;
        if let Some(overwrites) = overwrites {
            self.published.lock().insert(key, Published { record: record.clone(), overwrites });
        }
        failures.into_result()?;
        let next = record.grace_ends(&terms).into_iter().fold(record.due(&terms), Ord::min);
        Ok(clock::between(clock::now(), next).min(self.settings.check_every))
    }

    /// A Secret that was deleted is always written again: without it, Argo CD may delete workloads.
    fn count_overwrites(&self, place: &Place) -> Result<u32, Problem> {
        match (self.published.lock().get(&place.key), &place.stored) {
            (Some(published), Some(stored)) => published.check(stored, clock::now()),
            _ => Ok(0),
        }
    }

    /// `wanted` starts from the stored `config`, so it is asked again whenever someone has changed that meanwhile.
    async fn publish(&self, mut place: Place, wanted: impl Fn(&Place) -> Wanted) -> anyhow::Result<()> {
        let Context { hub, writer, courier, .. } = &self.context;
        let basis = |stored: &Secret| (stored.metadata.uid.clone(), stored.data.get("config").cloned());
        loop {
            let before = place.stored.as_deref().map(basis);
            match courier
                .deliver(writer, &wanted(&place), place.stored.clone(), |stored| Some(basis(stored)) == before)
                .await
            {
                Ok(None) => return Ok(()),
                Ok(Some(written)) => {
                    self.registered.wrote(written.clone());
                    self.labelled.wrote(written);
                    return Ok(());
                }
                Err(error) => {
                    let was_edited = |live: &Secret| {
                        before.as_ref().is_some_and(|before| before.0 == live.metadata.uid && *before != basis(live))
                    };
                    place.stored = Some(hub.get(&place.key).await?.filter(was_edited).ok_or(error)?.into());
                }
            }
        }
    }

    /// The caches hold only a part of each Secret, and nothing is minted on their word.
    async fn read_whole(&self, cached: &Secret) -> Result<Secret, client::Error> {
        let identity = |stored: &Secret| (stored.metadata.uid.clone(), secret::source_of(stored));
        let live = self.context.hub.get::<Secret>(&cached.key()).await?;
        live.filter(|live| identity(live) == identity(cached)).ok_or_else(|| client::Error::Api {
            code: 409,
            message: format!("Secret {} has just changed", cached.key()),
        })
    }

    /// Finds the Secret to write, and makes sure that no other has its server.
    async fn place(&self, export: &Export, source: &Source, server: &str) -> anyhow::Result<Place> {
        let namespace = &export.spec.argocd.namespace;
        let is_here = |stored: &Arc<Secret>| stored.metadata.namespace == *namespace;
        let is_this = |stored: &Secret| secret::source_of(stored).as_ref() == Some(&source.id);
        let is_verrazzanos = |stored: &Secret| stored.metadata.annotation(verrazzano::CREATED).is_some();
        let is_free = |stored: &Secret| secret::source_of(stored).is_none();
        let mut stored = self.labelled.find(&BY_SOURCE, &source.id.to_string()).into_iter().find(is_here);
        if stored.as_deref().and_then(secret::server_of) != Some(server) {
            self.reserve(namespace, server, &source.id).map_err(|other| duplicate(server, &other.to_string()))?;
            let same_server =
                [self.labelled.find(&BY_SERVER, server), self.registered.find(&BY_SERVER, server)].concat();
            for other in same_server.into_iter().filter(is_here) {
                match &stored {
                    Some(stored) if stored.key() == other.key() => {}
                    None if is_this(&other) || (is_free(&other) && (export.spec.adopt || is_verrazzanos(&other))) => {
                        stored = Some(other)
                    }
                    None if is_free(&other) => {
                        return Err(
                            duplicate(server, &format!("Secret {}; spec.adopt takes that over", other.key())).into()
                        );
                    }
                    _ => return Err(duplicate(server, &format!("Secret {}", other.key())).into()),
                }
            }
        }
        let key = stored.as_ref().map_or_else(|| secret::default_key(&source.id, namespace), |stored| stored.key());
        if let Some(cached) = stored {
            stored = Some(self.read_whole(&cached).await?.into());
        } else {
            stored = self.context.hub.get::<Secret>(&key).await?.map(Arc::new);
            if let Some(foreign) =
                stored.as_deref().filter(|found| !(is_this(found) || (is_free(found) && is_verrazzanos(found))))
            {
                return Err(courier::conflict(foreign).into());
            }
        }
        // A write that is bound to fail should cost no token.
        if stored.is_none() && self.context.hub.get::<Namespace>(&Key::global(namespace)).await?.is_none() {
            return Err(Problem::new(
                Health::Pending,
                "NoNamespace",
                format!("waiting for Argo CD's namespace {namespace}"),
            )
            .into());
        }
        let name = stored
            .as_deref()
            .and_then(|stored| stored.text("name"))
            .map_or_else(|| self.free_name(source, &key), Into::into);
        let seal = self.sealer.seal(&key, export.name(), &source.id);
        Ok(Place { key, stored, name, seal })
    }

    /// Two clusters of one name would make Argo CD refuse both.
    fn free_name(&self, source: &Source, secret: &Key) -> String {
        let is_taken = |name: &str| {
            let holders = [self.registered.find(&BY_NAME, name), self.labelled.find(&BY_NAME, name)].concat();
            holders.iter().any(|other| other.metadata.namespace == secret.namespace)
        };
        secret::names(&source.id, &source.display_name)
            .find(|name| !is_taken(name) && self.reserve(&secret.namespace, name, &source.id).is_ok())
            .unwrap_or_default()
    }

    /// Held until the end of this source's pass, by when the caches know of its Secret.
    fn reserve(&self, namespace: &str, what: &str, id: &SourceId) -> Result<(), SourceId> {
        let holder = self.reserved.lock().entry((namespace.into(), what.into())).or_insert_with(|| id.clone()).clone();
        if holder == *id { Ok(()) } else { Err(holder) }
    }
}

fn duplicate(server: &str, other: &str) -> Problem {
    Problem::new(Health::Conflict, "DuplicateServer", format!("{server} is already registered through {other}"))
}

/// From Rancher 2.15 on, `local` cannot be exported. That fails an export only if it asks for `local` or once had it.
fn leave_out_local(error: anyhow::Error, export: &Export, route: &Route, place: &Place) -> anyhow::Error {
    let is_local = matches!(route, Route::Rancher { id } if id == LOCAL);
    let is_expected = export.picks_by_label() || place.stored.is_some();
    match error.downcast_ref::<Problem>() {
        Some(problem) if problem.reason == REDIRECTED && is_local && !is_expected => {
            Problem::new(Health::Unmanaged, LEFT_OUT, &problem.message).into()
        }
        _ => error,
    }
}

/// Returns the rights to record. Where not all can be given, that joins `failures`, and the `former` ones stay on record.
async fn grant(
    issuer: &Issuer,
    terms: &Terms,
    former: Option<&Rights>,
    failures: &mut Failures,
) -> anyhow::Result<Rights> {
    let error = match issuer.grant(terms, former).await {
        Ok(rights) => return Ok(rights),
        Err(error) => error,
    };
    let is_token_of_use = match error.downcast_ref::<Incomplete>() {
        Some(Incomplete::Bindings) => true,
        Some(Incomplete::Role) => former.is_some(),
        None => false,
    };
    if !is_token_of_use {
        return Err(error);
    }
    failures.add(error);
    Ok(former.cloned().unwrap_or_default())
}

/// Looks after a token that is not due. `None` if it turns out to be dead.
async fn keep(
    issuer: &Issuer,
    terms: &Terms,
    token: &str,
    mut record: TokenRecord,
    failures: &mut Failures,
) -> anyhow::Result<Option<TokenRecord>> {
    let tried = issuer.try_token(token).await;
    if tried.as_ref().is_err_and(|error| ErrorKind::of(error) == ErrorKind::Unauthorized) {
        return Ok(None);
    }
    // Any other answer may mean that its rights are gone; and Verrazzano's status tells more by this way.
    let was_refused =
        tried.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(client::Error::Api { .. })));
    if was_refused || (&record.rights.role, &record.rights.namespaces) != (&terms.role, &terms.namespaces) {
        record.rights = grant(issuer, terms, Some(&record.rights), failures).await?;
        if let Err(error) = try_patiently(issuer, token).await {
            return if issuer.is_dead(&record.id, &error).await? { Ok(None) } else { Err(error) };
        }
    } else {
        tried?;
        // A member lets any account in, so only a look at the binding shows that it is gone. That only reads.
        if matches!(issuer, Issuer::Member(_)) {
            grant(issuer, terms, Some(&record.rights), failures).await?;
        }
    }
    if record.grace_ends(terms).is_some_and(|end| end <= clock::now()) {
        match issuer.revoke_all_but(std::slice::from_ref(&record.id)).await {
            Ok(()) => record.retired.clear(),
            Err(error) => failures.add(error.context("cannot revoke the old token")),
        }
    }
    Ok(Some(record))
}

async fn renew(
    issuer: &Issuer,
    terms: &Terms,
    route: &Route,
    stored: Option<&Secret>,
    failures: &mut Failures,
) -> anyhow::Result<(String, TokenRecord)> {
    let old = stored.and_then(TokenRecord::of);
    let rights = grant(issuer, terms, old.as_ref().map(|old| &old.rights), failures).await?;
    let mut retired: Vec<_> = old.into_iter().flat_map(|old| old.retired.into_iter().chain([old.id])).collect();
    // The record may be unreadable, or Argo CD may have put an older token back: the Secret says which is in use.
    if let Some(in_use) = stored.and_then(secret::bearer_token).and_then(|token| issuer.id_of(&token)) {
        retired.retain(|id| *id != in_use);
        retired.push(in_use);
    }
    retired.drain(..retired.len().saturating_sub(MAX_RETIRED));
    // First, so that what a failed attempt left behind cannot pile up.
    issuer.revoke_all_but(&retired).await?;
    let issued = issuer.mint(terms.ttl).await?;
    if let Err(error) = try_patiently(issuer, &issued.token).await {
        // If this fails too, the next attempt starts with it.
        let _ = issuer.revoke(&issued.id).await;
        return Err(error.context("a new token does not work"));
    }
    tracing::info!(server = issuer.address().url, token = issued.id, "minted a token for Argo CD");
    let record = TokenRecord {
        fingerprint: fingerprint(&issued.token),
        id: issued.id,
        issued: issued.at,
        expires: clock::after(issued.at, issued.life),
        server: issuer.address().url.clone(),
        route: route.clone(),
        rotate: stored.and_then(|stored| stored.metadata.annotation(ROTATE)).map(Into::into),
        rights,
        retired,
    };
    Ok((issued.token, record))
}

async fn try_patiently(issuer: &Issuer, token: &str) -> anyhow::Result<()> {
    for attempt in 1..TRIES_OF_A_NEW_TOKEN {
        match issuer.try_token(token).await {
            Err(error)
                if ErrorKind::of(&error) == ErrorKind::Unauthorized
                    || ErrorKind::of(&error) == ErrorKind::Forbidden =>
            {
                tokio::time::sleep(Duration::from_millis(50 << attempt)).await
            }
            result => return result,
        }
    }
    issuer.try_token(token).await
}
