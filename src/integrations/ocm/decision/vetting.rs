//! Judges the whole of a CSR. Whatever is repeated, unknown or undecodable is refused, never skipped.

use aws_lc_rs::signature::{self, UnparsedPublicKey};
use x509_parser::oid_registry::{self as oid, Oid};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509CertificationRequest};
use x509_parser::public_key::PublicKey;

use crate::hash::sha256;
use crate::integrations::ocm::identity::{self, ALL_AGENTS, PREFIX};
use crate::join::decision::verdict::{Reason, Ruling};
use crate::kinds::certificates::{CLIENT_SIGNER, Csr};
use crate::kinds::syntax;
use crate::text::quoted;

pub const USAGES: [&str; 3] = ["digital signature", "key encipherment", "client auth"];
/// Names that would give a cluster the group of all agents, or the name of a shared ClusterRole.
const RESERVED_NAMES: [&str; 3] = ["managed-clusters", "registration", "work"];
pub const MAX_REQUEST_BYTES: usize = 16 * 1024;
const MIN_RSA_BITS: usize = 2048;

/// What a CSR asks to be known as.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub common_name: String,
    pub groups: Vec<String>,
    /// `sha256:` and the hash of the DER public key.
    pub key: String,
}

impl Agent {
    pub fn subject(&self) -> String {
        let mut subject = format!("CN={}", self.common_name);
        for group in &self.groups {
            subject.push_str(&format!(", O={group}"));
        }
        subject
    }
}

pub fn check_name(field: &str, name: &str) -> Result<(), Ruling> {
    if !syntax::is_dns_label(name) {
        let message = format!(
            "{field} is {}; a cluster name has at most 63 lower-case letters, digits and inner dashes",
            quoted(name)
        );
        return Err(Reason::InvalidName.because(message));
    }
    if RESERVED_NAMES.contains(&name) {
        return Err(Reason::ReservedName
            .because(format!("{field} is {name}, which OCM uses for shared roles and groups; choose another name")));
    }
    Ok(())
}

pub fn vet(csr: &Csr) -> Result<Agent, Ruling> {
    let cluster = identity::cluster_of(csr).unwrap_or_default();
    check_name("label open-cluster-management.io/cluster-name", cluster)?;
    if csr.spec.signer_name != CLIENT_SIGNER {
        return Err(Reason::WrongSigner
            .because(format!("spec.signerName is {}; use {CLIENT_SIGNER}", quoted(&csr.spec.signer_name))));
    }
    let usages = &csr.spec.usages;
    if !usages.iter().any(|usage| usage == "client auth")
        || usages.iter().any(|usage| !USAGES.contains(&usage.as_str()))
    {
        return Err(Reason::WrongUsage
            .because("spec.usages must have client auth, and besides only digital signature and key encipherment"));
    }
    with_parsed(csr, |request| {
        let agent = read_agent(request)?;
        check_subject(&agent, cluster)?;
        if !matches!(fields(request.certification_request_info.raw).as_deref(), Some([_version, _subject, _key, []])) {
            return Err(Reason::UnexpectedExtension
                .because("spec.request asks for a SAN or another extension; send a subject and a key alone"));
        }
        check_key(&request.certification_request_info.subject_pki)?;
        check_signature(request)?;
        Ok(agent)
    })
}

/// What a CSR asks to be known as, without judging it.
pub fn describe(csr: &Csr) -> Option<Agent> {
    with_parsed(csr, read_agent).ok()
}

/// Every value in the subject, whatever its attribute.
pub fn subject_values(csr: &Csr) -> Result<Vec<String>, Ruling> {
    with_parsed(csr, |request| {
        let subject = &request.certification_request_info.subject;
        let values: Option<Vec<_>> =
            subject.iter_attributes().map(|attribute| attribute.as_str().ok().map(String::from)).collect();
        values.filter(|values| count_attributes(subject.as_raw()) == Some(values.len())).ok_or_else(|| {
            Reason::WrongSubject.because("the subject in spec.request has a part that cannot be read; send plain text")
        })
    })
}

