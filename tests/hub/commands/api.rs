//! The aggregated API, through the real kubectl and past the API server.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::support::fleet::Workspace;
use crate::support::*;

const API: &str = "/apis/ops.hubgate.dev/v1alpha1";

fn review(spec: Value) -> Value {
    json!({ "apiVersion": "ops.hubgate.dev/v1alpha1", "kind": "JoinReview", "spec": spec })
}

#[test]
fn lists_come_in_pages_that_lose_and_repeat_nothing() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "paged"));
    let token = workspace.token("stores");
    let mut expected: Vec<_> = (0..5)
        .map(|number| workspace.join(&token, &format!("paged-{number}"), "NewCluster"))
        .map(|agent| format!("fleet.paged.{}", name(&agent.request)))
        .collect();
    expected.sort();
    let sender = text(&hub.admin.until_code(&format!("{API}/joinrequests/{}", expected[0]), 200)["spec"]["requester"])
        .to_owned();
    for (resource, field) in [("joinrequests", "spec.requester"), ("credentials", "spec.holder")] {
        let selector = format!("{field}={sender},metadata.name!=token.paged.stores");
        let first = hub.admin.until(&format!("{API}/{resource}?limit=4&fieldSelector={selector}"), |page| {
            page["metadata"]["continue"].is_string()
        });
        assert_eq!(first["items"].as_array().unwrap().iter().map(name).collect::<Vec<_>>(), expected[..4]);
        let table = hub
            .kubectl(&format!("get {resource} --chunk-size 2 --no-headers --field-selector {selector}"), "")
            .quietly();
        assert_eq!(table.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(), expected);
        hub.admin.get(&format!("{API}/{resource}?limit=2&continue=*")).fails(400, "continue");
        hub.admin.get(&format!("{API}/{resource}?limit=many")).fails(400, "limit");
    }
}

#[test]
fn paths_and_parameters_are_read_as_those_of_a_crd() {
    let admin = &STANDALONE.admin;
    let code = |path: &str| {
        let as_table = http::Request::get(path).header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1");
        admin.try_send(as_table, Vec::new()).unwrap().code
    };
    for path in [&format!("{API}/"), "/apis/ops.hubgate.dev/"] {
        admin.get(path).ok();
    }
    for rest in [
        "/",
        "/?limit=1",
        "?limit=-1",
        "?limit=",
        "?limit=1&limit=many",
        "?limit=many&limit=1",
        "?watch=False",
        "?includeObject=",
        "?includeObject=All",
        "?labelSelector=floor%3E1",
        "?labelSelector=floor%3Eone",
        "?labelSelector=a&labelSelector=%21%21",
        "?fieldSelector=metadata.name=a,",
        "?unknown=1",
        "/none/",
        "/none?limit=many",
    ] {
        assert_eq!(code(&format!("{API}/joinrequests{rest}")), code(&format!("{POLICIES}{rest}")), "{rest}");
    }
}

#[test]
fn kubectl_lists_selects_and_explains_without_a_complaint() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "listed"));
    let agent = workspace.join(&workspace.token("stores"), "till", "NewCluster");
    let held = workspace.held(&workspace.token("other"), "till", "ClusterTaken");
    let (plant, _) = ocm::Agent::joined(hub, "listed-plant");
    agent.check_in(0);
    let kubectl = |arguments: &str| {
        eventually(|| when(hub.kubectl(arguments, ""), |ran| ran.code == Some(0) && !ran.out.is_empty())).quietly()
    };
    let held_name = format!("fleet.listed.{}", name(&held));
    assert_has(&kubectl(&format!("get joinrequest {held_name}")), &["PROTOCOL", "Held", "ClusterTaken", "token/other"]);
    assert_has(
        &kubectl("get joinrequests -o wide --sort-by .spec.cluster --show-labels"),
        &["DECIDED BY", &plant.fingerprint()[7..23], "hubgate.dev/state=Granted"],
    );
    assert_has(&kubectl("get joinrequests -o yaml"), &["kind: JoinRequest", &plant.fingerprint()]);
    let selected =
        kubectl("get joinrequests -o name -l hubgate.dev/state!=Granted --field-selector spec.workspace=listed");
    assert_eq!(selected, format!("joinrequest.ops.hubgate.dev/{held_name}\n"));
    assert_has(
        &kubectl(&format!("get credentials --field-selector spec.cluster={},status.health=Healthy", agent.cluster)),
        &["FleetAgent", "in 9y"],
    );
    assert_has(
        &kubectl("api-resources --api-group ops.hubgate.dev -o wide"),
        &["joinrequests", "credentials", "joinreviews"],
    );
    assert_has(&kubectl("explain joinrequests.status"), &["decidedBy", "The operator who"]);
    assert_has(&kubectl("explain joinreviews.spec --output plaintext-openapiv2"), &["policies"]);
    assert_has(&kubectl("explain joinpolicy.spec.match"), &["preCreated"]);

    // The certificate's dates outlive its CSR.
    hub.admin.until(&plant.path, |cluster| !record(cluster, "certificate").is_null());
    hub.kubectl("delete csr -l open-cluster-management.io/cluster-name=listed-plant", "").ok();
    assert_has(&kubectl("get credential ocm.listed-plant -o wide"), &["OCMAgent", "in 364d", &plant.common_name]);
    hub.admin.delete("/api/v1/namespaces/listed").ok();
    hub.admin.until_code("/api/v1/namespaces/listed", 404);
}

