//! The stock agent on this member: its Secret, its pods, and whether the hub takes its credential.

use anyhow::Context;
use clap::ValueEnum;

use super::credential::Credential;
use super::state::write_data;
use crate::client::{Client, Error, ErrorKind, Scope};
use crate::kinds::agents::AgentLayout;
use crate::kinds::core::Secret;
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::protocol::Protocol;
use crate::kinds::workloads::Pod;
use crate::kinds::{Head, Key, Kind};

pub struct StockAgent {
    pub(super) member: Client,
    protocol: Protocol,
    pub(super) namespace: String,
}

/// The agent's credential, with the Secret that it was read from.
pub(super) struct Stored {
    secret: Secret,
    pub credential: Credential,
}

/// What the hub makes of a credential.
pub(super) enum Trial {
    Works,
    Refused(Error),
    /// The hub gave no verdict: it is down or has moved, or the network is.
    Unanswered(Error),
}

impl StockAgent {
    /// The agent of `protocol`, or else of the first whose Secret is there. With no `namespace`, each has its usual one.
    pub async fn find(member: Client, protocol: Option<Protocol>, namespace: Option<&str>) -> anyhow::Result<Self> {
        let of = |protocol| {
            let namespace = namespace.unwrap_or(AgentLayout::of(protocol).namespace).into();
            Self { member: member.clone(), protocol, namespace }
        };
        if let Some(protocol) = protocol {
            return Ok(of(protocol));
        }
        for agent in Protocol::value_variants().iter().copied().map(of) {
            match member.get::<Head<Secret>>(&agent.secret_key()).await {
                Ok(Some(_)) => return Ok(agent),
                Err(error) if error.kind() != ErrorKind::Forbidden => return Err(error.into()),
                _ => {}
            }
        }
        anyhow::bail!(
            "found no agent's Secret on this cluster; give --protocol, and --namespace if it is not the usual one"
        )
    }

    fn secret_key(&self) -> Key {
        Key::new(&self.namespace, AgentLayout::of(self.protocol).secret)
    }

    /// An agent that has none is joining by itself, and the helper must not get in its way.
    pub(super) async fn read(&self) -> anyhow::Result<Stored> {
        let key = self.secret_key();
        let not_joined = || format!("the agent has no credential in Secret {key} yet");
        let secret = self.member.get::<Secret>(&key).await?.with_context(not_joined)?;
        let credential = Credential::of(&secret).with_context(|| format!("cannot use Secret {key}"))?;
        Ok(Stored { credential: credential.with_context(not_joined)?, secret })
    }

    /// Tries `credential` on the hub. `stored` tells which namespace a Fleet agent has there.
    pub(super) async fn try_out(&self, credential: &Credential, stored: &Stored) -> anyhow::Result<Trial> {
        let hub = Client::new(credential.config()?)?;
        let tried = match self.protocol {
            Protocol::Fleet => {
                let namespace =
                    stored.secret.text("deploymentNamespace").context("the agent's Secret names no namespace")?;
                // The agent's own test, narrowed so that the answer stays small.
                let none = Scope::object(&Key::new(namespace, "none"));
                hub.list::<Head<BundleDeployment>>(&none).await.map(drop)
            }
            // Rights go by the certificate's name, so a new certificate would not bring missing ones back.
            Protocol::Ocm => hub.who_am_i().await.map(drop),
        };
        Ok(match tried {
            Ok(()) => Trial::Works,
            Err(error) if matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::Forbidden) => {
                Trial::Refused(error)
            }
            Err(error) => Trial::Unanswered(error),
        })
    }

    /// Puts `credential` in place of the `stored` one, unless the agent has changed that meanwhile.
    pub(super) async fn store(&self, credential: &Credential, stored: &Stored) -> anyhow::Result<()> {
        write_data(&self.member, &stored.secret.metadata, credential.data(&stored.credential)?).await.map(drop)
    }

    /// Has the agent start again with `credential`, which its Secret holds.
    pub(super) async fn restart(&self, credential: &Credential) -> anyhow::Result<()> {
        let layout = AgentLayout::of(self.protocol);
        if let Some(name) = layout.bootstrap_secret
            && let Some(bootstrap) = self.member.get::<Secret>(&Key::new(&self.namespace, name)).await?
            && let Some(aligned) =
                credential.align(&bootstrap).with_context(|| format!("cannot use Secret {}", bootstrap.key()))?
        {
            write_data(&self.member, &bootstrap.metadata, [aligned]).await?;
        }
        let pods = Scope::namespace(&self.namespace).labelled(layout.pods);
        self.member.delete_all::<Pod>(&pods).await.context("cannot restart the agent")
    }
}
