//! hubgate's own RBAC, one role for each integration, and the roles for its operators.

use super::{Documents, meta};
use crate::api;
use crate::deliver::{self, argocd, azure, ledger, project_secrets};
use crate::hub::{NAME, NAMESPACE, USERNAME};
use crate::join::{fleet, ocm};
use crate::kinds::certificates::CLIENT_SIGNER;
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, rule, rule_on};
use crate::kinds::{fleet::GROUP as FLEET, ocm::GROUP as OCM, ocm::REGISTER_GROUP};
use crate::server::{API_SERVICE, Features, Integration};

const CERTIFICATES: &str = "certificates.k8s.io";

impl Documents {
    fn grant_everywhere(&mut self, name: &str, rules: Vec<PolicyRule>) -> anyhow::Result<()> {
        self.push_object(&ClusterRole { metadata: meta("", name), rules })?;
        self.push_object(&ClusterRoleBinding::new::<ClusterRole>(meta("", name), name, vec![rbac::user(USERNAME)]))
    }

    fn grant_in(&mut self, namespace: &str, name: &str, rules: Vec<PolicyRule>) -> anyhow::Result<()> {
        self.push_object(&Role { metadata: meta(namespace, name), rules })?;
        self.push_object(&RoleBinding::new::<Role>(meta(namespace, name), name, vec![rbac::user(USERNAME)]))
    }
}

pub fn of_server(features: &Features) -> anyhow::Result<Documents> {
    let mut everywhere = vec![
        rule("", "namespaces", "get list watch"),
        rule("hubgate.dev", "joinpolicies", "get list watch"),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
        rule_on(
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations validatingwebhookconfigurations",
            &[NAME],
            "list watch patch",
        ),
    ];
    let mut at_home = vec![rule("", "secrets", "create"), rule_on("", "secrets", &[NAME], "get list watch update")];
    if features.delivers() {
        at_home.extend([
            rule("", "configmaps", "create"),
            rule_on("", "configmaps", &[ledger::CONFIG_MAP], "list watch update"),
        ]);
    }
    if !features.observe {
        everywhere
            .extend([rule("hubgate.dev", "joinpolicies/status", "patch"), rule("events.k8s.io", "events", "create")]);
        at_home.extend([
            rule("coordination.k8s.io", "leases", "create"),
            rule_on("coordination.k8s.io", "leases", &[NAME], "get update"),
        ]);
    }
    let mut documents = Documents::default();
    documents.grant_everywhere(NAME, everywhere)?;
    documents.grant_in(NAMESPACE, NAME, at_home)?;
    Ok(documents)
}

pub fn of_integration(integration: Integration, features: &Features) -> anyhow::Result<Documents> {
    let (mut documents, name) = (Documents::default(), format!("{NAME}:{}", integration.name()));
    let delivering = |reading, writing, verbs| {
        (
            [reading, deliver::secret_rules("get list watch")].concat(),
            [writing, deliver::secret_rules(verbs)].concat(),
            Vec::new(),
        )
    };
    let (reading, writing, standalone) = match integration {
        Integration::Fleet => {
            (fleet::install::reading_rules(), fleet::install::writing_rules(), fleet::install::standalone_rules())
        }
        Integration::Ocm => {
            (ocm::install::reading_rules(), ocm::install::writing_rules(), ocm::install::standalone_rules())
        }
        Integration::Argocd => {
            delivering(argocd::install::reading_rules(), argocd::install::writing_rules(), "create update patch delete")
        }
        Integration::Azure => delivering(azure::install::reading_rules(), Vec::new(), "create update delete"),
        Integration::ProjectSecrets => delivering(project_secrets::reading_rules(), Vec::new(), "create update delete"),
        Integration::Api => (
            vec![rule_on("apiregistration.k8s.io", "apiservices", &[API_SERVICE], "list watch patch")],
            Vec::new(),
            Vec::new(),
        ),
    };
    let wanted = [
        (reading, true),
        (writing, !features.observe),
        (standalone, !features.observe && features.is_standalone(integration)),
    ];
    documents.grant_everywhere(
        &name,
        wanted.into_iter().filter(|(_, is_wanted)| *is_wanted).flat_map(|(rules, _)| rules).collect(),
    )?;
    match integration {
        Integration::Fleet if !features.observe => {
            documents.push_object(&ClusterRole {
                metadata: meta("", fleet::install::CREDENTIALS_ROLE),
                rules: fleet::install::credential_rules(),
            })?;
        }
        Integration::Api => documents.grant_in(
            "kube-system",
            &name,
            vec![rule_on("", "configmaps", &[api::CONFIG_MAP], "list watch")],
        )?,
        _ => {}
    }
    Ok(documents)
}

pub fn for_operators() -> anyhow::Result<Documents> {
    let viewer = vec![
        rule(api::GROUP, "joinrequests credentials", "get list"),
        rule(api::GROUP, "joinreviews", "create"),
        rule("hubgate.dev", "joinpolicies argocdexports", "get list watch"),
        rule(FLEET, "clusterregistrations clusters", "get list watch"),
        rule(CERTIFICATES, "certificatesigningrequests", "get list watch"),
        rule(OCM, "managedclusters", "get list watch"),
    ];
    let deciding = vec![
        rule(FLEET, "clusterregistrations clusters", "patch approve"),
        rule(FLEET, "clusterregistrationtokens", "get list delete"),
        rule(CERTIFICATES, "certificatesigningrequests/approval", "update"),
        rule_on(CERTIFICATES, "signers", &[CLIENT_SIGNER], "approve"),
        rule(OCM, "managedclusters", "patch approve"),
        rule(REGISTER_GROUP, "managedclusters/accept", "update"),
    ];
    let mut documents = Documents::default();
    documents.push_object(&ClusterRole { metadata: meta("", "hubgate:viewer"), rules: viewer.clone() })?;
    documents
        .push_object(&ClusterRole { metadata: meta("", "hubgate:approver"), rules: [viewer, deciding].concat() })?;
    Ok(documents)
}
