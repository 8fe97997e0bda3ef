//! What hubgate writes for a new cluster beside OCM, against what OCM's own controller writes.

use super::former_holders::joined;
use super::programs::{BESIDE, OcmHub};
use crate::support::ocm::{CLUSTERS, accepts, agents_rights, managed_cluster};
use crate::support::*;

const ROLE: &str = "open-cluster-management:managedcluster";

/// A cluster's namespace and rights, each with the programs that have written to it, and with its name left out.
fn granted(admin: &Client, cluster: &str) -> Vec<(Value, Vec<String>)> {
    let paths = [
        format!("/api/v1/namespaces/{cluster}"),
        format!("{RBAC}/clusterroles/{ROLE}:{cluster}"),
        format!("{RBAC}/clusterrolebindings/{ROLE}:{cluster}"),
        format!("{RBAC}/namespaces/{cluster}/rolebindings/{ROLE}:{cluster}:registration"),
        format!("{RBAC}/namespaces/{cluster}/rolebindings/{ROLE}:{cluster}:work"),
    ];
    let describe = |path: &String| {
        let stored = admin.until_code(path, 200);
        let writers = stored["metadata"]["managedFields"].as_array().unwrap().iter();
        let writers = writers.map(|entry| text(&entry["manager"]).into()).collect();
        let volatile = json!({ "metadata": { "uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null } });
        (serde_json::from_str(&with(stored, volatile).to_string().replace(cluster, "NAME")).unwrap(), writers)
    };
    paths.iter().map(describe).collect()
}

/// The condition without its time, and the finalizers in order.
fn acceptance(admin: &Client, cluster: &str) -> (Value, Vec<String>) {
    let find = |cluster: &Value| {
        let mut conditions = cluster["status"]["conditions"].as_array()?.iter();
        conditions.find(|condition| condition["type"] == "HubAcceptedManagedCluster").cloned()
    };
    let stored = admin.until(&format!("{CLUSTERS}/{cluster}"), |it| find(it).is_some_and(|it| it["status"] == "True"));
    let mut finalizers: Vec<String> = serde_json::from_value(stored["metadata"]["finalizers"].clone()).unwrap();
    finalizers.sort();
    (with(find(&stored).unwrap(), json!({ "lastTransitionTime": null })), finalizers)
}

#[test]
fn ocm_finds_nothing_to_change_in_a_grant_and_takes_it_back_at_a_switch_off() {
    let ocm = OcmHub::start(&BESIDE);
    let admin = &ocm.hub.admin;
    let by_ocm = |name| {
        admin.post(CLUSTERS, &with(managed_cluster(name), accepts(true))).ok();
        acceptance(admin, name)
    };
    by_ocm("by-ocm");
    let agent = joined(&ocm, "by-hubgate", "a", &[]);
    // OCM's controller takes one cluster at a time, so it has been through hubgate's once it has set up a later one.
    assert_eq!(by_ocm("later"), acceptance(admin, "by-hubgate"));
    for ((ours, writers), (theirs, _)) in granted(admin, "by-hubgate").into_iter().zip(granted(admin, "by-ocm")) {
        assert_eq!((ours, writers), (theirs, vec!["hubgate".into()]));
    }

    let (_, client) = agent.credential();
    let rights = agents_rights("by-hubgate");
    let rights = rights.each_ref().map(String::as_str);
    client.has_rights(&rights, &[]);
    admin.patch(&agent.path, accepts(false)).ok();
    client.has_rights(&[], &rights);
}