fn with_parsed<T>(csr: &Csr, read: impl FnOnce(&X509CertificationRequest) -> Result<T, Ruling>) -> Result<T, Ruling> {
    let malformed = |problem: &str| {
        Reason::MalformedRequest.because(format!("spec.request {problem}; send one PEM CERTIFICATE REQUEST"))
    };
    if csr.spec.request.0.len() > MAX_REQUEST_BYTES {
        return Err(malformed(&format!("is over {MAX_REQUEST_BYTES} bytes")));
    }
    let blocks = pem::parse_many(&csr.spec.request.0).map_err(|_| malformed("is not PEM"))?;
    // Two readers must not be able to disagree about which block counts.
    let block = match &blocks[..] {
        [block] if block.tag() == "CERTIFICATE REQUEST" && is_only_block(&csr.spec.request.0) => block,
        _ => return Err(malformed("is not exactly one request")),
    };
    match X509CertificationRequest::from_der(block.contents()) {
        Ok(([], request)) => read(&request),
        _ => Err(malformed("is not a PKCS #10 request")),
    }
}

fn is_only_block(text: &[u8]) -> bool {
    const BEGIN: &[u8] = b"-----BEGIN";
    text.windows(BEGIN.len()).filter(|window| *window == BEGIN).count() == 1
}

fn read_agent(request: &X509CertificationRequest) -> Result<Agent, Ruling> {
    let info = &request.certification_request_info;
    let wrong = |problem| {
        Reason::WrongSubject
            .because(format!("the subject in spec.request {problem}; send only one CN and the O values"))
    };
    if count_attributes(info.subject.as_raw()) != Some(info.subject.iter_attributes().count()) {
        return Err(wrong("has a part that cannot be read"));
    }
    let mut common_names = Vec::new();
    let mut groups = Vec::new();
    for attribute in info.subject.iter_attributes() {
        let value = attribute.as_str().map_err(|_| wrong("has a value that is not plain text"))?.to_owned();
        match attribute.attr_type() {
            kind if *kind == oid::OID_X509_COMMON_NAME => common_names.push(value),
            kind if *kind == oid::OID_X509_ORGANIZATION_NAME => groups.push(value),
            _ => return Err(wrong("has an attribute other than CN and O")),
        }
    }
    let common_name = common_names.pop().ok_or_else(|| wrong("has no CN"))?;
    if !common_names.is_empty() {
        return Err(
            Reason::SecondCommonName.because("the subject in spec.request has more than one CN; send exactly one")
        );
    }
    Ok(Agent { common_name, groups, key: format!("sha256:{}", sha256(info.subject_pki.raw)) })
}

/// The content of each DER element in `content`. x509-parser stops quietly at a part that it cannot read, which
/// Kubernetes might still sign, so what must be complete is counted here.
fn elements(mut content: &[u8]) -> Option<Vec<&[u8]>> {
    let mut found = Vec::new();
    while !content.is_empty() {
        let (rest, element) = x509_parser::asn1_rs::Any::from_der(content).ok()?;
        found.push(element.data);
        content = rest;
    }
    Some(found)
}

fn fields(sequence: &[u8]) -> Option<Vec<&[u8]>> {
    elements(elements(sequence)?.first()?)
}

fn count_attributes(subject: &[u8]) -> Option<usize> {
    fields(subject)?.into_iter().map(|set| Some(elements(set)?.len())).sum()
}

