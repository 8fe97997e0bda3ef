//! `hubgate policy`.

mod diff;
mod files;
mod test;

pub use diff::stored_policies;

#[derive(clap::Subcommand)]
pub enum Command {
    Test(test::Args),
    Diff(diff::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Test(args) => args.run(),
            Self::Diff(args) => args.run().await,
        }
    }
}
