//! The hub that the demo shows, and how it narrates.

use std::io::IsTerminal;

use crate::cli::connection::Connection;
use crate::cli::output::{print, say};
use crate::client::Client;
use crate::sandbox::Sandbox;

pub struct Tour {
    pub admin: Client,
    /// The bootstrap identity that an OCM agent asks with.
    pub bootstrap: Client,
    pub sandbox: Sandbox,
}

impl Tour {
    pub fn kubectl(&self, arguments: &str) -> anyhow::Result<()> {
        indented(&format!("$ kubectl {arguments}"));
        indented(&self.sandbox.hub.run_kubectl(arguments, "")?);
        Ok(())
    }
}

pub async fn connect(kubeconfig: &std::path::Path) -> anyhow::Result<Client> {
    Connection { kubeconfig: Some(kubeconfig.into()), context: None }.open().await
}

pub fn heading(text: &str) {
    print(&if std::io::stdout().is_terminal() {
        format!("\n\x1b[1m== {text}\x1b[0m\n")
    } else {
        format!("\n== {text}\n")
    });
}

pub fn indented(text: &str) {
    for line in text.lines() {
        say(format!("   {line}"));
    }
}
