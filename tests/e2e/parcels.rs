//! A Secret that goes to the member through its agent.

use crate::clusters::{HUB, MEMBER};
use crate::support::json;

/// Has a Secret arrive, change and go, through the agent of the one joined cluster of this `kind`.
pub fn arrive_change_and_go(kind: &str) {
    let store = |password: &str| {
        let secret = format!("kubectl create secret generic pull -n default --from-literal=password={password}");
        HUB.run(&format!("{secret} --dry-run=client -o yaml | kubectl apply -f -")).ok();
    };
    let copy = "kubectl get secret pull -n default -o go-template='{{.data.password | base64decode}}' 2>&1";
    store("first");
    HUB.apply(&json!({
        "apiVersion": "hubgate.dev/v1alpha1",
        "kind": "SecretExport",
        "metadata": { "name": "pull" },
        "spec": {
            "secretRef": { "namespace": "default", "name": "pull" },
            "source": { "kind": kind },
            "namespaces": { "names": ["default"] },
            "via": "Agent",
        },
    }));
    MEMBER.until_shows(copy, "first");
    HUB.until_shows("kubectl get secretexport pull -o jsonpath=ready={.status.ready}", "ready=1");

    store("second");
    MEMBER.until_shows(copy, "second");

    HUB.run("kubectl delete secretexport/pull secret/pull -n default").ok();
    MEMBER.until_shows(copy, "NotFound");
}