fn check_subject(agent: &Agent, cluster: &str) -> Result<(), Ruling> {
    let own_group = identity::group_of(cluster);
    if !identity::is_agent_of(&agent.common_name, cluster)
        || !agent.common_name.bytes().all(|byte| byte.is_ascii_graphic())
    {
        let message =
            format!("the CN in spec.request is {}; it must be {PREFIX}{cluster}:<agent>", quoted(&agent.common_name));
        return Err(Reason::WrongSubject.because(message));
    }
    if !agent.groups.contains(&own_group) {
        return Err(Reason::WrongSubject.because(format!("the subject in spec.request lacks O={own_group}; add it")));
    }
    let mut allowed = vec![own_group.as_str(), ALL_AGENTS];
    for group in &agent.groups {
        let Some(position) = allowed.iter().position(|allowed| allowed == group) else {
            let message = format!(
                "the subject in spec.request has the extra group O={}; send only {own_group} and {ALL_AGENTS}",
                quoted(group)
            );
            return Err(Reason::ExtraGroup.because(message));
        };
        allowed.swap_remove(position);
    }
    Ok(())
}

fn curve_of<'a>(key: &'a SubjectPublicKeyInfo) -> Option<Oid<'a>> {
    key.algorithm.parameters.as_ref()?.as_oid().ok()
}

fn check_key(key: &SubjectPublicKeyInfo) -> Result<(), Ruling> {
    let curve = curve_of(key);
    let is_strong = match key.parsed() {
        Ok(PublicKey::RSA(rsa)) => modulus_bits(rsa.modulus) >= MIN_RSA_BITS,
        Ok(PublicKey::EC(_)) => curve
            .as_ref()
            .is_some_and(|curve| [oid::OID_EC_P256, oid::OID_NIST_EC_P384, oid::OID_NIST_EC_P521].contains(curve)),
        _ => key.algorithm.algorithm == oid::OID_SIG_ED25519,
    };
    if !is_strong {
        return Err(Reason::WeakKey.because(
            "the key in spec.request is too weak; use P-256, P-384, P-521, Ed25519, or RSA of 2048 bits or more",
        ));
    }
    Ok(())
}

fn check_signature(request: &X509CertificationRequest) -> Result<(), Ruling> {
    let info = &request.certification_request_info;
    let key = &info.subject_pki;
    let curve = curve_of(key);
    let algorithm = &request.signature_algorithm.algorithm;
    if [oid::OID_PKCS1_SHA1WITHRSA, oid::OID_SHA1_WITH_RSA].contains(algorithm) {
        return Err(Reason::BadSignature.because("spec.request is signed with SHA-1; use SHA-256 or stronger"));
    }
    // x509-parser cannot verify these pairs of curve and hash.
    let others = [
        (oid::OID_NIST_EC_P521, oid::OID_SIG_ECDSA_WITH_SHA256, &signature::ECDSA_P521_SHA256_ASN1),
        (oid::OID_NIST_EC_P521, oid::OID_SIG_ECDSA_WITH_SHA384, &signature::ECDSA_P521_SHA384_ASN1),
        (oid::OID_NIST_EC_P521, oid::OID_SIG_ECDSA_WITH_SHA512, &signature::ECDSA_P521_SHA512_ASN1),
        (oid::OID_NIST_EC_P384, oid::OID_SIG_ECDSA_WITH_SHA512, &signature::ECDSA_P384_SHA512_ASN1),
        (oid::OID_EC_P256, oid::OID_SIG_ECDSA_WITH_SHA512, &signature::ECDSA_P256_SHA512_ASN1),
    ];
    let is_valid = match others.iter().find(|(on, with, _)| Some(on) == curve.as_ref() && with == algorithm) {
        Some(&(_, _, scheme)) => UnparsedPublicKey::new(scheme, &key.subject_public_key.data)
            .verify(info.raw, &request.signature_value.data)
            .is_ok(),
        None => request.verify_signature().is_ok(),
    };
    if is_valid {
        Ok(())
    } else {
        Err(Reason::BadSignature.because("the signature on spec.request does not verify; sign it with its own key"))
    }
}

fn modulus_bits(modulus: &[u8]) -> usize {
    let first = modulus.iter().position(|&byte| byte != 0);
    first.map_or(0, |first| (modulus.len() - first) * 8 - modulus[first].leading_zeros() as usize)
}

#[cfg(test)]
pub mod tests;
