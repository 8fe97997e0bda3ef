//! A tool applies hubgate, an export and invitations in one pass, and the webhooks come last.

use hubgate::sandbox::{Options, Project, Sandbox};

use crate::commands::objects;
use crate::support::delivery::*;
use crate::support::fleet::Workspace;
use crate::support::invitation::{self, Invited};
use crate::support::*;

#[test]
fn what_came_with_the_install_works_unless_someone_without_the_rights_could_have_sent_it() {
    let projects = vec![Project::Fleet, Project::Ocm, Project::ClusterApi];
    let features = "--enable=fleet,ocm,secret-exports,api --standalone=fleet,ocm";
    let mut hub = Hub::on(Sandbox::without_hubgate(Options { projects, ..options(features, "") }).unwrap());
    let manifests = hub.hubgate(&format!("manifests --outside=localhost:{} {features}", hub.sandbox.port)).ok();
    let mut first = objects(&manifests);
    first.retain(|object| !text(&object["kind"]).ends_with("WebhookConfiguration"));
    hub.sandbox.hub.apply(&json!({ "apiVersion": "v1", "kind": "List", "items": first }).to_string()).unwrap();
    hub.sandbox.hub.await_crds().unwrap();

    let workspace = Workspace::new(&hub, "shops");
    Workspace::new(&hub, "tenant");
    hub.kubectl("create role inviter -n tenant --verb=create --resource=joininvitations.hubgate.dev", "").ok();
    hub.kubectl("create rolebinding inviter -n tenant --role=inviter --user=mallory", "").ok();
    hub.operator("approver", "hubgate:approver", None);
    let invite = |namespace: &str, name: &str, protocol: &str| {
        let list = invitation::list_path(namespace);
        hub.admin.post(&list, &invitation::object(name, json!({ "protocol": protocol }))).ok();
        format!("{list}/{name}")
    };
    let genuine = [invite("shops", "berlin-1", "fleet"), invite(invitation::OCM_NAMESPACE, "plant", "ocm")];
    let doubtful = [
        (invite("tenant", "berlin-2", "fleet"), "mallory could have created it and may not approve"),
        (invite("shops", "elsewhere", "ocm"), "it is not in namespace hubgate-system"),
        (invite("shops", "edited", "fleet"), "webhooks were not in force"),
    ];
    hub.admin.patch(&doubtful[2].0, json!({ "spec": { "replace": true } })).ok();
    let (export, copy) = prepared(&hub, "docker-pull");
    export.create("ClusterAPI", json!({}));
    export.cluster("c", &MEMBER.kubeconfig());

    // hubgate may even be up before its webhooks are applied.
    hub.sandbox.serve().unwrap();
    hub.admin
        .until(&genuine[0], |invitation| invitation["status"]["message"] == "hubgate's webhooks are not in force yet");
    MEMBER.admin.get(&copy).fails(404, "not found");
    hub.sandbox.install().unwrap();

    until_holds(&copy, "first");
    for path in &genuine {
        hub.admin.until(path, |invitation| invitation["status"]["state"] == "Open");
    }
    for (path, why) in &doubtful {
        let ended = hub.admin.until(path, |invitation| invitation["status"]["state"] == "Expired");
        assert_has(text(&ended["status"]["message"]), &[why]);
    }
    let invited = Invited::new(&hub, "shops", "berlin-1", "");
    workspace.join(&invited.client, &invited.client_id, "Invited");
    assert_eq!(hub.audit(json!({ "reason": "Invited", "kind": "JoinInvitation", "name": "berlin-1" })).len(), 1);
}
