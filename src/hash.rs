//! Hashes for names and fingerprints.

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// A 64-bit hash in hex, which tells things apart and gives nothing away.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    sha256(bytes)[..16].into()
}

/// 128 bits, which stand for a value in memory: nobody can find another value that has them.
pub type Digest = [u8; 16];

pub fn digest(bytes: impl AsRef<[u8]>) -> Digest {
    let whole = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref());
    std::array::from_fn(|index| whole.as_ref()[index])
}
