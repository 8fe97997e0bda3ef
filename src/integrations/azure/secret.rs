//! The Secret that an identity gives, byte for byte as CAPZ writes it. All pure.

use std::path::{Component, Path};

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};

use crate::credentials::problem::{Problem, Reason};
use crate::kinds::azure::{AllowedNamespaces, Identity, Owner};
use crate::kinds::core::{OPAQUE, Secret};
use crate::kinds::{Key, Kind, Meta};
use crate::text::quoted;

pub const SUFFIX: &str = "-aso-secret";
const CERTIFICATE: &str = "AZURE_CLIENT_CERTIFICATE";
const PASSWORD: &str = "AZURE_CLIENT_CERTIFICATE_PASSWORD";

pub fn key_for(cluster: &Key) -> Key {
    Key::new(&cluster.namespace, &format!("{}{SUFFIX}", cluster.name))
}

/// Without this label a Secret is the user's.
pub fn is_owned(stored: &Secret, cluster: &Key) -> bool {
    stored.metadata.label(&cluster.name) == Some("owned")
}

pub fn check_allowed(identity: &Identity, namespace: &Meta) -> Result<(), Problem> {
    if identity.spec.allowed_namespaces.as_ref().is_some_and(|allowed| allows(allowed, namespace)) {
        return Ok(());
    }
    let message = format!(
        "spec.identityRef names {}, whose allowedNamespaces leaves out {}; ask its owner to allow it",
        identity.key(),
        namespace.name
    );
    Err(Problem::failing(Reason::NamespaceNotAllowed, message))
}

fn allows(allowed: &AllowedNamespaces, namespace: &Meta) -> bool {
    let AllowedNamespaces { list, selector } = allowed;
    let allows_all = list.is_none() && selector.is_none();
    let is_listed = list.as_ref().is_some_and(|list| list.contains(&namespace.name));
    // Unlike elsewhere in Kubernetes, an empty selector picks nothing.
    let is_selected =
        selector.as_ref().is_some_and(|selector| !is_empty(selector) && namespace.is_selected_by(selector));
    allows_all || is_listed || is_selected
}

fn is_empty(selector: &LabelSelector) -> bool {
    selector.match_labels.as_ref().is_none_or(|labels| labels.is_empty())
        && selector.match_expressions.as_ref().is_none_or(|expressions| expressions.is_empty())
}

/// Checks by its text alone that a path leads into `folder`. Whoever opens it checks again after following links.
pub fn check_certificate_path(path: &Path, folder: Option<&Path>) -> Result<(), Problem> {
    let Some(folder) = folder else {
        let message = "spec.certPath would copy one of hubgate's own files; \
                       use clientSecret, or start hubgate with --azure-certificate-dir";
        return Err(Problem::failing(Reason::CertPathRefused, message));
    };
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if climbs || !path.starts_with(folder) {
        let message = format!("spec.certPath must lead into {}", folder.display());
        return Err(Problem::failing(Reason::CertPathRefused, message));
    }
    Ok(())
}

/// How an identity signs in, and so what must be fetched for it.
#[derive(Debug, PartialEq)]
pub enum Method<'a> {
    Mode(&'static str),
    CertificateFile(&'a Path),
    ClientSecret(Key),
    Certificate(Key),
}

pub fn method(identity: &Identity) -> Result<Method<'_>, Problem> {
    let secret = || {
        identity.secret().ok_or_else(|| {
            Problem::failing(Reason::MissingKey, format!("identity {} has no spec.clientSecret", identity.key()))
        })
    };
    match identity.spec.type_.as_str() {
        "WorkloadIdentity" => Ok(Method::Mode("workloadidentity")),
        "UserAssignedMSI" => Ok(Method::Mode("podidentity")),
        _ if !identity.spec.cert_path.is_empty() => Ok(Method::CertificateFile(Path::new(&identity.spec.cert_path))),
        "ServicePrincipal" | "ManualServicePrincipal" => secret().map(Method::ClientSecret),
        "ServicePrincipalCertificate" => secret().map(Method::Certificate),
        other => Err(Problem::failing(
            Reason::UnsupportedIdentity,
            format!("Azure Service Operator has no Secret for type {} of identity {}", quoted(other), identity.key()),
        )),
    }
}

/// What was fetched for a [`Method`].
#[derive(Default)]
pub struct Fetched {
    pub secret: Option<Secret>,
    pub file: Vec<u8>,
}

