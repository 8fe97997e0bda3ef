//! The command line: one file for each command.

mod accept;
mod adopt;
mod clusters;
mod connection;
#[cfg(feature = "sandbox")]
mod demo;
mod deny;
mod doctor;
pub mod documents;
mod ending;
mod exported;
mod history;
mod invite;
mod join;
mod layout;
mod leftovers;
mod manifests;
mod member;
mod output;
mod policy;
mod recover;
mod requests;
mod retire;
mod revoke;
mod rotate;
#[cfg(feature = "sandbox")]
mod sandbox;
mod selection;
mod serve;
mod sheet;
mod signals;
mod spreadsheet;
pub mod suite;
mod uninstall;
mod verbs;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use output::note;

/// The front door of a multi-cluster Kubernetes hub.
#[derive(Parser)]
#[command(name = "hubgate", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Manifests(manifests::Args),
    Invite(invite::Args),
    Requests(requests::Args),
    Clusters(clusters::Args),
    Why(why::Args),
    History(history::Args),
    Accept(accept::Args),
    Deny(deny::Args),
    Revoke(revoke::Args),
    Retire(retire::Args),
    Adopt(adopt::Args),
    Rotate(rotate::Args),
    Recover(recover::Args),
    Member(member::Args),
    Leftovers(leftovers::Args),
    Doctor(doctor::Args),
    Uninstall(uninstall::Args),
    /// Work with JoinPolicies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Perform an agent's handshake and write its kubeconfig: a smoke test for any hub
    #[command(subcommand)]
    Join(join::Command),
    #[cfg(feature = "sandbox")]
    Sandbox(sandbox::Args),
    /// Take a narrated tour on a throwaway hub
    #[cfg(feature = "sandbox")]
    Demo,
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  source <(hubgate completion bash)\n  hubgate completion fish > ~/.config/fish/completions/hubgate.fish"
    )]
    #[command(alias = "completions")]
    Completion {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(args) => args.run().await,
            Self::Manifests(args) => args.run(),
            Self::Invite(args) => args.run().await,
            Self::Requests(args) => args.run().await,
            Self::Clusters(args) => args.run().await,
            Self::Why(args) => args.run().await,
            Self::History(args) => args.run().await,
            Self::Accept(args) => args.run().await,
            Self::Deny(args) => args.run().await,
            Self::Revoke(args) => args.run().await,
            Self::Retire(args) => args.run().await,
            Self::Adopt(args) => args.run().await,
            Self::Rotate(args) => args.run().await,
            Self::Recover(args) => args.run().await,
            Self::Member(args) => args.run().await,
            Self::Leftovers(args) => args.run().await,
            Self::Doctor(args) => args.run().await,
            Self::Uninstall(args) => args.run().await,
            Self::Policy(policy::Command::Test(args)) => args.run(),
            Self::Policy(policy::Command::Diff(args)) => args.run().await,
            Self::Join(join::Command::Fleet(args)) => args.run().await,
            Self::Join(join::Command::Ocm(args)) => args.run().await,
            #[cfg(feature = "sandbox")]
            Self::Sandbox(args) => args.run().await,
            #[cfg(feature = "sandbox")]
            Self::Demo => demo::run().await,
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hubgate", &mut script);
                output::print(&String::from_utf8(script)?);
                Ok(())
            }
        }
    }
}

/// Runs the `hubgate` command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let Err(error) = run_to_its_end(command) else { return ExitCode::SUCCESS };
    for line in format!("Error: {error:#}").lines() {
        note(line);
    }
    ExitCode::FAILURE
}

fn run_to_its_end(command: Command) -> anyhow::Result<()> {
    // The server starts a second runtime for its requests, and the helper has to stay small.
    let mut builder = if matches!(command, Command::Serve(_) | Command::Member(_)) {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(command.run());
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent_and_each_of_serves_has_a_variable() {
        Cli::command().debug_assert();
        for flag in Cli::command().find_subcommand("serve").unwrap().get_arguments() {
            let variable = format!("HUBGATE_{}", flag.get_long().unwrap().replace('-', "_").to_uppercase());
            assert_eq!(flag.get_env(), Some(variable.as_ref()));
        }
    }
}
