//! A member that sends too much is cut off and reported, and the others go on.

use hubgate::sandbox::{Options, Project};

use crate::support::delivery::*;
use crate::support::watches::{Fault, Watches};
use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
fn no_member_takes_more_than_its_share_of_memory_or_of_the_log() {
    let features = "--enable=secret-exports,exports,api";
    let hub =
        Hub::start(Options { projects: vec![Project::ClusterApi], ..options(features, "--receive-budget-mib=32") });
    let (good, copy) = prepared(&hub, "well-behaved");
    good.create("ClusterAPI", json!({}));
    good.cluster("c", &MEMBER.kubeconfig());
    until_holds(&copy, "first");
    let at_rest = hub.peak_memory();

    let (watches, kubeconfig) = Watches::before_member(&MEMBER.plane);
    let page = |items: Value| json!({ "metadata": { "continue": "NUMBER" }, "items": items }).to_string();
    let padding: Value = (0..60).map(|label| (format!("label-{label}"), "v".repeat(60))).collect();
    let namespace = |index| json!({ "metadata": { "name": format!("n-NUMBER-{index}"), "labels": padding } });
    let message = json!({ "kind": "Status", "message": "x".repeat(3 << 20) }).to_string();
    for (name, members, words, fault, expected) in [
        (
            "endless-line",
            1,
            &["/namespaces?", "watch=true"][..],
            Fault::Endless,
            "OverLimit: the server sent a reply or an event",
        ),
        (
            "full-pages",
            1,
            &["/namespaces?"],
            Fault::Answer(200, page((0..250).map(namespace).collect())),
            "--receive-budget-mib",
        ),
        (
            "empty-pages",
            1,
            &["/namespaces?"],
            Fault::Answer(200, page(json!([]))),
            "OverLimit: the server sent a list that has no end",
        ),
        ("endless-bodies", 16, &["GET /api"], Fault::Endless, "OverLimit"),
        ("long-message", 1, &["POST "], Fault::Answer(500, message), "xxx"),
    ] {
        watches.tamper(words, fault);
        let (export, _) = prepared(&hub, name);
        export.create("ClusterAPI", json!({}));
        for member in 0..members {
            export.cluster(&format!("c-{member}"), &kubeconfig);
        }
        hub.credential_is(&format!("secret-export.{name}.clusterapi.{name}.c-0"), "Failing", expected);
        hub.admin.until(&export.path, |export| export["status"]["failed"] == members);
        hub.admin.put_secret("well-behaved", "source", holding(name));
        until_holds(&copy, name);
        // Or they would meet the next fault too.
        hub.kubectl(&format!("delete secrets -n {name} --all"), "").ok();
    }
    let (grown, logged) = (hub.peak_memory() - at_rest, hub.log("hubgate").len());
    assert!(grown < 100 << 20 && logged < 1 << 20, "{} MiB of memory, {logged} bytes of log", grown >> 20);

    watches.mend();
    hub.admin.put_secret("endless-line", "source", holding("at last"));
    hub.admin.put_secret("endless-line", "c-0-kubeconfig", json!({ "stringData": { "value": kubeconfig } }));
    until_holds(&secret_path("endless-line", "source"), "at last");
}
