//! What OCM's integration needs of the API server: webhooks and rights.

use super::grant::head_start::shared_role_name;
use super::identity::{self, ALL_AGENTS, AWS_PREFIX};
use crate::admission::guarded_keys;
use crate::admission::hook::{Hook, Phase};
use crate::integrations::rights::Rights;
use crate::kinds::certificates::{CLIENT_SIGNER, Csr};
use crate::kinds::ocm::{
    ADDON_NAME, CLUSTER_NAME, GROUP, GRPC_SIGNER, HUB_ACCEPTED, LEASE, ManagedCluster, REGISTER_GROUP,
};
use crate::kinds::rbac::{self, Binding, ClusterRoleBinding, PolicyRule, RoleBinding, rule, rule_on};

pub const CERTIFICATES: &str = "certificates.k8s.io";
/// The ConfigMap in `kube-public` in which a cluster publishes its address and CA.
pub const CLUSTER_INFO: &str = "cluster-info";

pub fn hooks() -> Vec<Hook> {
    vec![csr_hook(), cluster_hook(), binding_hook::<RoleBinding>(), binding_hook::<ClusterRoleBinding>()]
}

fn csr_hook() -> Hook {
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
    let is_for_add_on = format!("object.metadata.?labels[?'{ADDON_NAME}'].hasValue()");
    let cluster = format!("object.metadata.?labels[?'{CLUSTER_NAME}'].orValue('')");
    let is_first_time = |sender| {
        format!(
            "object.spec.?signerName.orValue('') != '{GRPC_SIGNER}' && !{}",
            identity::cel_is_agent_of(sender, &cluster)
        )
    };
    let is_decided =
        |object| format!("{object}.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])");
    let decides = format!("{} && !{}", is_decided("object"), is_decided("oldObject"));
    let hook = Hook::new::<Csr>(
        format!("{is_for_add_on} || {}", is_first_time("request.userInfo.username")),
        format!(
            "{is_for_add_on} ? ({decides}) : ({} && ({alters_our_keys} || ({decides})))",
            is_first_time("object.spec.username")
        ),
    );
    Hook { subresource: Some(("approval", &[Phase::Mutate, Phase::Validate])), with_label: Some(CLUSTER_NAME), ..hook }
}

fn cluster_hook() -> Hook {
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
    let is_member = format!(
        "{} || ('{AWS_PREFIX}' + object.metadata.name) in request.userInfo.?groups.orValue([])",
        identity::cel_is_agent_of("request.userInfo.username", "object.metadata.name")
    );
    let on_update = format!(
        "(has(request.subResource) && request.subResource == 'status') ? ({}) : ({alters_our_keys} || ({CEL_SWITCHES_ON}) || {is_member})",
        cel_drops_acceptance_over_hubgate()
    );
    Hook { subresource: Some(("status", &[Phase::Validate])), ..Hook::new::<ManagedCluster>("true", on_update) }
}

pub const CEL_SWITCHES_ON: &str =
    "object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)";

/// CEL: OCM's controller marks an accepted cluster as not accepted, because hubgate kept it from writing a binding.
///
/// It tries that write on each pass for a cluster that was replaced. While hubgate is down the write fails, and the
/// mark would stop the agent. The webhook fails closed, so the mark then fails too.
pub fn cel_drops_acceptance_over_hubgate() -> String {
    let has = |object, rest| {
        format!("{object}.?status.?conditions.orValue([]).exists(c, c.type == '{HUB_ACCEPTED}' && {rest})")
    };
    let blames_hubgate = "c.status == 'False' && c.message.contains('.hubgate.dev')";
    format!("{} && {}", has("object", blames_hubgate), has("oldObject", "c.status == 'True'"))
}

fn binding_hook<K: Binding>() -> Hook {
    let names_a_cluster = format!(
        "object.?subjects.orValue([]).exists(s, s.name.matches('^(system:)?{AWS_PREFIX}') && s.name != '{ALL_AGENTS}')"
    );
    let hook =
        Hook::new::<K>(&names_a_cluster, format!("{names_a_cluster} && object.?subjects != oldObject.?subjects"));
    Hook { phases: &[Phase::Mutate], is_observed: false, ..hook }
}

pub fn rights() -> Rights {
    Rights {
        reading: reading_rules(),
        writing: writing_rules(),
        standalone: standalone_rules(),
        viewer: vec![
            rule(CERTIFICATES, "certificatesigningrequests", "get list watch"),
            rule(GROUP, "managedclusters", "get list watch"),
            rule_on("coordination.k8s.io", "leases", &[LEASE], "get list"),
        ],
        approver: vec![
            rule(CERTIFICATES, "certificatesigningrequests/approval", "update"),
            rule_on(CERTIFICATES, "signers", &[CLIENT_SIGNER], "approve"),
            rule(GROUP, "managedclusters", "patch approve delete"),
            rule(REGISTER_GROUP, "managedclusters/accept", "update"),
        ],
        ..Rights::default()
    }
}

fn reading_rules() -> Vec<PolicyRule> {
    vec![
        rule(CERTIFICATES, "certificatesigningrequests", "get list watch"),
        rule(GROUP, "managedclusters", "get list watch"),
        rule_on("coordination.k8s.io", "leases", &[LEASE], "get"),
        rule_on(rbac::GROUP, "clusterroles", &[&shared_role_name()], "list watch"),
    ]
}

fn writing_rules() -> Vec<PolicyRule> {
    vec![
        // Where owner references are enforced, only who may delete an object may give it an owner.
        rule(CERTIFICATES, "certificatesigningrequests", "patch delete"),
        rule(CERTIFICATES, "certificatesigningrequests/approval", "update"),
        rule_on(CERTIFICATES, "signers", &[CLIENT_SIGNER], "approve"),
        rule(GROUP, "managedclusters", "patch"),
        rule(REGISTER_GROUP, "managedclusters/accept", "update"),
        // OCM's webhook asks for this when a policy sets or drops the clusterset label.
        rule(GROUP, "managedclustersets/join", "create"),
        // To take a former agent out of any binding, and to end its add-ons' tokens.
        rule(rbac::GROUP, "rolebindings clusterrolebindings", "get list update"),
        rule(rbac::GROUP, "clusterroles", "bind"),
        rule("", "serviceaccounts", "list"),
        // A new cluster's namespace, rights and condition.
        rule("", "namespaces", "create"),
        rule(rbac::GROUP, "clusterroles clusterrolebindings rolebindings", "create"),
        rule(GROUP, "managedclusters/status", "patch"),
        // Holding the agents' rights instead would have the API server read every ClusterRoleBinding for each write.
        rule(rbac::GROUP, "clusterroles", "escalate"),
        // The hub's address for an invitation's Secret.
        rule_on("", "configmaps", &[CLUSTER_INFO], "get"),
        // Only to pass on to an invitation's account.
        rule(CERTIFICATES, "certificatesigningrequests", "create"),
        rule(GROUP, "managedclusters", "create"),
    ]
}

fn standalone_rules() -> Vec<PolicyRule> {
    vec![
        rule("coordination.k8s.io", "leases", "create"),
        rule(rbac::GROUP, "clusterroles clusterrolebindings rolebindings", "get update patch delete"),
    ]
}