type Entries = Vec<(&'static str, Vec<u8>)>;

fn value<'a>(secret: Option<&'a Secret>, key: &str) -> Option<&'a [u8]> {
    Some(&secret?.data.get(key)?.0)
}

/// `last` is the Secret as it is stored. A key that has gone missing never replaces a good one with nothing.
pub fn proof(method: &Method, fetched: Fetched, last: Option<&Secret>) -> Result<Entries, Problem> {
    let required = |source: &Key, key: &str| match value(fetched.secret.as_ref(), key) {
        Some(found) if !found.is_empty() => Ok(found.to_vec()),
        _ => {
            let message = format!("Secret {source} is missing or has no key {key}; the last good Secret stays");
            Err(Problem::failing(Reason::MissingKey, message))
        }
    };
    Ok(match method {
        Method::Mode(mode) => vec![("AUTH_MODE", mode.as_bytes().into())],
        Method::CertificateFile(_) => vec![(CERTIFICATE, fetched.file), (PASSWORD, Vec::new())],
        Method::ClientSecret(source) => vec![("AZURE_CLIENT_SECRET", required(source, "clientSecret")?)],
        Method::Certificate(source) => {
            let certificate = required(source, "certificate")?;
            let needs_password = value(last, CERTIFICATE) == Some(&certificate)
                && value(last, PASSWORD).is_some_and(|password| !password.is_empty());
            let password = match value(fetched.secret.as_ref(), "password") {
                None if needs_password => required(source, "password")?,
                password => password.unwrap_or_default().to_vec(),
            };
            vec![(CERTIFICATE, certificate), (PASSWORD, password)]
        }
    })
}

pub fn wanted(
    owner: &impl Owner,
    cluster: &Key,
    identity: &Identity,
    fallback_subscription: Option<&str>,
    proof: Entries,
) -> Result<Secret, Problem> {
    let subscription = match owner.spec().subscription_id.as_str() {
        "" => fallback_subscription.unwrap_or_default(),
        own => own,
    };
    if subscription.is_empty() {
        let message = "set spec.subscriptionID, or start hubgate with --azure-subscription-id";
        return Err(Problem::failing(Reason::NoSubscription, message));
    }
    let Key { namespace, name } = key_for(cluster);
    let metadata = Meta::named(&namespace, &name)
        .labelled(&cluster.name, "owned")
        .owned_by(OwnerReference { controller: Some(true), ..owner.as_owner() });
    let base = [
        ("AZURE_SUBSCRIPTION_ID", subscription.strip_suffix('\n').unwrap_or(subscription)),
        ("AZURE_TENANT_ID", &identity.spec.tenant_id),
        ("AZURE_CLIENT_ID", &identity.spec.client_id),
    ];
    let mut secret = Secret::new(metadata, OPAQUE, base);
    secret.data.extend(proof.into_iter().map(|(key, value)| (key.into(), ByteString(value))));
    Ok(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_be_absent_unless_this_very_certificate_had_one() {
        let secret = |data: &[(&str, &str)]| Secret::new(Meta::default(), OPAQUE, data.iter().copied());
        let last = secret(&[(CERTIFICATE, "old"), (PASSWORD, "word")]);
        for (data, expected) in [
            (&[("certificate", "new")][..], Ok("")),
            (&[("certificate", "old"), ("password", "")], Ok("")),
            (&[("certificate", "old")], Err("no key password")),
            (&[("certificate", ""), ("password", "word")], Err("no key certificate")),
        ] {
            let fetched = Fetched { secret: Some(secret(data)), ..Default::default() };
            match (proof(&Method::Certificate(Key::default()), fetched, Some(&last)), expected) {
                (Ok(entries), Ok(password)) => assert_eq!(entries[1], (PASSWORD, password.into())),
                (Err(problem), Err(part)) => assert!(problem.message.contains(part)),
                _ => panic!("{data:?}"),
            }
        }
    }

    #[test]
    fn a_certificate_path_stays_in_its_folder() {
        for (path, folder, is_allowed) in [
            ("/certs/a.pem", Some("/certs"), true),
            ("/certs/a.pem", None, false),
            ("/certs/../token", Some("/certs"), false),
            ("/certs-old/a.pem", Some("/certs"), false),
            ("a.pem", Some("/certs"), false),
        ] {
            assert_eq!(check_certificate_path(Path::new(path), folder.map(Path::new)).is_ok(), is_allowed, "{path}");
        }
    }
}
