//! Notices when the hub stops accepting the tokens that agents were given, as after a change of its issuer or keys.
//!
//! hubgate keeps no agent's token. It keeps witnesses: tokens of the same kind, for an account that has no rights.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::grant::{TOKEN_LIFETIME, has_full_lifetime};
use super::install::WITNESS;
use super::registration;
use super::state::Fleet;
use crate::client::{Edit, ErrorKind};
use crate::credentials::member;
use crate::join::records::TOKEN_REJECTED;
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::Registration;
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME, NAMESPACE};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::queue::Pass;

const DATA_KEY: &str = "witnesses.json";
const CHECK_EVERY: Duration = Duration::from_secs(60);

/// Stands for the tokens of the agents that asked from `since` on, until the next witness.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Witness {
    since: Timestamp,
    /// `None` on a hub that shortens tokens. Agents get token Secrets there, which outlast a change of issuer.
    token: Option<String>,
}

/// Whether the hub accepts one witness's token.
#[derive(Clone, Copy)]
struct Finding {
    since: Timestamp,
    is_accepted: bool,
}

/// When the token of an agent that asked at `asked` was found rejected. `findings` are oldest first.
fn rejected_at(findings: &[Finding], asked: Timestamp) -> Option<Timestamp> {
    // The first witness also stands for the tokens that are older than it.
    let index = findings.iter().rposition(|finding| finding.since <= asked).unwrap_or(0);
    let (its_witness, successor) = (findings.get(index)?, findings.get(index + 1)?);
    (!its_witness.is_accepted).then_some(successor.since)
}

impl Fleet {
    pub(super) async fn check_witnesses(&self) -> Pass {
        let mut grants = self.registrations.all();
        grants.retain(|granted| registration::has_a_live_grant_of_ours(granted));
        let oldest_grant = grants.iter().map(|granted| granted.metadata.created()).min();
        let findings = self.try_witnesses(oldest_grant).await?;
        let mut result = Ok(());
        for granted in grants {
            result = result.and(self.mark(&granted, rejected_at(&findings, granted.metadata.created())).await);
        }
        result.map(|()| Some(CHECK_EVERY.min(self.settings.sweep_after)))
    }

    /// Also adds a witness if the newest is rejected, and drops those that stand for no agent.
    async fn try_witnesses(&self, oldest_grant: Option<Timestamp>) -> anyhow::Result<Vec<Finding>> {
        let account = self.witness_account().await?;
        let secret = self.witness_secret(&account).await?;
        let stored: Vec<Witness> =
            secret.text(DATA_KEY).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();

        let mut witnesses = stored.clone();
        while witnesses.get(1).is_some_and(|second| oldest_grant.is_none_or(|oldest| second.since <= oldest)) {
            witnesses.remove(0);
        }
        let has_current = match witnesses.last() {
            Some(newest) => self.accepts(newest).await?,
            None => false,
        };
        if !has_current {
            witnesses.push(self.new_witness(&account).await?);
        }
        if witnesses != stored {
            let text = serde_json::to_string(&witnesses)?;
            self.context.writer.replace(&Secret::new(secret.metadata, "", [(DATA_KEY, &*text)])).await?;
        }

        // The newest needs no finding, as it has no successor.
        let mut findings = Vec::new();
        for (index, witness) in witnesses.iter().enumerate() {
            let is_accepted = index + 1 == witnesses.len() || self.accepts(witness).await?;
            findings.push(Finding { since: witness.since, is_accepted });
        }
        Ok(findings)
    }

    /// hubgate's own account owns it, so that it goes with an uninstall.
    async fn witness_account(&self) -> anyhow::Result<ServiceAccount> {
        let hub = &self.context.hub;
        if let Some(stored) = hub.get(&Key::new(NAMESPACE, WITNESS)).await? {
            return Ok(stored);
        }
        let mut metadata = Meta::named(NAMESPACE, WITNESS).labelled(MANAGED_BY, NAME);
        if let Some(own) = hub.get::<ServiceAccount>(&Key::new(NAMESPACE, NAME)).await? {
            metadata = metadata.owned_by(own.as_owner());
        }
        Ok(self.context.writer.create(&ServiceAccount { metadata }).await?)
    }

    async fn witness_secret(&self, account: &ServiceAccount) -> anyhow::Result<Secret> {
        let writer = &self.context.writer;
        match self.context.hub.get::<Secret>(&account.key()).await? {
            Some(stored) if stored.metadata.is_owned_by(&account.metadata.uid) => return Ok(stored),
            // The tokens of a former account are dead, whatever has become of the agents'.
            Some(former) => writer.delete(&former).await?,
            None => {}
        }
        let metadata = Meta::named(NAMESPACE, WITNESS).labelled(MANAGED_BY, NAME).owned_by(account.as_owner());
        Ok(writer.create(&Secret::new(metadata, "", [])).await?)
    }

    async fn new_witness(&self, account: &ServiceAccount) -> anyhow::Result<Witness> {
        let minted = self.context.writer.mint(&account.key(), TOKEN_LIFETIME, None).await?;
        let witness = Witness { since: clock::now(), token: has_full_lifetime(&minted).then_some(minted.token) };
        // A hub that rejects every token is out of order, which says nothing of the older ones.
        anyhow::ensure!(self.accepts(&witness).await?, "the hub rejects a token that it has just issued");
        Ok(witness)
    }

    async fn accepts(&self, witness: &Witness) -> anyhow::Result<bool> {
        let Some(token) = &witness.token else { return Ok(true) };
        match member::probe(&self.context.hub.as_bearer(token)?, "", None).await {
            Err(error) if error.kind() == ErrorKind::Unauthorized => Ok(false),
            Err(error) if error.kind() != ErrorKind::Forbidden => Err(error.into()),
            _ => Ok(true),
        }
    }

    /// The mark goes again if the hub accepts the token again.
    async fn mark(&self, granted: &Registration, rejected_at: Option<Timestamp>) -> anyhow::Result<()> {
        let wanted = rejected_at.map(|time| time.to_string());
        if granted.metadata.annotation(TOKEN_REJECTED) != wanted.as_deref() {
            let edit = Edit::of(&granted.metadata).annotation(TOKEN_REJECTED, wanted.as_deref());
            self.registrations.wrote(self.context.writer.edit(granted, &edit).await?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_shares_the_fate_of_the_witness_of_its_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (accepted, asked, expected) in [
            (&[][..], 15, None),
            (&[true], 15, None),
            (&[false, true], 5, Some(20)),
            (&[false, true], 15, Some(20)),
            (&[false, true], 20, None),
            (&[true, false, true], 15, None),
            (&[true, false, true], 25, Some(30)),
            (&[false, false, true], 15, Some(20)),
        ] {
            let finding = |(&is_accepted, second)| Finding { since: at(second), is_accepted };
            let findings: Vec<_> = accepted.iter().zip([10, 20, 30]).map(finding).collect();
            assert_eq!(rejected_at(&findings, at(asked)), expected.map(at), "{accepted:?} {asked}");
        }
    }

    #[test]
    fn stored_witnesses_open_whole() {
        let stored = include_str!("../../../tests/data/witnesses.json").trim();
        let witnesses: Vec<Witness> = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&witnesses).unwrap(), stored);
    }
}