#[test]
fn the_api_server_has_nothing_to_complain_of_once_hubgate_serves() {
    let hub = Hub::start(options("", ""));
    // Until hubgate was up, the API server had every reason to.
    eventually(|| when(hub.kubectl("explain joinreviews --output plaintext-openapiv2", ""), |ran| ran.code == Some(0)));
    eventually(|| when(hub.kubectl("explain joinreviews", ""), |ran| ran.code == Some(0)));
    let start = hub.log("kube-apiserver").len();
    // A changed APIService makes it fetch discovery and both OpenAPI documents again.
    hub.admin
        .patch(
            "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.ops.hubgate.dev",
            json!({ "spec": { "versionPriority": 16 } }),
        )
        .ok();
    hub.admin.create_namespace("brief");
    hub.admin.delete("/api/v1/namespaces/brief").ok();
    hub.admin.until_code("/api/v1/namespaces/brief", 404);
    let log = hub.log("kube-apiserver");
    assert_eq!(
        log[start..]
            .lines()
            .filter(|line| line.starts_with(['E', 'W']) && line.contains("hubgate"))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_join_review_answers_under_stored_policies_or_drafts() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "reviewed"));
    workspace.join(&workspace.token("stores"), "till", "NewCluster");
    hub.policy(
        "reviewed",
        json!({ "action": "Hold", "match": { "workspaces": ["reviewed"], "clusters": ["held-*"] } }),
    );
    let ask = |spec: Value| {
        let review =
            review(with(json!({ "protocol": "fleet", "workspace": "reviewed", "token": "other" }), spec)).to_string();
        eventually(|| {
            when(
                hub.kubectl("create -f - -o jsonpath={.status.verdict}/{.status.reason}/{.status.policy}", &review),
                |ran| ran.code == Some(0),
            )
        })
        .quietly()
    };
    assert_eq!(ask(json!({ "cluster": "new" })), "Hold/TokenDeleted/");
    workspace.token("other");
    assert_eq!(ask(json!({ "cluster": "new" })), "Grant/NewCluster/");
    assert_eq!(ask(json!({ "cluster": "held-1", "token": null, "invited": true })), "Grant/Invited/reviewed");
    assert_eq!(ask(json!({ "cluster": "till" })), "Hold/ClusterTaken/");
    assert_eq!(ask(json!({ "cluster": "held-1" })), "Hold/PolicyHold/reviewed");
    let draft = json!({ "metadata": { "name": "draft" }, "spec": { "action": "Grant", "rejoin": "WhenSilent" } });
    assert_eq!(ask(json!({ "cluster": "held-1", "state": "Silent", "policies": [draft] })), "Grant/Rejoin/draft");
    assert_eq!(
        ask(
            json!({ "protocol": "ocm", "workspace": null, "token": null, "cluster": "kube-system", "policies": [draft] })
        ),
        "Hold/NamespaceTaken/draft"
    );
    assert_eq!(workspace.admin.list(&workspace.path("clusters")).len(), 1);
    hub.kubectl("create -f docs/examples/cases.yaml", "").quietly();
}

