//! Tries a command's address, CA and token as the member's agent will.

use crate::cli::output::note;
use crate::client::{Client, ErrorKind, Server, kubeconfig};
use crate::credentials::error::Error;
use crate::credentials::member::Address;
use crate::join::protocol::options::JoinCommand;

/// No command with this address and CA can work.
#[derive(Debug, thiserror::Error)]
#[error(
    "a member could not join at {server}: {why}; give the API server's own address and CA with --server and --ca-file, or skip this with --no-check"
)]
pub struct CannotJoin {
    server: String,
    why: String,
}

/// Fails if the server answers and does not take the token for `username`. An unreachable server is only a warning.
pub async fn rehearse(hub: &Client, command: &JoinCommand, username: &str) -> anyhow::Result<()> {
    let server = &command.server;
    let mut answer = client_for(hub, command, &command.authority)?.who_am_i().await;
    if command.trusts_system
        && answer.as_ref().is_err_and(|error| error.is_tls_failure())
        && let Ok(with_system_roots) = client_for(hub, command, "")
        && let Ok(known_as) = with_system_roots.who_am_i().await
    {
        answer = Ok(known_as);
    }
    let why = match answer {
        Ok(known_as) if known_as == username => return Ok(()),
        Ok(_) => "it takes the token for someone else's".into(),
        Err(error) if error.kind() == ErrorKind::Unreachable && !error.is_tls_failure() => {
            note(format!("warning: {server} could not be tried from here: {}", Error::from(error).describe()));
            return Ok(());
        }
        Err(error) if error.kind() == ErrorKind::Unauthorized => "it refuses the token, as Rancher's proxy does".into(),
        Err(error) => Error::from(error).describe(),
    };
    Err(CannotJoin { server: server.clone(), why }.into())
}

fn client_for(hub: &Client, command: &JoinCommand, authority: &str) -> anyhow::Result<Client> {
    let unusable = |why: &str| CannotJoin { server: command.server.clone(), why: why.into() };
    let mut config = Address::new(&command.server, authority).config().map_err(unusable)?;
    config.auth_info = kubeconfig::token_user(&command.token);
    // This machine may reach the hub's own address no other way.
    if config.cluster_url.authority() == hub.config().cluster_url.authority() {
        config.proxy_url.clone_from(&hub.config().proxy_url);
    }
    Ok(hub.for_server(Server::Member, config)?)
}
