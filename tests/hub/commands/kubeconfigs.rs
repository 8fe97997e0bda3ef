//! Kubeconfigs that kubectl can use work for hubgate too, or are refused with their real cause.

use hubgate::sandbox::{ControlPlane, Options};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SigningKey};

use crate::support::delivery::{DELIVERY, Export, token};
use crate::support::*;

const SELF_SIGNED_NAME: &str = "self-signed.test";

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag][..], &length, content].concat()
}

/// An administrator with an X.509 v1 certificate. rcgen writes v3, so the version is cut out and the rest signed again.
fn version_1_user(plane: &ControlPlane) -> Value {
    const SEQUENCE: u8 = 0x30;
    const BIT_STRING: u8 = 0x03;
    const VERSION_3: [u8; 5] = [0xA0, 3, 2, 1, 2];
    const ECDSA_WITH_SHA256: [u8; 12] = [0x30, 10, 6, 8, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 2];
    let authority_key =
        KeyPair::from_pem(&std::fs::read_to_string(plane.workdir.path.join("ca.key")).unwrap()).unwrap();
    let issuer = Issuer::from_ca_cert_pem(&plane.authority, &authority_key).unwrap();
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let modern = params.signed_by(&key, &issuer).unwrap();
    let (_, parsed) = x509_parser::parse_x509_certificate(modern.der()).unwrap();
    let fields = parsed.tbs_certificate.as_ref();
    let version = fields.windows(VERSION_3.len()).position(|bytes| bytes == VERSION_3).unwrap();
    let signed = der(SEQUENCE, &fields[version + VERSION_3.len()..]);
    let signature = der(BIT_STRING, &[vec![0], authority_key.sign(&signed).unwrap()].concat());
    let certificate = der(SEQUENCE, &[&signed[..], &ECDSA_WITH_SHA256, &signature].concat());
    let certificate = pem::encode(&pem::Pem::new("CERTIFICATE", certificate));
    json!({ "client-certificate-data": encoded(certificate), "client-key-data": encoded(key.serialize_pem()) })
}

/// The flag with which an API server shows a self-signed certificate to those who ask for `SELF_SIGNED_NAME`, and
/// the fields of a kubeconfig's cluster that ask for it and trust it alone.
fn self_signed_name(folder: &std::path::Path) -> (String, Value) {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([SELF_SIGNED_NAME.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap().pem();
    std::fs::write(folder.join("crt"), &certificate).unwrap();
    std::fs::write(folder.join("key"), key.serialize_pem()).unwrap();
    let flag = format!("--tls-sni-cert-key={0}/crt,{0}/key:{SELF_SIGNED_NAME}", folder.display());
    (flag, json!({ "tls-server-name": SELF_SIGNED_NAME, "certificate-authority-data": encoded(certificate) }))
}

fn admin_kubeconfig(plane: &ControlPlane) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(&plane.kubeconfig).unwrap()).unwrap()
}

/// `admin` with these fields in its cluster and its user.
fn kubeconfig_with(admin: &Value, cluster: Value, user: Value) -> String {
    let file = json!({
        "current-context": "x",
        "clusters": [{ "name": "c", "cluster": with(admin["clusters"][0]["cluster"].clone(), cluster) }],
        "users": [{ "name": "u", "user": with(admin["users"][0]["user"].clone(), user) }],
        "contexts": [
            { "name": "unused", "context": { "user": "u" } },
            { "name": "x", "context": { "cluster": "c", "user": "u", "namespace": null } },
        ],
    });
    file.to_string()
}

fn wrapped(base64: &Value) -> String {
    text(base64).as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line) + "\n").collect()
}

#[test]
fn commands_take_what_kubectl_takes() {
    let folder = tempfile::tempdir().unwrap();
    let (flag, own_authority) = self_signed_name(folder.path());
    let hub = Hub::start(Options { api_server_flags: vec![flag], ..options("", "") });
    let admin = admin_kubeconfig(&hub.sandbox.hub);
    let path = hub.path("odd.kubeconfig");
    let write = |cluster: Value, user: Value| std::fs::write(&path, kubeconfig_with(&admin, cluster, user)).unwrap();
    let requests = || hub.hubgate(&format!("requests --kubeconfig {}", path.display()));

    let user = &admin["users"][0]["user"];
    let in_lines = json!({
        "client-certificate-data": wrapped(&user["client-certificate-data"]),
        "client-key-data": wrapped(&user["client-key-data"]),
    });
    for (case, cluster, user) in [
        ("X.509 v1", json!({}), version_1_user(&hub.sandbox.hub)),
        ("wrapped", json!({}), in_lines),
        ("self-signed", own_authority.clone(), json!({})),
        ("empty", json!({ "tls-server-name": "", "proxy-url": "" }), json!({ "token": "", "tokenFile": "", "as": "" })),
        ("relative path", json!({ "certificate-authority-data": "", "certificate-authority": "ca.crt" }), json!({})),
    ] {
        println!("{case}");
        write(cluster, user);
        hub.kubectl(&format!("get namespaces --kubeconfig {}", path.display()), "").ok();
        requests().ok();
    }

    let list = std::env::join_paths([hub.path("missing"), path.clone()]).unwrap();
    Ran::of(hub.sandbox.hubgate().arg("requests").env("KUBECONFIG", list), "").ok();
    let mistyped = Ran::of(hub.sandbox.hubgate().arg("requests").env("KUBECONFIG", "/no/such.kubeconfig"), "");
    mistyped.fails("/no/such.kubeconfig is missing or has no current context");

    let other_key = encoded(KeyPair::generate().unwrap().serialize_pem());
    for (cluster, user, cause) in [
        (json!({}), json!({ "as": "nobody" }), "\"nobody\" cannot"),
        (own_authority, json!({ "as": "nobody" }), "\"nobody\" cannot"),
        (json!({}), json!({ "client-key-data": other_key }), "does not belong to its client certificate"),
        (json!({ "proxy-url": "socks5://127.0.0.1:1" }), json!({}), "only http:// and https:// proxies"),
    ] {
        write(cluster, user);
        requests().fails(cause);
    }
}

#[test]
fn a_members_kubeconfig_may_have_a_version_1_certificate_or_a_self_signed_server() {
    let folder = tempfile::tempdir().unwrap();
    let (flag, own_authority) = self_signed_name(folder.path());
    let mut member = ControlPlane::start(&[flag]).unwrap();
    member.start_controllers().unwrap();
    let admin = admin_kubeconfig(&member);
    for (case, cluster, user) in [
        ("version-1", json!({}), version_1_user(&member)),
        ("self-signed", own_authority.clone(), json!({})),
        ("version-1-and-self-signed", own_authority, version_1_user(&member)),
    ] {
        println!("{case}");
        let export = Export::prepare(&DELIVERY, case);
        export.create("ClusterAPI", json!({}));
        export.cluster(case, &kubeconfig_with(&admin, cluster, user));
        let secret = export.secret(case, |_| true);
        export.reports("Registered", "");

        let users = json!([{ "name": admin["users"][0]["name"], "user": { "token": token(&secret) } }]);
        let path = folder.path().join(case);
        std::fs::write(&path, with(admin.clone(), json!({ "users": users })).to_string()).unwrap();
        Client::from_kubeconfig(&path).get("/api/v1/namespaces/kube-system/configmaps").ok();
    }
}
