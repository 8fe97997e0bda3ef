//! A TCP relay on loopback, which stands in for a Service and for a network that fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::RUNTIME;

#[derive(Clone, Default)]
struct Wiring {
    /// Connections go to each in turn, passing over those that refuse.
    targets: Vec<u16>,
    is_stalled: bool,
    cut: CancellationToken,
    silence: CancellationToken,
}

pub struct Relay {
    pub port: u16,
    wiring: Arc<Mutex<Wiring>>,
}

impl Relay {
    pub fn to(targets: &[u16]) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), wiring: Arc::default() };
        relay.lead_to(targets);
        let wiring = relay.wiring.clone();
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, wiring.lock().clone()));
            }
        });
        relay
    }

    /// For new connections.
    pub fn lead_to(&self, targets: &[u16]) {
        let mut wiring = self.wiring.lock();
        (wiring.targets, wiring.is_stalled) = (targets.into(), false);
    }

    /// Closes open connections, and new ones at once.
    pub fn cut(&self) {
        self.lead_to(&[]);
        std::mem::take(&mut self.wiring.lock().cut).cancel();
    }

    /// Open connections stay open and carry nothing more.
    pub fn silence(&self) {
        std::mem::take(&mut self.wiring.lock().silence).cancel();
    }

    /// So do new ones.
    pub fn stall(&self) {
        self.wiring.lock().is_stalled = true;
        self.silence();
    }
}

async fn carry(mut client: TcpStream, wiring: Wiring) {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let Wiring { targets, is_stalled, cut, silence } = wiring;
    let mut server = None;
    for &port in
        targets.iter().cycle().skip(TURN.fetch_add(1, Ordering::Relaxed) % targets.len().max(1)).take(targets.len())
    {
        if server.is_none() {
            server = TcpStream::connect(("127.0.0.1", port)).await.ok();
        }
    }
    let Some(mut server) = server else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let carrying = async {
        if is_stalled
            || silence.run_until_cancelled(tokio::io::copy_bidirectional(&mut client, &mut server)).await.is_none()
        {
            std::future::pending().await
        }
    };
    cut.run_until_cancelled(carrying).await;
}
