//! Trusts a server whose own certificate is given as the CA. kubectl does; rustls wants a CA and a server apart.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub struct Pinned {
    certificates: Vec<CertificateDer<'static>>,
    /// Judges every other certificate, and the server's proof that it has the key.
    usual: Arc<WebPkiServerVerifier>,
}

impl Pinned {
    /// A verifier for `config`, if one of its CAs has the server's name and so could be the server's own certificate.
    pub fn of(config: &kube::Config) -> Option<Self> {
        if config.accept_invalid_certs || config.root_cert_file.is_some() {
            return None;
        }
        let host = config.tls_server_name.as_deref().or(config.cluster_url.host())?;
        let name = ServerName::try_from(host.trim_matches(['[', ']'])).ok()?;
        let certificates: Vec<_> = config.root_cert.clone()?.into_iter().map(CertificateDer::from).collect();
        if !certificates.iter().any(|certificate| verify_name(certificate, &name).is_ok()) {
            return None;
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into()).build().ok()?;
        Some(Self { certificates, usual })
    }
}

fn verify_name(certificate: &CertificateDer, name: &ServerName) -> Result<(), Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.certificates.iter().any(|pinned| pinned[..] == certificate[..]) {
            return self.usual.verify_server_cert(certificate, intermediates, name, ocsp_response, now);
        }
        verify_name(certificate, name)?;
        let (_, parsed) =
            x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        if now < parsed.validity().not_before.timestamp() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now > parsed.validity().not_after.timestamp() {
            return Err(CertificateError::Expired.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn self_signed() -> CertificateDer<'static> {
        let mut params = rcgen::CertificateParams::new(["example.com".to_owned()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.not_before = rcgen::date_time_ymd(2020, 1, 1);
        params.not_after = rcgen::date_time_ymd(2030, 1, 1);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn only_the_very_certificate_is_trusted_for_its_names_and_its_life() {
        let own = self_signed();
        let other = self_signed();
        let mut config = kube::Config::new("https://example.com".parse().unwrap());
        config.root_cert = Some(vec![own.to_vec()]);
        let pinned = Pinned::of(&config).unwrap();
        for (certificate, name, year, expected) in [
            (&own, "example.com", 2025, "Ok"),
            (&own, "example.org", 2025, "NotValidForName"),
            (&own, "example.com", 2019, "NotValidYet"),
            (&own, "example.com", 2031, "Expired"),
            (&other, "example.com", 2025, "CaUsedAsEndEntity"),
        ] {
            let seconds = rcgen::date_time_ymd(year, 1, 1).unix_timestamp() as u64;
            let now = UnixTime::since_unix_epoch(std::time::Duration::from_secs(seconds));
            let verdict = pinned.verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], now);
            assert!(format!("{verdict:?}").contains(expected), "{expected}: {verdict:?}");
        }
    }
}
