//! Loads a user's client certificate. rustls refuses to load one of X.509 v1, which MicroK8s issues.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::AuthInfo;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;
use x509_parser::x509::X509Version;

const NOT_A_CERTIFICATE: &str = "its client certificate is not X.509 in PEM";

pub struct ClientCertificate {
    pub with_key: CertifiedKey,
    pub is_version_1: bool,
}

impl ClientCertificate {
    pub fn of(user: &AuthInfo) -> Result<Option<Self>, &'static str> {
        let Some(chain) = load(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())? else {
            return Ok(None);
        };
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let key = load(key_data, user.client_key.as_deref())?.ok_or("its client certificate has no client key")?;

        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>().map_err(|_| NOT_A_CERTIFICATE)?;
        let own = chain.first().ok_or(NOT_A_CERTIFICATE)?;
        let (_, own) = x509_parser::parse_x509_certificate(own).map_err(|_| NOT_A_CERTIFICATE)?;

        let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "its client key is not an unencrypted key in PEM")?;
        let key =
            any_supported_type(&key).map_err(|_| "its client key is not ECDSA, Ed25519 or RSA of 2048 bits or more")?;
        if key.public_key().is_some_and(|public| public.as_ref() != own.public_key().raw) {
            return Err("its client key does not belong to its client certificate");
        }
        let is_version_1 = own.version() == X509Version::V1;
        Ok(Some(Self { with_key: CertifiedKey::new(chain, key), is_version_1 }))
    }
}

fn load(data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, &'static str> {
    match (data, file) {
        (Some(data), _) => STANDARD.decode(data).map(Some).map_err(|_| "its client certificate or key is not base64"),
        (_, Some(file)) => {
            std::fs::read(file).map(Some).map_err(|_| "its client certificate or key file cannot be read")
        }
        (None, None) => Ok(None),
    }
}
