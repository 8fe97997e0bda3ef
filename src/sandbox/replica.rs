//! One `hubgate serve` of the sandbox.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use anyhow::Context;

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

fn get(port: u16, path: &str) -> anyhow::Result<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let mut response = String::new();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").context("not an HTTP response")?;
    anyhow::ensure!(head.split(' ').nth(1) == Some("200"), "{}", body.trim());
    Ok(body.into())
}
