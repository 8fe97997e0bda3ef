//! A TCP relay on loopback, which stands in for a Service and for a network that fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::RUNTIME;

#[derive(Clone, Default)]
struct Wiring {
    /// Connections go to each in turn, passing over those that refuse.
    targets: Vec<u16>,
    is_stalled: bool,
    cut: CancellationToken,
    silence: CancellationToken,
    delay_there: Arc<Mutex<Duration>>,
    delay_back: Arc<Mutex<Duration>>,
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

    /// From now on, on every connection, bytes take this long to the target and back from it.
    pub fn delay(&self, there: Duration, back: Duration) {
        let wiring = self.wiring.lock();
        *wiring.delay_there.lock() = there;
        *wiring.delay_back.lock() = back;
    }

    /// Closes open connections, and new ones at once.
    pub fn cut(&self) {
        self.lead_to(&[]);
        self.close_connections();
    }

    /// New ones get through.
    pub fn close_connections(&self) {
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
    let Wiring { targets, is_stalled, cut, silence, delay_there, delay_back } = wiring;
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
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let both_ways =
        async { tokio::join!(pump(from_client, to_server, &delay_there), pump(from_server, to_client, &delay_back)) };
    let carrying = async {
        if is_stalled || silence.run_until_cancelled(both_ways).await.is_none() {
            std::future::pending().await
        }
    };
    cut.run_until_cancelled(carrying).await;
}

/// As on a real network, what was sent still arrives after its sender has hung up.
async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: &Mutex<Duration>) {
    let (sender, mut on_the_way) = tokio::sync::mpsc::unbounded_channel();
    let reading = async move {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let count = from.read(&mut buffer).await.unwrap_or(0);
            let due = Instant::now() + *delay.lock();
            if sender.send((due, buffer[..count].to_vec())).is_err() || count == 0 {
                break;
            }
        }
    };
    let writing = async move {
        while let Some((due, bytes)) = on_the_way.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
        let _ = to.shutdown().await;
    };
    tokio::join!(reading, writing);
}
