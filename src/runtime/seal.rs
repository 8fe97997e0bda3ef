//! HMAC seals, which show that hubgate itself wrote a record.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Serialize;

/// The key that all replicas share. Until it is set, nothing is sealed and no seal holds.
#[derive(Clone, Default)]
pub struct Seal(Arc<ArcSwapOption<hmac::Key>>);

impl Seal {
    pub fn set_key(&self, key: &[u8]) {
        self.0.store(Some(hmac::Key::new(hmac::HMAC_SHA256, key).into()));
    }

    /// Seals `content` as JSON, which keeps its parts apart. Stored seals depend on its shape.
    pub fn over(&self, content: &impl Serialize) -> Option<String> {
        let key = self.0.load();
        let json = serde_json::to_vec(content).ok()?;
        Some(STANDARD_NO_PAD.encode(hmac::sign(key.as_ref()?, &json)))
    }

    /// Whether `seal` is ours, over this very `content`.
    pub fn holds(&self, seal: Option<&str>, content: &impl Serialize) -> bool {
        let Some(seal) = seal else { return false };
        let Some(expected) = self.over(content) else { return false };
        aws_lc_rs::constant_time::verify_slices_are_equal(expected.as_bytes(), seal.as_bytes()).is_ok()
    }
}
