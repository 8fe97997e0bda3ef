//! Tells our cluster Secrets from look-alikes. Whoever can write a Secret in any namespace can give it our labels.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::export::Export;
use super::source::SourceId;
use super::{ArgoCd, BY_SOURCE, secret};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind};

/// An annotation, by which a Secret stays ours after its export has gone or moved to another namespace.
pub const SEAL: &str = "hubgate.dev/secret-seal";

type Sign = dyn Fn(&[&str]) -> Option<String> + Send + Sync;

/// Signs with the key that all replicas share, once that is loaded.
pub struct Sealer(Box<Sign>);

impl Sealer {
    pub fn new(sign: impl Fn(&[&str]) -> Option<String> + Send + Sync + 'static) -> Self {
        Self(Box::new(sign))
    }

    /// It is of no use on a Secret elsewhere, or for another export or cluster. Stored seals depend on these parts.
    pub(super) fn seal(&self, secret: &Key, export: &str, source: &SourceId) -> Option<String> {
        (self.0)(&["argocd-secret", &secret.namespace, &secret.name, export, &source.to_string()])
    }

    fn has_sealed(&self, stored: &Secret) -> bool {
        let export = stored.metadata.label(secret::EXPORT).unwrap_or_default();
        let expected = secret::source_of(stored).and_then(|source| self.seal(&stored.key(), export, &source));
        let seals = expected.as_deref().zip(stored.metadata.annotation(SEAL));
        seals.is_some_and(|(expected, found)| verify_slices_are_equal(expected.as_bytes(), found.as_bytes()).is_ok())
    }
}

/// Whoever can write Secrets there controls that Argo CD and its tokens anyway, so there a label is believed.
pub fn is_argocd_namespace<'a>(namespace: &str, exports: impl IntoIterator<Item = &'a Export>) -> bool {
    exports.into_iter().any(|export| export.spec.argocd.namespace == namespace)
}

impl ArgoCd {
    /// `stored` has our label.
    pub(super) fn is_ours(&self, stored: &Secret) -> bool {
        let namespace = &stored.metadata.namespace;
        // The label chooses whose credentials act on the Secret's record, so one Argo CD must not name another's export.
        let is_at_home = match self.exports.get(&Key::global(stored.metadata.label(secret::EXPORT).unwrap_or_default()))
        {
            Some(named) => named.spec.argocd.namespace == *namespace,
            None => is_argocd_namespace(namespace, self.exports.snapshot().iter().map(Arc::as_ref)),
        };
        is_at_home || self.sealer.has_sealed(stored)
    }

    pub(super) fn our_secrets(&self) -> Vec<Arc<Secret>> {
        self.labelled.all().into_iter().filter(|stored| self.is_ours(stored)).collect()
    }

    pub(super) fn secrets_of(&self, source: &SourceId) -> Vec<Arc<Secret>> {
        self.labelled.find(&BY_SOURCE, &source.to_string()).into_iter().filter(|stored| self.is_ours(stored)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::SOURCE;
    use crate::kinds::Meta;

    #[test]
    fn a_seal_holds_for_one_secret_and_one_cluster() {
        let sealer = Sealer::new(|parts| Some(parts.join(" ")));
        let seal = "argocd-secret argocd s e fleet/a/b";
        for (namespace, name, source, seal, expected) in [
            ("argocd", "s", "fleet/a/b", seal, true),
            ("tenant", "s", "fleet/a/b", seal, false),
            ("argocd", "t", "fleet/a/b", seal, false),
            ("argocd", "s", "fleet/a/c", seal, false),
            ("argocd", "s", "fleet/a/b", "argocd-secret argocd s other fleet/a/b", false),
            ("argocd", "s", "fleet/a/b", "", false),
        ] {
            let metadata = Meta::named(namespace, name)
                .labelled(secret::EXPORT, "e")
                .annotated(SOURCE, source)
                .annotated(SEAL, seal);
            let stored = Secret { metadata, ..Secret::default() };
            assert_eq!(sealer.has_sealed(&stored), expected, "{namespace}/{name} {source} {seal}");
            assert!(!Sealer::new(|_| None).has_sealed(&stored), "without a key");
        }
    }
}
