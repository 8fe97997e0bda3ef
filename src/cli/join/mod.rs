//! `hubgate join`: the handshakes of the stock agents.

pub mod fleet;
mod handshake;
pub mod ocm;

#[derive(clap::Subcommand)]
pub enum Command {
    Fleet(fleet::Args),
    Ocm(ocm::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Fleet(args) => args.run().await,
            Self::Ocm(args) => args.run().await,
        }
    }
}
