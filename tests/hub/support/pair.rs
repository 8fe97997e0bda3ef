//! Two replicas behind a stand-in for their Service, each with a link of its own to the hub.

use hubgate::sandbox::{Options, Replica, Sandbox, free_port};

use super::relay::Relay;
use super::*;

pub struct Pair {
    pub replicas: Vec<Replica>,
    pub service: Relay,
    /// From each replica to the hub.
    pub links: [Relay; 2],
    pub hub: Hub,
}

impl Pair {
    /// Starts both at the same moment, on a hub that has no certificate yet.
    pub fn start(options: Options) -> Self {
        let ports = [free_port().unwrap(), free_port().unwrap()];
        let (mut sandbox, service) = (Sandbox::without_hubgate(options).unwrap(), Relay::to(&ports));
        sandbox.port = service.port;
        sandbox.install().unwrap();
        let api_server = sandbox.hub.url.parse::<http::Uri>().unwrap().port_u16().unwrap();
        let links = [Relay::to(&[api_server]), Relay::to(&[api_server])];
        let mut replicas = in_parallel(2, |index| spawn(&sandbox, &links[index], index, ports[index]));
        replicas.iter_mut().for_each(|replica| replica.wait_until_ready().unwrap());
        eventually(|| sandbox.reaches_hubgate());
        Self { replicas, service, links, hub: Hub::on(sandbox) }
    }

    pub fn leads(&self, index: usize) -> bool {
        self.replicas[index].get("/metrics").is_ok_and(|metrics| metrics.contains("\nhubgate_leader 1\n"))
    }

    pub fn leader(&self) -> usize {
        eventually(|| (0..2).find(|&index| self.leads(index)).ok_or("no leader"))
    }

    pub fn restart(&mut self, index: usize) {
        let _ = self.replicas[index].process.wait();
        self.replicas[index] = spawn(&self.hub.sandbox, &self.links[index], index, self.replicas[index].port);
        self.replicas[index].wait_until_ready().unwrap();
    }
}

fn spawn(sandbox: &Sandbox, link: &Relay, index: usize, port: u16) -> Replica {
    sandbox.spawn_relayed(link.port, &format!("replica-{index}"), port).unwrap()
}
