//! What OCM's integration needs of the API server: webhooks and rights.

use super::identity;
use crate::admission::guarded_keys;
use crate::admission::hook::{Hook, Phase};
use crate::integrations::rights::Rights;
use crate::kinds::certificates::{CLIENT_SIGNER, Csr};
use crate::kinds::ocm::{ADDON_NAME, CLUSTER_NAME, GROUP, GRPC_SIGNER, LEASE, ManagedCluster, REGISTER_GROUP};
use crate::kinds::rbac::{self, PolicyRule, rule, rule_on};

pub(super) const CERTIFICATES: &str = "certificates.k8s.io";

pub fn hooks() -> Vec<Hook> {
    vec![csr_hook(), cluster_hook()]
}

fn csr_hook() -> Hook {
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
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
        is_first_time("request.userInfo.username"),
        format!("{} && ({alters_our_keys} || ({decides}))", is_first_time("object.spec.username")),
    );
    Hook {
        subresource: Some(("approval", &[Phase::Mutate, Phase::Validate])),
        with_label: Some(CLUSTER_NAME),
        without_label: Some(ADDON_NAME),
        ..hook
    }
}

fn cluster_hook() -> Hook {
    let alters_our_keys = guarded_keys::cel_alters_our_keys();
    let accepts = |object| format!("{object}.?spec.?hubAcceptsClient.orValue(false)");
    let labels = |object| format!("{object}.metadata.?labels.orValue({{}})");
    let is_agent = identity::cel_is_agent_of("request.userInfo.username", "object.metadata.name");
    let switches_on = format!("{} && !{}", accepts("object"), accepts("oldObject"));
    let relabels = format!("{} != {}", labels("object"), labels("oldObject"));
    Hook::new::<ManagedCluster>("true", format!("{alters_our_keys} || ({switches_on}) || ({is_agent} && {relabels})"))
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
            rule(GROUP, "managedclusters", "patch approve"),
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
        // Only to pass on to an invitation's account.
        rule(CERTIFICATES, "certificatesigningrequests", "create"),
        rule(GROUP, "managedclusters", "create"),
    ]
}

fn standalone_rules() -> Vec<PolicyRule> {
    vec![
        rule("", "namespaces", "create"),
        rule("coordination.k8s.io", "leases", "create"),
        rule(GROUP, "managedclusters/status", "patch"),
        rule(rbac::GROUP, "clusterroles clusterrolebindings rolebindings", "get create update patch delete"),
        // Holding the agents' rights instead would have the API server read every ClusterRoleBinding for each write.
        rule(rbac::GROUP, "clusterroles", "escalate bind"),
    ]
}
