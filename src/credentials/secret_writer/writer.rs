//! Writes a wanted Secret, unless it is right already or someone else's.

use std::sync::Arc;

use parking_lot::Mutex;

use super::rewrites::Rewrites;
use super::wanted::{Wanted, WriteAction, action_for};
use crate::client::Client;
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::hash;
use crate::kinds::core::Secret;
use crate::kinds::{Kind, Typed};

/// How often a write is tried when others keep getting there first.
const ATTEMPTS: u32 = 4;

pub fn conflict(secret: &impl Kind) -> Problem {
    let message = format!("Secret {} is not hubgate's, so it is left alone", secret.key());
    Problem::new(Health::Conflict, Reason::Conflict, message)
}

#[derive(Default)]
pub struct SecretWriter {
    rewrites: Mutex<Rewrites>,
}

impl SecretWriter {
    /// Makes a Secret as `wanted`, and returns it if that took a write. `known` is the Secret as last seen; if that is
    /// out of date, the write finds out.
    pub async fn write(
        &self,
        client: &Client,
        wanted: &Wanted,
        mut known: Option<Arc<Secret>>,
        is_ours: impl Fn(&Secret) -> bool,
    ) -> Result<Option<Secret>> {
        let mut attempts = 0;
        loop {
            if let Some(foreign) = known.as_deref().filter(|stored| !is_ours(stored)) {
                return Err(conflict(foreign).into());
            }
            let action = action_for(wanted, known.as_deref());
            if matches!(action, WriteAction::Keep) {
                return Ok(None);
            }
            let fingerprint = fingerprint(client, wanted)?;
            if self.rewrites.lock().is_too_soon(&fingerprint) {
                return Err(reverted(wanted).into());
            }
            let written = match (action, &known) {
                (WriteAction::Update(secret), _) => client.replace(&secret).await,
                (WriteAction::Recreate(secret), Some(stored)) => {
                    make_way(client, stored, &secret).await?;
                    client.create(&secret).await
                }
                _ => client.create(&wanted.secret).await,
            };
            attempts += 1;
            let error = match written {
                Ok(written) => {
                    self.rewrites.lock().count(fingerprint);
                    return Ok(Some(written));
                }
                Err(error) => error,
            };
            let was_out_of_date = error.is_conflict() || (error.is_not_found() && known.is_some());
            if !was_out_of_date || attempts == ATTEMPTS {
                return Err(error.into());
            }
            known = client.get(&wanted.secret.key()).await?.map(Arc::new);
        }
    }
}

/// Deletes `stored`, unless its `successor` would be refused.
async fn make_way(client: &Client, stored: &Secret, successor: &Secret) -> Result<()> {
    // Only a Secret that has passed authorisation, validation and admission gets as far as "already exists".
    if let Err(error) = client.dry_run(true).create(successor).await
        && !error.is_conflict()
    {
        return Err(error.into());
    }
    Ok(client.delete_unchanged(stored).await?)
}

/// A hash that is equal for two writes of the same content to the same server, from the same versions of its inputs.
fn fingerprint(client: &Client, wanted: &Wanted) -> Result<String> {
    let server = client.config().cluster_url.to_string();
    let json =
        serde_json::to_vec(&(server, Typed::new(&wanted.secret), &wanted.input_versions)).map_err(Error::other)?;
    Ok(hash::fingerprint(json))
}

fn reverted(wanted: &Wanted) -> Problem {
    let message = format!("something keeps undoing Secret {}, so hubgate writes it less often", wanted.secret.key());
    Problem::new(Health::Conflict, Reason::Reverted, message)
}
