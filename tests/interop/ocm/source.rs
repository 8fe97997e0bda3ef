//! OCM as a source, carried by its work agent and the agent of its add-on managed-serviceaccount.

use hubgate::sandbox::Process;

use super::former_holders::force_in;
use super::programs::{AGENT_NAMESPACE, Agent, BESIDE, OcmHub};
use crate::peers;
use crate::support::delivery::{Export, Member, data, path_of, secret_path, token};
use crate::support::*;

const CRD: &str = "managedserviceaccounts.crd.yaml";
const MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// It has an administrator's kubeconfig, where the add-on's manager would make a narrower one.
fn start_accounts_agent(hub: &Hub, member: &Member, cluster: &str) -> Process {
    let (folder, plane, on_hub) = (peers::folder("ocm", &["msa"]), &member.plane, &hub.sandbox.hub.kubeconfig);
    let mut accounts = peers::program(folder.join("msa"), plane, on_hub);
    accounts.env("HUB_KUBECONFIG", on_hub).env("NAMESPACE", AGENT_NAMESPACE);
    accounts.args([
        "agent",
        "--cluster-name",
        cluster,
        "--metrics-bind-address=127.0.0.1:0",
        "--health-probe-bind-address=127.0.0.1:0",
    ]);
    accounts.arg("--spoke-kubeconfig").arg(&plane.kubeconfig);
    plane.workdir.spawn("msa", &mut accounts).unwrap()
}

#[test]
fn every_kind_of_export_reaches_a_cluster_until_it_is_revoked_and_then_its_replacement() {
    let crd = std::fs::read_to_string(peers::folder("ocm", &[CRD]).join(CRD)).unwrap();
    let ocm = OcmHub::start_with(&BESIDE, "--enable=ocm,argocd,exports,secret-exports,api", &format!("---\n{crd}"));
    let hub = &ocm.hub;
    hub.policy("all", json!({ "action": "Grant", "match": { "protocols": ["ocm"] } }));
    let mut agent = ocm.member("edge", None);
    agent.start();
    agent.joins();
    let member = &agent.member;

    let everyone = || json!({ "source": { "selector": null } });
    let tokens = Export::of_kind(hub, "CredentialExport", "tokens");
    tokens.create("OCM", with(everyone(), json!({ "token": { "role": "cluster-admin" } })));
    tokens.reports("OutOfReach", "NoAddress");
    let give_address = |agent: &Agent| {
        let plane = &agent.member.plane;
        let address = json!([{ "url": plane.url, "caBundle": encoded(&plane.authority) }]);
        hub.admin.patch(&agent.path, json!({ "spec": { "managedClusterClientConfigs": address } })).ok();
    };
    give_address(&agent);
    tokens.reports("Failing", "NoAddOn");
    let agents = [agent.start_work_agent(), start_accounts_agent(hub, member, "edge")];
    let first = tokens.delivered("tokens-edge");
    let secret = tokens.rotate(&first);
    tokens.client(&secret).until_code(MAPS, 200);
    tokens.client(&first).until_code(MAPS, 401);

    let argocd = Export::prepare(hub, "argocd");
    argocd.create("OCM", everyone());
    let for_argocd = member.admin.with_token(&token(&argocd.secret("edge", |_| true)));
    for_argocd.until_code(MAPS, 200);
    let copies = Export::of_kind(hub, "SecretExport", "copies");
    hub.admin.put_secret("copies", "source", json!({ "stringData": { "key": "value" } }));
    member.admin.create_namespace("copies");
    copies.create("OCM", everyone());
    member.admin.until(&secret_path("copies", "source"), |copy| data(copy)["key"] == "value");

    hub.hubgate("revoke edge").ok();
    hub.admin.until_code(&path_of(&secret), 404);
    tokens.client(&secret).until_code(MAPS, 401);
    for_argocd.until_code(MAPS, 401);
    member.admin.until_code(&secret_path("copies", "source"), 404);
    // The revoked work agent cannot let hubgate's ManifestWorks go. Its replacement does, and is then served afresh.
    drop(agents);
    let mut replacement = ocm.member("edge", None);
    force_in(&ocm, &mut replacement, "edge");
    tokens.reports("OutOfReach", "NoAddress");
    give_address(&replacement);
    let _agents = [replacement.start_work_agent(), start_accounts_agent(hub, &replacement.member, "edge")];
    let client = tokens.client(&tokens.delivered("tokens-edge"));
    assert_eq!(client.config.cluster_url, replacement.member.admin.config.cluster_url);
    client.until_code(MAPS, 200);
}
