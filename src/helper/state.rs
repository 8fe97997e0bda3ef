//! The helper's own Secret: its key, and how far it has come.

use anyhow::Context;
use k8s_openapi::ByteString;
use kube::api::Patch;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Client;
use crate::join::member::wire::{Enrolled, PrivateKey};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Meta};
use crate::names::HELPER;

const KEY: &str = "key.pem";
const STATE: &str = "state.json";

/// Every later release must read this as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// What the hub said when it last knew the key. `None` until the key is enrolled.
    pub enrolled: Option<Enrolled>,
    pub counter: u64,
    pub delivery: Option<Delivery>,
}

/// A new credential on its way to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// The counter of the request that got it.
    pub renewal: u64,
    /// Its fingerprint, which tells whether it has reached the agent's Secret.
    pub credential: String,
    pub is_restarted: bool,
}

pub struct Store {
    member: Client,
    stored: Meta,
    pub key: PrivateKey,
    pub state: State,
}

impl Store {
    /// Reads the Secret, and makes it with a new key if there is none.
    pub async fn open(member: &Client, namespace: &str) -> anyhow::Result<Self> {
        let name = Key::new(namespace, HELPER);
        let secret = match member.get::<Secret>(&name).await? {
            Some(secret) => secret,
            None => {
                // Empty, so that a second helper which does the same overwrites nothing.
                let empty = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": HELPER } });
                member.patch(&name, None, &Patch::Apply(empty)).await?
            }
        };
        let unreadable = |key| format!("cannot read {key} in Secret {name}; delete the Secret to start with a new key");
        let key = secret.text(KEY).map(|text| PrivateKey::from_pkcs8(pem::parse(text)?.contents())).transpose();
        let Some(key) = key.ok().with_context(|| unreadable(KEY))? else {
            let (key, state) = (PrivateKey::generate()?, State::default());
            let mut new = Self { member: member.clone(), stored: secret.metadata, key, state };
            new.save().await?;
            return Ok(new);
        };
        // With a key and no counter, it would be taken for a copy.
        let state = serde_json::from_str(secret.text(STATE).unwrap_or_default()).with_context(|| unreadable(STATE))?;
        Ok(Self { member: member.clone(), stored: secret.metadata, key, state })
    }

    /// Stores the state as `change` leaves it, unless that is as it was.
    pub async fn update(&mut self, change: impl FnOnce(&mut State)) -> anyhow::Result<()> {
        let before = self.state.clone();
        change(&mut self.state);
        if self.state == before { Ok(()) } else { self.save().await }
    }

    /// Throws the key away. The port's CAs are learnt again when the new one is enrolled.
    pub async fn replace_key(&mut self) -> anyhow::Result<()> {
        self.key = PrivateKey::generate()?;
        self.state = State::default();
        self.save().await
    }

    /// Fails if another helper has written the Secret since it was read.
    async fn save(&mut self) -> anyhow::Result<()> {
        let key = pem::encode(&pem::Pem::new("PRIVATE KEY", self.key.pkcs8()));
        let data = [(KEY, ByteString(key.into())), (STATE, ByteString(serde_json::to_vec(&self.state)?))];
        self.stored = write_data(&self.member, &self.stored, data).await?;
        Ok(())
    }
}

/// Sets keys of a Secret, unless it has changed since `stored` was read. Returns its new metadata.
pub async fn write_data<'a>(
    member: &Client,
    stored: &Meta,
    data: impl IntoIterator<Item = (&'a str, ByteString)>,
) -> anyhow::Result<Meta> {
    let name = stored.key();
    let data = std::collections::BTreeMap::from_iter(data);
    let patch = json!({ "metadata": { "resourceVersion": stored.resource_version }, "data": data });
    let written = member.patch::<Secret>(&name, None, &Patch::Merge(patch)).await;
    Ok(written.with_context(|| format!("cannot write Secret {name}"))?.metadata)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_state_opens_whole() {
        let stored = concat!(
            r#"{"enrolled":{"cluster":"fleet/shops/till","receipt":{"at":"2027-01-02T03:04:05.678Z","seal":"s"},"#,
            r#""authorities":"pem"},"counter":3,"delivery":{"renewal":3,"credential":"f","isRestarted":true}}"#
        );
        assert_eq!(serde_json::to_string(&serde_json::from_str::<State>(stored).unwrap()).unwrap(), stored);
    }
}
