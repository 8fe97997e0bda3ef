//! One `hubgate serve` of the sandbox.

use super::http::get;
use super::process::Process;

pub struct Replica {
    pub process: Process,
    pub port: u16,
    pub metrics_port: u16,
}

impl Replica {
    /// The body of a successful answer from the plain port.
    pub fn get(&self, path: &str) -> anyhow::Result<String> {
        get(self.metrics_port, path)
    }

    pub fn wait_until_ready(&mut self) -> anyhow::Result<()> {
        self.process.wait_until(|| get(self.metrics_port, "/readyz").map(drop))
    }
}
