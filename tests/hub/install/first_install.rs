//! A tool applies hubgate, an export and invitations in one pass, and the webhooks come last.

use hubgate::sandbox::{Options, Project, Sandbox};

use crate::commands::local_tools::objects;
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
    // mallory could have created either export, and may read the Secret of the first alone.
    hub.kubectl("create clusterrole exporter --verb=create --resource=secretexports.hubgate.dev", "").ok();
    hub.kubectl("create clusterrolebinding exporter --clusterrole=exporter --user=mallory", "").ok();
    hub.kubectl("create role reader -n docker-pull --verb=get --resource=secrets", "").ok();
    hub.kubectl("create rolebinding reader -n docker-pull --role=reader --user=mallory", "").ok();
    let (doubtful_export, doubtful_copy) = prepared(&hub, "payroll");
    doubtful_export.create("ClusterAPI", json!({}));
    let (doubtful_cluster, doubtful_export) =
        (doubtful_export.cluster("c", &MEMBER.kubeconfig()), doubtful_export.path);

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
    let is_refused =
        |export: &Value| export["status"].to_string().contains("mallory could have created it and may not get");
    hub.admin.until(&doubtful_export, is_refused);
    hub.kubectl("delete clusterrolebinding exporter", "").ok();
    let invited = Invited::new(&hub, "shops", "berlin-1", "");
    workspace.join(&invited.client, &invited.client_id, "Invited");
    assert_eq!(hub.audit(json!({ "reason": "Invited", "kind": "JoinInvitation", "name": "berlin-1" })).len(), 1);

    // A new process has forgotten that mallory had that right.
    hub.restart_with("");
    hub.admin.delete(&doubtful_cluster).ok();
    assert!(is_refused(&hub.admin.until(&doubtful_export, |export| export["status"]["clusters"] == 0)));
    MEMBER.admin.get(&doubtful_copy).fails(404, "not found");
}
