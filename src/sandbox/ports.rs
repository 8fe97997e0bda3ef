//! Ports on loopback, for servers that bind them some time later.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::Context;
use parking_lot::Mutex;

/// Below the range for outgoing connections, one of which could otherwise take a port before it is bound.
const PORTS: Range<u16> = 20_000..32_000;
const BLOCK_SIZE: u16 = 100;

/// A port that nothing listens on, and that no other sandbox is given while this process lives.
pub fn free_port() -> anyhow::Result<u16> {
    static UNUSED: Mutex<Range<u16>> = Mutex::new(0..0);
    let mut unused = UNUSED.lock();
    loop {
        if let Some(port) = unused.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()) {
            return Ok(port);
        }
        *unused = reserve_block()?;
    }
}

/// Reserves ports until this process ends. A UDP socket on the first is the lock, and leaves TCP free.
fn reserve_block() -> anyhow::Result<Range<u16>> {
    let lock_on = |first| UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok();
    let lock = PORTS.step_by(BLOCK_SIZE.into()).find_map(lock_on).context("no free port on loopback")?;
    let first = lock.local_addr()?.port();
    std::mem::forget(lock);
    Ok(first..first + BLOCK_SIZE)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_port_is_given_twice_or_from_the_block_of_another_process() {
        let theirs = reserve_block().unwrap();
        let ours: BTreeSet<_> = (0..=BLOCK_SIZE).map(|_| free_port().unwrap()).collect();
        assert_eq!(ours.len(), usize::from(BLOCK_SIZE) + 1);
        assert!(ours.iter().all(|port| !theirs.contains(port)));
    }
}
