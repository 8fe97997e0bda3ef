//! Hashes for names and fingerprints.

/// In lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// 64 bits, which tell things apart and give nothing away.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    sha256(bytes)[..16].into()
}
