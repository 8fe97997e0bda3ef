//! A way from hubgate to the hub or to a member, on which chosen calls go wrong while every other gets through.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use hubgate::sandbox::{ControlPlane, Process, Sandbox, free_port};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::relay::Relay;
use super::*;

/// What a call gets in place of the server's answer.
#[derive(Clone)]
pub enum Fault {
    /// A watch delivers nothing more, even one that is open already.
    Silence,
    /// This status and body. A `NUMBER` in the body is another number each time.
    Answer(u16, String),
    /// A watch opens, and breaks off after a while with no event.
    BreakOff,
    /// A body that has no end, and no line break.
    Endless,
}

#[derive(Default)]
struct Tampering {
    /// Each with the words that a request's first line must all have.
    faults: Vec<(Vec<String>, Fault)>,
    /// When each request arrived, and its first line.
    requests: Vec<(Instant, String)>,
}

impl Tampering {
    fn fault_for(&self, request_line: &str) -> Option<Fault> {
        let applies = |words: &[String]| words.iter().all(|word| request_line.contains(word));
        self.faults.iter().find(|(words, _)| applies(words)).map(|(_, fault)| fault.clone())
    }
}

pub struct Watches {
    /// Carries all of hubgate's connections.
    pub relay: Relay,
    tampering: Arc<Mutex<Tampering>>,
    _proxy: Process,
}

impl Watches {
    /// Starts a hub whose hubgate reaches it this way.
    pub fn start(features: &str) -> (Hub, Self) {
        Self::serve(Hub::on(Loan::from_pool(options(features, ""))))
    }

    pub fn start_with(options: Options) -> (Hub, Self) {
        Self::serve(Hub::on(Sandbox::without_hubgate(options).unwrap()))
    }

    fn serve(mut hub: Hub) -> (Hub, Self) {
        hub.sandbox.install().unwrap();
        let plane = &hub.sandbox.hub;
        let watches = Self::before(plane, &plane.sign_in("hubgate-system", "hubgate").unwrap(), None);
        let kubeconfig = kubeconfig(json!({ "server": format!("http://127.0.0.1:{}", watches.relay.port) }));
        plane.workdir.write("plain.kubeconfig", &with(kubeconfig, json!({ "users": null })).to_string()).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"KUBECONFIG=plain.kubeconfig exec "$0" "$@""#, PROGRAM]);
        let mut replica = hub.sandbox.spawn_through(command, "hubgate", hub.sandbox.port).unwrap();
        replica.wait_until_ready().unwrap();
        hub.sandbox.server = Some(replica);
        eventually(|| hub.sandbox.reaches_hubgate());
        (hub, watches)
    }

    /// Returns a kubeconfig that leads this way too. Any token is taken for the administrator's.
    pub fn before_member(member: &ControlPlane) -> (Self, String) {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls =
            tls.with_single_cert(vec![own.cert.der().clone()], own.signing_key.serialize_der().try_into().unwrap());
        let watches = Self::before(member, &member.kubeconfig, Some(Arc::new(tls.unwrap()).into()));
        let server = format!("https://127.0.0.1:{}", watches.relay.port);
        let cluster = json!({ "server": server, "certificate-authority-data": encoded(own.cert.pem()) });
        let signed_in = json!({ "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "u" } }] });
        (watches, with(kubeconfig(cluster), signed_in).to_string())
    }

    fn before(plane: &ControlPlane, kubeconfig: &Path, tls: Option<TlsAcceptor>) -> Self {
        // kubectl adds TLS and the credential, so that requests can be read on the way to it.
        let port = free_port().unwrap();
        let mut kubectl = plane.kubectl();
        kubectl.env("KUBECONFIG", kubeconfig);
        let _proxy = plane.workdir.spawn("proxy", kubectl.args(["proxy", &format!("--port={port}")])).unwrap();
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)));

        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let relay = Relay::to(&[listener.local_addr().unwrap().port()]);
        let tampering = Arc::<Mutex<Tampering>>::default();
        let shared = tampering.clone();
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (tls, tampering) = (tls.clone(), shared.clone());
                tokio::spawn(async move {
                    client.set_nodelay(true)?;
                    match tls {
                        Some(tls) => carry(tls.accept(client).await?, port, &tampering).await,
                        None => carry(client, port, &tampering).await,
                    }
                });
            }
        });
        Self { relay, tampering, _proxy }
    }

    /// From now on no watch of these resources delivers anything, and the others do.
    pub fn silence(&self, resources: &[&str]) {
        self.tampering.lock().faults = resources.iter().map(silenced).collect();
    }

    /// The same, on top of the faults that there are.
    pub fn silence_too(&self, resources: &[&str]) {
        self.tampering.lock().faults.extend(resources.iter().map(silenced));
    }

    /// From now on, new requests whose first line has all of `words` meet `fault`.
    pub fn intercept(&self, words: &[&str], fault: Fault) {
        self.tampering.lock().faults = vec![(words.iter().map(|&word| word.into()).collect(), fault)];
        self.tampering.lock().requests.clear();
    }

    /// The same, and open watches end and are sent again. Any other call that is made just then may fail.
    pub fn tamper(&self, words: &[&str], fault: Fault) {
        self.intercept(words, fault);
        self.relay.close_connections();
    }

    pub fn mend(&self) {
        self.tampering.lock().faults.clear();
    }

    /// When the requests whose first line has all of `words` arrived, since the last call of [`Self::intercept`].
    pub fn arrivals(&self, words: &[&str]) -> Vec<Instant> {
        let requests = &self.tampering.lock().requests;
        requests.iter().filter(|(_, line)| words.iter().all(|word| line.contains(word))).map(|(at, _)| *at).collect()
    }
}

fn silenced(resource: &&str) -> (Vec<String>, Fault) {
    (vec![format!("/{resource}?"), "watch=true".into()], Fault::Silence)
}

fn kubeconfig(cluster: Value) -> Value {
    json!({
        "clusters": [{ "name": "c", "cluster": cluster }],
        "users": [{ "name": "u", "user": { "token": "any" } }],
        "contexts": [{ "name": "c", "context": { "cluster": "c" } }],
        "current-context": "c",
    })
}

async fn carry(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    port: u16,
    tampering: &Mutex<Tampering>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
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
                let (fault, number) = {
                    let mut tampering = tampering.lock();
                    tampering.requests.push((Instant::now(), request_line.clone()));
                    (tampering.fault_for(&request_line), tampering.requests.len())
                };
                match fault {
                    Some(Fault::Answer(code, body)) => {
                        let body = body.replace("NUMBER", &number.to_string());
                        let head = format!("HTTP/1.1 {code} Tampered\r\ncontent-length: {}\r\n\r\n", body.len());
                        client.write_all((head + &body).as_bytes()).await?;
                    }
                    Some(Fault::BreakOff) => {
                        client.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await?;
                        client.flush().await?;
                        tokio::time::sleep(Duration::from_millis(1500)).await;
                        return Ok(());
                    }
                    Some(Fault::Endless) => {
                        client.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").await?;
                        loop {
                            client.write_all(&[b'x'; 65536]).await?;
                        }
                    }
                    Some(Fault::Silence) | None => server.write_all(sent).await?,
                }
            }
            read = server.read(&mut down), if !is_lost => {
                let answer = &down[..read?];
                is_lost = matches!(tampering.lock().fault_for(&request_line), Some(Fault::Silence));
                match answer {
                    _ if is_lost => {}
                    [] => return Ok(()),
                    _ => client.write_all(answer).await?,
                }
            }
        }
        client.flush().await?;
    }
}
