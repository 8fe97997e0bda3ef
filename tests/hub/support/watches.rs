//! A way from hubgate to the hub on which chosen watches go silent, while every other call gets through.

use std::process::Command;
use std::sync::Arc;

use hubgate::sandbox::{Process, Sandbox, free_port};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::relay::Relay;
use super::*;

pub struct Watches {
    /// Carries all of hubgate's connections.
    pub relay: Relay,
    silenced: Arc<Mutex<Vec<String>>>,
    _proxy: Process,
}

impl Watches {
    /// Starts a hub whose hubgate reaches it this way.
    pub fn start(features: &str) -> (Hub, Self) {
        let mut hub = Hub::on(Sandbox::without_hubgate(options(features, "")).unwrap());
        hub.sandbox.install().unwrap();
        // kubectl adds TLS and hubgate's token, so that requests can be read on the way to it.
        let (plane, port) = (&hub.sandbox.hub, free_port().unwrap());
        let mut kubectl = plane.kubectl();
        kubectl.env("KUBECONFIG", plane.sign_in("hubgate-system", "hubgate").unwrap());
        let _proxy = plane.workdir.spawn("proxy", kubectl.args(["proxy", &format!("--port={port}")])).unwrap();
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)));

        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let relay = Relay::to(&[listener.local_addr().unwrap().port()]);
        let silenced = Arc::<Mutex<Vec<String>>>::default();
        let shared = silenced.clone();
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port, shared.clone()));
            }
        });

        let kubeconfig = json!({
            "clusters": [{ "name": "hub", "cluster": { "server": format!("http://127.0.0.1:{}", relay.port) } }],
            "contexts": [{ "name": "hub", "context": { "cluster": "hub" } }],
            "current-context": "hub",
        });
        plane.workdir.write("plain.kubeconfig", &kubeconfig.to_string()).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"KUBECONFIG=plain.kubeconfig exec "$0" "$@""#, PROGRAM]);
        let mut replica = hub.sandbox.spawn_through(command, "hubgate", hub.sandbox.port).unwrap();
        replica.wait_until_ready().unwrap();
        hub.sandbox.server = Some(replica);
        eventually(|| hub.sandbox.reaches_hubgate());
        (hub, Self { relay, silenced, _proxy })
    }

    /// From now on no watch of these resources delivers anything, and the others do.
    pub fn silence(&self, resources: &[&str]) {
        *self.silenced.lock() = resources.iter().map(|resource| format!("/{resource}?")).collect();
    }
}

async fn carry(mut client: TcpStream, port: u16, silenced: Arc<Mutex<Vec<String>>>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 65536], vec![0; 65536]);
    // A watch keeps its connection to itself.
    let mut request_line = String::new();
    let mut is_lost = false;
    loop {
        tokio::select! {
            read = client.read(&mut up) => {
                let sent = &up[..read?];
                if sent.is_empty() {
                    return Ok(());
                }
                request_line = String::from_utf8_lossy(sent).lines().next().unwrap_or_default().into();
                server.write_all(sent).await?;
            }
            read = server.read(&mut down), if !is_lost => {
                let answer = &down[..read?];
                is_lost = request_line.contains("watch=true")
                    && silenced.lock().iter().any(|resource| request_line.contains(resource));
                match answer {
                    _ if is_lost => {}
                    [] => return Ok(()),
                    _ => client.write_all(answer).await?,
                }
            }
        }
    }
}