#[test]
fn bad_questions_get_a_status_that_names_the_field() {
    let admin = &STANDALONE.admin;
    let ask = |spec| admin.post(&format!("{API}/joinreviews"), &review(spec));
    admin.get(&format!("{API}/joinrequests?labelSelector=a%20b")).fails(400, "labelSelector");
    admin
        .get(&format!("{API}/credentials?fieldSelector=spec.token=x"))
        .fails(400, "fieldSelector: field \"spec.token\"");
    admin.get(&format!("{API}/joinrequests?watch=true")).fails(405, "--watch");
    admin.get(&format!("{API}/joinrequests/missing")).fails(404, "\"missing\" not found");
    admin.delete(&format!("{API}/joinrequests/missing")).fails(405, "verb");
    ask(json!({ "protocol": "smtp", "cluster": "c" })).fails(422, "spec.protocol");
    ask(json!({ "protocol": "fleet", "cluster": "c" })).fails(422, "spec.token");
    ask(json!({ "protocol": "ocm", "cluster": "c", "policies": [{ "metadata": { "name": "p" }, "spec": { "action": "Maybe" } }] })).fails(422, "spec.policies[0].spec.action");
    admin.try_send(http::Request::post(format!("{API}/joinreviews")), b"{".into()).unwrap().fails(400, "not JSON");
}

#[test]
fn a_caller_needs_the_right() {
    let hub = &*STANDALONE;
    hub.admin.impersonating("nobody", &[]).get(&format!("{API}/joinrequests")).fails(403, "nobody");
    let (viewer, _) = hub.operator("viewer", "hubgate:viewer", None);
    viewer.until_code(&format!("{API}/credentials"), 200);
    viewer.has_rights(
        &["create ops.hubgate.dev joinreviews /"],
        &["approve fleet.cattle.io clusterregistrations /", "get core secrets /"],
    );

    let read = |name| std::fs::read_to_string(hub.path(name)).unwrap();
    let proxy = hub.direct().with_certificate(&read("front-proxy.crt"), &read("front-proxy.key"));
    claim(&proxy, "nobody", "staff").fails(403, "hubgate:viewer");
    claim(&proxy, "nobody", "system:masters").ok();
    claim(&proxy, "", "system:masters").fails(401, "Unauthorized");
    for impostor in [hub.direct(), hub.direct().as_user(hub.admin.config.auth_info.clone())] {
        claim(&impostor, "admin", "system:masters").fails(401, "Unauthorized");
        impostor.get("/openapi/v2").fails(401, "Unauthorized");
    }
}

fn claim(client: &Client, user: &str, group: &str) -> Reply {
    client
        .try_send(
            http::Request::get(format!("{API}/joinrequests"))
                .header("x-remote-user", user)
                .header("x-remote-group", group),
            Vec::new(),
        )
        .unwrap()
}

#[test]
fn the_front_proxy_may_sit_under_an_intermediate_ca_and_be_replaced_while_running() {
    let params = |name: &str, is_ca| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = if is_ca { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
        params
    };
    let [root_key, middle_key, key] = [(); 3].map(|()| KeyPair::generate().unwrap());
    let root = params("root", true).self_signed(&root_key).unwrap().pem();
    let middle =
        params("middle", true).signed_by(&middle_key, &Issuer::new(params("root", true), root_key)).unwrap().pem();
    let issuer = Issuer::new(params("middle", true), middle_key);

    let mut hub = Hub::start(options("", ""));
    let with_chain = |name| {
        hub.direct().with_certificate(
            &(params(name, false).signed_by(&key, &issuer).unwrap().pem() + &middle),
            &key.serialize_pem(),
        )
    };
    let (proxy, misnamed) = (with_chain("front-proxy"), with_chain("someone-else"));
    claim(&proxy, "admin", "system:masters").fails(401, "Unauthorized");
    // The API server publishes the CAs in its file.
    let file = hub.path("front-proxy-ca.crt");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + &root).unwrap();
    hub.sandbox.hub.restart_api_server().unwrap();
    eventually(|| when(claim(&proxy, "admin", "system:masters"), |reply| reply.code == 200));
    claim(&misnamed, "admin", "system:masters").fails(401, "Unauthorized");
}
