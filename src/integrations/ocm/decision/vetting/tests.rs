use k8s_openapi::ByteString;
use proptest::prelude::*;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

use super::*;
use crate::join::policy::tests::seeded;
use crate::kinds::Meta;
use crate::kinds::certificates::CsrSpec;
use crate::kinds::ocm::CLUSTER_NAME;

fn with_request(request: Vec<u8>) -> Csr {
    let spec = CsrSpec {
        request: ByteString(request),
        signer_name: CLIENT_SIGNER.into(),
        usages: USAGES.map(String::from).into(),
        username: identity::BOOTSTRAP_ACCOUNT.into(),
        groups: Vec::new(),
    };
    Csr { metadata: Meta::default().labelled(CLUSTER_NAME, "c1"), spec, ..Default::default() }
}

fn sample(name: &str) -> Csr {
    with_request(std::fs::read(format!("{}/tests/data/csr/{name}.csr", env!("CARGO_MANIFEST_DIR"))).unwrap())
}

/// A good request for cluster `c1`, with a new key.
pub fn csr_of(agent: &str) -> Csr {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, format!("{PREFIX}c1"));
    params.distinguished_name.push(DnType::CommonName, format!("{PREFIX}c1:{agent}"));
    with_request(params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap().into())
}

fn reason(csr: &Csr) -> Option<Reason> {
    vet(csr).err().map(|refusal| refusal.reason)
}

#[test]
fn the_whole_request_is_judged() {
    use Reason::*;
    for name in ["multi-valued-rdn", "own-group-only", "p384", "p521", "ed25519", "rsa2048"] {
        assert_eq!(reason(&sample(name)), None, "{name}");
    }
    for (name, expected) in [
        ("p224", WeakKey),
        ("rsa1024", WeakKey),
        ("sha1", BadSignature),
        ("forged", BadSignature),
        ("third-group", ExtraGroup),
        ("repeated-group", ExtraGroup),
        ("second-cn", SecondCommonName),
        ("san", UnexpectedExtension),
        ("unit", WrongSubject),
        ("other-cluster", WrongSubject),
        ("other-group", WrongSubject),
        ("colon-in-agent", WrongSubject),
        ("bmp-string", WrongSubject),
    ] {
        assert_eq!(reason(&sample(name)), Some(expected), "{name}");
    }
}

#[test]
fn the_fields_around_it_are_judged() {
    use Reason::*;
    fn name(csr: &mut Csr, name: &str) {
        csr.metadata.labels.insert(CLUSTER_NAME.into(), name.into());
    }
    type Change = fn(&mut Csr);
    let cases: [(Change, Reason); 9] = [
        (|csr| csr.spec.signer_name = "kubernetes.io/kubelet-serving".into(), WrongSigner),
        (|csr| csr.spec.usages.push("server auth".into()), WrongUsage),
        (|csr| csr.spec.usages.truncate(2), WrongUsage),
        (|csr| name(csr, "managed-clusters"), ReservedName),
        (|csr| name(csr, "work"), ReservedName),
        (|csr| name(csr, "a.b"), InvalidName),
        (|csr| csr.spec.request.0.clear(), MalformedRequest),
        (|csr| csr.spec.request.0.extend(sample("san").spec.request.0), MalformedRequest),
        (|csr| csr.spec.request.0.extend([b' '; MAX_REQUEST_BYTES]), MalformedRequest),
    ];
    for (change, expected) in cases {
        let mut csr = csr_of("a");
        change(&mut csr);
        assert_eq!(reason(&csr), Some(expected));
    }
}

#[test]
fn an_agent_id_may_be_a_uid() {
    assert_eq!(reason(&csr_of("2a578134-2233-4d67-9767-2edffee733be")), None);
}

/// The expected value comes from `openssl req -pubkey | openssl pkey -pubin -outform DER | sha256sum`.
#[test]
fn the_fingerprint_is_that_of_the_public_key() {
    assert_eq!(
        vet(&sample("p384")).unwrap().key,
        "sha256:041f18869bc024380e1d0e42856a8cf706a0e64ddbc252d92c13c447c7b0be99"
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_request_is_refused_or_still_says_the_same(position: prop::sample::Index, flipped in 1..=u8::MAX) {
        let good = sample("multi-valued-rdn");
        let mut der = pem::parse(&good.spec.request.0).unwrap().into_contents();
        *position.get_mut(&mut der) ^= flipped;
        if let Ok(agent) = vet(&with_request(pem::encode(&pem::Pem::new("CERTIFICATE REQUEST", der)).into())) {
            prop_assert_eq!(Ok(agent), vet(&good));
        }
    }
}
