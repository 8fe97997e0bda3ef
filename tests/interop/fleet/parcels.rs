//! Secrets through Fleet's agent.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::programs::{Agent, FleetHub, Release};
use crate::parcels::{Shop, a_secret_follows_its_source, only_our_own_copies_are_replaced_and_deleted};
use crate::support::delivery::{data, holding, secret_path};
use crate::support::fleet::API;
use crate::support::*;

impl Shop for Agent {
    fn member(&self) -> &Client {
        &self.member.admin
    }

    fn cluster_path(&self) -> &str {
        &self.cluster_path
    }

    fn on_hub(&self) -> (Client, String) {
        self.credential()
    }

    fn go_offline(&mut self) {
        self.stop();
    }

    fn come_back(&mut self) {
        self.start();
    }
}

pub fn a_secret_reaches_self_registered_clusters(release: &'static Release) {
    let fleet = FleetHub::with_hubgate(release, "--enable=fleet,secret-exports,api");
    let (admin, copy) = (&fleet.hub.admin, secret_path("shop", "source"));
    let [near, mut far] = ["near", "far"].map(|name| {
        let mut agent = fleet.member(name);
        agent.start();
        agent
    });
    near.joins();
    far.joins();
    let export = a_secret_follows_its_source(&fleet.hub, "Fleet", &near, &mut far);
    // Fleet counts the parcel as ready. The agent's own bundle never is, as it has no kubelet.
    admin.until(&near.cluster_path, |cluster| cluster["status"]["summary"]["ready"] == 1);
    for content in admin.list(&format!("{API}/contents")) {
        let (compressed, mut files) = (STANDARD.decode(text(&content["content"])).unwrap(), String::new());
        flate2::read::GzDecoder::new(&compressed[..]).read_to_string(&mut files).unwrap();
        assert!(files.contains("resources") && !files.contains(&encoded("third")));
    }

    near.member.admin.delete(&copy).ok();
    near.member.admin.until(&copy, |copy| data(copy)["key"] == "third");
    // The agent reports drift with the values that it wants, and the edited annotation shows that it has done so.
    let edit = with(holding("edited"), annotations(json!({ "hubgate.dev/source": "edited" })));
    near.member.admin.patch(&copy, edit).ok();
    let reported =
        eventually(|| when(json!(admin.list(&near.credential().1)).to_string(), |all| all.contains(r#""patch""#)));
    assert!(!reported.contains(&encoded("third")), "{reported}");
    admin.put_secret("pulled", "source", holding("fourth"));
    for shop in [&near, &far] {
        shop.member.admin.until(&copy, |copy| data(copy)["key"] == "fourth");
    }
    export.reports("Delivered", "");
    only_our_own_copies_are_replaced_and_deleted(&export, &near, &far);
}
