//! A SecretExport with `via: Agent`, the same for both real agents.

use crate::support::delivery::{Export, data, holding, secret_path};
use crate::support::*;

/// A cluster that has joined, and whose agent runs.
pub trait Shop {
    fn member(&self) -> &Client;
    fn cluster_path(&self) -> &str;
    /// A client with the agent's credential, and the path of its works on the hub.
    fn on_hub(&self) -> (Client, String);
    fn go_offline(&mut self);
    fn come_back(&mut self);
}

#[track_caller]
fn until_holds(shop: &impl Shop, namespace: &str, value: &str) -> Value {
    shop.member().until(&secret_path(namespace, "source"), |copy| data(copy) == json!({ "key": value }))
}

fn parcels_of(hub: &Hub, shop: &impl Shop) -> Vec<Value> {
    hub.admin.list(&format!("{}?labelSelector=hubgate.dev/parcel", shop.on_hub().1))
}

/// Leaves each shop with a copy that holds `third`, as `shop/source`.
pub fn a_secret_follows_its_source<'a, S: Shop>(hub: &'a Hub, kind: &str, near: &S, far: &mut S) -> Export<'a> {
    let export = Export::of_kind(hub, "SecretExport", "pulled");
    let put = |secret: Value| hub.admin.put_secret("pulled", "source", secret);
    put(with(holding("first"), json!({ "stringData": { "dropped": "later" } })));
    for shop in [near, &*far] {
        hub.admin.patch(shop.cluster_path(), labels(json!({ "export": "pulled" }))).ok();
        shop.member().create_namespace("shop");
    }
    far.member().create_namespace("web");
    // It has none of the source's keys, so applying the copy would meet no conflict.
    let foreign = far.member().put_secret("web", "source", json!({ "stringData": { "theirs": "their own" } }));
    export.create(kind, json!({ "namespaces": { "names": ["shop", "web"] } }));
    assert_eq!(export.reports("OutOfReach", "set spec.via to Agent")["outOfReach"], 2);

    export.change(json!({ "via": "Agent" }));
    for shop in [near, &*far] {
        shop.member().until(&secret_path("shop", "source"), |copy| data(copy)["key"] == "first");
    }
    export.reports("Failing", "Secret web/source is not hubgate's");
    put(holding("second"));
    until_holds(far, "shop", "second");
    assert_eq!(far.member().get(&secret_path("web", "source")).ok(), foreign);
    far.member().delete(&secret_path("web", "source")).ok();
    until_holds(far, "web", "second");
    export.reports("Pending", "it has no namespace web");
    near.member().get("/api/v1/namespaces/web").fails(404, "not found");
    near.member().create_namespace("web");
    export.reports("Delivered", "4 in all");

    let (agent, others) = (near.on_hub().0, far.on_hub().1);
    agent.get(&others).fails(403, "forbidden");
    for parcel in parcels_of(hub, far) {
        agent.get(&format!("{others}/{}", name(&parcel))).fails(403, "forbidden");
        agent.get(&secret_path(text(&parcel["metadata"]["namespace"]), name(&parcel))).fails(403, "forbidden");
    }

    far.go_offline();
    put(holding("third"));
    export.change(json!({ "namespaces": { "names": ["shop"] } }));
    until_holds(near, "shop", "third");
    near.member().until_code(&secret_path("web", "source"), 404);
    hub.admin.until(&export.path, |export| export["status"]["ready"] == 1 && export["status"]["pending"] == 1);
    until_holds(far, "shop", "second");
    far.come_back();
    until_holds(far, "shop", "third");
    far.member().until_code(&secret_path("web", "source"), 404);
    export.reports("Delivered", "2 in all");
    export
}

/// One shop puts a Secret of its own in place of its copy, which outlasts a change of type and the end of the export.
pub fn only_our_own_copies_are_replaced_and_deleted<S: Shop>(export: &Export, near: &S, far: &S) {
    let (hub, copy) = (export.hub, secret_path("shop", "source"));
    let theirs = json!({ "metadata": { "name": "source" }, "stringData": { "key": "their own" } });
    let foreign = far.member().put(&copy, &theirs).ok();
    export.reports("Failing", "Secret shop/source is not hubgate's");

    hub.admin.delete(&secret_path("pulled", "source")).ok();
    hub.admin.put_secret("pulled", "source", with(holding("typed"), json!({ "type": "example.com/other" })));
    assert_eq!(until_holds(near, "shop", "typed")["type"], "example.com/other");
    hub.admin.delete(&export.path).ok();
    near.member().until_code(&copy, 404);
    for shop in [near, far] {
        eventually(|| when(parcels_of(hub, shop), Vec::is_empty));
        eventually(|| when(shop.member().list("/api/v1/namespaces/shop/configmaps"), |maps| maps.len() <= 1));
        // Helm keeps its own record of a release in a Secret.
        eventually(|| when(shop.member().list(&secret_path("shop", "?labelSelector=owner=helm")), Vec::is_empty));
    }
    assert_eq!(far.member().get(&copy).ok(), foreign);
}
