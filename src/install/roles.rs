//! hubgate's own RBAC, one role for each integration, and the roles for its operators.

use super::{Documents, meta};
use crate::api;
use crate::credentials::{self, ledger};
use crate::integrations::{argocd, azure, project_secrets};
use crate::integrations::{fleet, ocm};
use crate::kinds::certificates::CLIENT_SIGNER;
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, rule, rule_on};
use crate::kinds::{fleet::GROUP as FLEET, ocm::GROUP as OCM, ocm::REGISTER_GROUP};
use crate::names::{NAME, NAMESPACE, USERNAME};
use crate::server::{API_SERVICE, Features, Integration};

const CERTIFICATES: &str = "certificates.k8s.io";

/// Rules with the namespace that they hold in, which is empty for the whole cluster.
type Rights = Vec<(&'static str, Vec<PolicyRule>)>;

/// All that hubgate's account needs.
pub fn own_rules(features: &Features) -> Rights {
    let of_integrations = features.enable.iter().flat_map(|&integration| integration_rights(integration, features));
    server_rights(features).into_iter().chain(of_integrations).collect()
}

fn granted(name: &str, rights: Rights) -> anyhow::Result<Documents> {
    let mut documents = Documents::default();
    for (namespace, rules) in rights {
        let (metadata, subjects) = (meta(namespace, name), vec![rbac::user(USERNAME)]);
        if namespace.is_empty() {
            documents.push_object(&ClusterRole { metadata: metadata.clone(), rules })?;
            documents.push_object(&ClusterRoleBinding::new::<ClusterRole>(metadata, name, subjects))?;
        } else {
            documents.push_object(&Role { metadata: metadata.clone(), rules })?;
            documents.push_object(&RoleBinding::new::<Role>(metadata, name, subjects))?;
        }
    }
    Ok(documents)
}

pub fn of_server(features: &Features) -> anyhow::Result<Documents> {
    granted(NAME, server_rights(features))
}

pub fn of_integration(integration: Integration, features: &Features) -> anyhow::Result<Documents> {
    let mut documents = granted(&format!("{NAME}:{}", integration.name()), integration_rights(integration, features))?;
    if integration == Integration::Fleet && !features.observe {
        documents.push_object(&ClusterRole {
            metadata: meta("", fleet::install::CREDENTIALS_ROLE),
            rules: fleet::install::credential_rules(),
        })?;
    }
    Ok(documents)
}

fn server_rights(features: &Features) -> Rights {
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
    vec![("", everywhere), (NAMESPACE, at_home)]
}

fn integration_rights(integration: Integration, features: &Features) -> Rights {
    let delivering = |reading, writing, verbs| {
        (
            [reading, credentials::secret_rules("get list watch")].concat(),
            [writing, credentials::secret_rules(verbs)].concat(),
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
    let everywhere = wanted.into_iter().filter(|(_, is_wanted)| *is_wanted).flat_map(|(rules, _)| rules).collect();
    let front_proxy = (integration == Integration::Api)
        .then(|| ("kube-system", vec![rule_on("", "configmaps", &[api::CONFIG_MAP], "list watch")]));
    [("", everywhere)].into_iter().chain(front_proxy).collect()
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
