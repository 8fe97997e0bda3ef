//! The Secret that an identity gives, byte for byte as CAPZ writes it. All pure.

use std::path::{Component, Path};

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::credentials::ledger::Problem;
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
    let is_allowed = match &identity.spec.allowed_namespaces {
        None => false,
        Some(AllowedNamespaces { list: None, selector: None }) => true,
        Some(AllowedNamespaces { list, selector }) => {
            // Unlike elsewhere in Kubernetes, an empty selector picks nothing.
            let selector = selector.as_ref().filter(|selector| {
                selector.match_labels.iter().flatten().count() + selector.match_expressions.iter().flatten().count() > 0
            });
            list.iter().flatten().any(|name| *name == namespace.name)
                || selector.is_some_and(|selector| namespace.is_selected_by(selector))
        }
    };
    let message = || {
        format!(
            "spec.identityRef names {}, whose allowedNamespaces leaves out {}; ask its owner to allow it",
            identity.key(),
            namespace.name
        )
    };
    if is_allowed { Ok(()) } else { Err(Problem::failing("NamespaceNotAllowed", message())) }
}

/// By its text alone; whoever opens it checks again after following links.
pub fn check_certificate_path(path: &Path, folder: Option<&Path>) -> Result<(), Problem> {
    match folder {
        Some(folder) if path.starts_with(folder) && !path.components().any(|part| part == Component::ParentDir) => {
            Ok(())
        }
        Some(folder) => {
            Err(Problem::failing("CertPathRefused", format!("spec.certPath must lead into {}", folder.display())))
        }
        None => Err(Problem::failing(
            "CertPathRefused",
            "spec.certPath would copy one of hubgate's own files; use clientSecret, or start hubgate with --azure-certificate-dir",
        )),
    }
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
            Problem::failing("MissingKey", format!("identity {} has no spec.clientSecret", identity.key()))
        })
    };
    match identity.spec.type_.as_str() {
        "WorkloadIdentity" => Ok(Method::Mode("workloadidentity")),
        "UserAssignedMSI" => Ok(Method::Mode("podidentity")),
        _ if !identity.spec.cert_path.is_empty() => Ok(Method::CertificateFile(Path::new(&identity.spec.cert_path))),
        "ServicePrincipal" | "ManualServicePrincipal" => secret().map(Method::ClientSecret),
        "ServicePrincipalCertificate" => secret().map(Method::Certificate),
        other => Err(Problem::failing(
            "UnsupportedIdentity",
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

/// `last` is the Secret as it is stored. A key that has gone missing never replaces a good one with nothing.
pub fn proof(method: &Method, fetched: Fetched, last: Option<&Secret>) -> Result<Entries, Problem> {
    let value = |secret: Option<&Secret>, key: &str| {
        secret.and_then(|secret| secret.data.get(key)).map(|value| value.0.clone())
    };
    let required = |source: &Key, key| {
        let missing = || {
            Problem::failing(
                "MissingKey",
                format!("Secret {source} is missing or has no key {key}; the last good Secret stays"),
            )
        };
        value(fetched.secret.as_ref(), key).filter(|value| !value.is_empty()).ok_or_else(missing)
    };
    Ok(match method {
        Method::Mode(mode) => vec![("AUTH_MODE", mode.as_bytes().into())],
        Method::CertificateFile(_) => vec![(CERTIFICATE, fetched.file), (PASSWORD, Vec::new())],
        Method::ClientSecret(source) => vec![("AZURE_CLIENT_SECRET", required(source, "clientSecret")?)],
        Method::Certificate(source) => {
            let certificate = required(source, "certificate")?;
            let needs_password = value(last, CERTIFICATE).as_ref() == Some(&certificate)
                && value(last, PASSWORD).is_some_and(|password| !password.is_empty());
            let password = match value(fetched.secret.as_ref(), "password") {
                None if needs_password => required(source, "password")?,
                password => password.unwrap_or_default(),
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
    let subscription = [owner.spec().subscription_id.as_str(), fallback_subscription.unwrap_or_default()]
        .into_iter()
        .find(|id| !id.is_empty());
    let subscription = subscription.ok_or_else(|| {
        Problem::failing("NoSubscription", "set spec.subscriptionID, or start hubgate with --azure-subscription-id")
    })?;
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
