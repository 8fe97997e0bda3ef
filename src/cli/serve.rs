//! `hubgate serve`.

use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::connection::Connection;
use super::signals;
use crate::join::record::audit;
use crate::server;

/// Run the webhooks, the aggregated API and, while leading, the writer
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hubgate serve                          beside Fleet's and OCM's controllers
  hubgate serve --observe                try it on a live hub
  hubgate serve --enable fleet --standalone fleet")]
pub struct Args {
    #[command(flatten)]
    options: server::Options,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        self.options.features.check()?;
        // Libraries stay silent at every level: some of them log whole bodies, and those can hold tokens.
        let targets =
            Targets::new().with_target("hubgate", self.options.log_level).with_target(audit::TARGET, Level::INFO);
        let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(std::io::stderr);
        tracing_subscriber::registry().with(lines).with(targets).try_init()?;
        let termination = signals::termination()?;
        let stop = CancellationToken::new();
        let stopping = stop.clone();
        tokio::spawn(async move {
            termination.await;
            stopping.cancel();
        });
        let hub = Connection::default().open().await?;
        let workers = tokio::runtime::Runtime::new()?;
        let result = server::run(self.options, hub, workers.handle(), stop).await;
        workers.shutdown_background();
        result
    }
}
