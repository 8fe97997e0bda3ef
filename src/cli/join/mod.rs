//! `hubgate join`: the handshakes of the stock agents.

pub mod fleet;
pub mod ocm;

use std::path::PathBuf;
use std::time::Duration;

use super::connection::Connection;
use super::{note, say};
use crate::client::kubeconfig::{self, PrivateFile};
use crate::client::{Client, Error, ErrorKind};
use crate::join::records::Stamp;
use crate::kinds::{Map, Meta};
use crate::runtime::clock::parse_duration;

#[derive(clap::Subcommand)]
pub enum Command {
    Fleet(fleet::Args),
    Ocm(ocm::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Fleet(args) => args.common.join(async |hub, labels| args.handshake(hub, labels).await).await,
            Self::Ocm(args) => args.common.join(async |hub, labels| args.handshake(hub, labels).await).await,
        }
    }
}

#[derive(clap::Args)]
struct Common {
    /// Where to write the cluster's kubeconfig, with mode 0600
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A label that the cluster gives itself; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// How long to wait for the hub
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it must be KEY=VALUE")
}

/// A credential that has been tried.
pub struct Joined {
    pub cluster: String,
    pub namespace: String,
    pub hub: Client,
}

impl Common {
    async fn join(
        &self,
        handshake: impl AsyncFnOnce(&Connection, Map) -> anyhow::Result<Joined>,
    ) -> anyhow::Result<()> {
        let file = PrivateFile::prepare(&self.output)?;
        let joining =
            tokio::time::timeout(self.timeout, handshake(&self.connection, self.labels.iter().cloned().collect()));
        let too_late =
            |_| anyhow::anyhow!("the hub gave no credential within {:?}; `hubgate requests` shows why", self.timeout);
        let Joined { cluster, namespace, hub } = joining.await.map_err(too_late)??;
        file.write(&kubeconfig::render(hub.config(), hub.config().auth_info.clone(), &namespace)?)?;
        say(format!("Joined as {cluster}; its kubeconfig is {}", self.output.display()));
        Ok(())
    }
}

fn announce(request: &Meta) {
    note(format!("Sent {}", request.name));
    Stamp::of(request).and_then(|stamp| stamp.warning()).into_iter().for_each(note);
}

/// In the stock Fleet agent's alphabet, which is fit for names too.
fn random_text(length: usize) -> anyhow::Result<String> {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])).collect())
}

/// Asks until there is an answer. Missing rights and a restarting server mean "not yet".
async fn until_some<T>(ask: impl AsyncFn() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let started = std::time::Instant::now();
    loop {
        match ask().await {
            Ok(Some(answer)) => return Ok(answer),
            Err(error) if error.kind() == ErrorKind::Unauthorized => return Err(error),
            _ => {
                tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_secs(2)))
                    .await
            }
        }
    }
}
