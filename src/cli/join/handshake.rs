//! What every agent's handshake has in common: its flags, its deadline, and the kubeconfig at its end.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::cli::connection::Connection;
use crate::cli::output::{note, say};
use crate::cli::verbs;
use crate::client::kubeconfig::{self, PrivateFile};
use crate::client::{Client, Error, ErrorKind};
use crate::join::record::annotations::Stamp;
use crate::kinds::{Map, Meta};
use crate::runtime::clock::parse_duration;

#[derive(clap::Args)]
pub struct HandshakeFlags {
    /// Where to write the cluster's kubeconfig, with mode 0600
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A label that the cluster gives itself; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = verbs::label)]
    labels: Vec<(String, String)>,
    /// How long to wait for the hub
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Duration,
    #[command(flatten)]
    pub connection: Connection,
}

/// A credential that has been tried.
pub struct Joined {
    pub cluster: String,
    pub namespace: String,
    pub hub: Client,
}

impl HandshakeFlags {
    pub fn labels(&self) -> Map {
        self.labels.iter().cloned().collect()
    }

    /// Runs `handshake`, and writes the kubeconfig that comes of it.
    pub async fn join(&self, handshake: impl Future<Output = anyhow::Result<Joined>>) -> anyhow::Result<()> {
        let file = PrivateFile::prepare(&self.output)?;
        let Ok(joined) = tokio::time::timeout(self.timeout, handshake).await else {
            anyhow::bail!("the hub gave no credential within {:?}; `hubgate requests` shows why", self.timeout);
        };
        let Joined { cluster, namespace, hub } = joined?;
        file.write(&kubeconfig::render(hub.config(), hub.config().auth_info.clone(), &namespace)?)?;
        say(format!("Joined as {cluster}; its kubeconfig is {}", self.output.display()));
        Ok(())
    }
}

pub fn announce(request: &Meta) {
    note(format!("Sent {}", request.name));
    if let Some(warning) = Stamp::of(request).and_then(|stamp| stamp.warning()) {
        note(warning);
    }
}

/// Random text in the stock Fleet agent's alphabet, which is fit for names too.
pub fn random_text(length: usize) -> anyhow::Result<String> {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])).collect())
}

/// Asks until there is an answer. Missing rights and a restarting server mean "not yet".
pub async fn until_some<T>(ask: impl AsyncFn() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let started = Instant::now();
    loop {
        match ask().await {
            Ok(Some(answer)) => return Ok(answer),
            Err(error) if error.kind() == ErrorKind::Unauthorized => return Err(error),
            Ok(None) | Err(_) => {}
        }
        let pause = (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_secs(2));
        tokio::time::sleep(pause).await;
    }
}
