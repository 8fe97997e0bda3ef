//! Why a credential is not in order, as operators read it in listings, Events and conditions.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::listing::{CredentialStatus, Health};
use crate::text;

const MESSAGE_BYTES: usize = 400;

/// By the name of the credential.
pub type Problems = BTreeMap<String, Problem>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    pub health: Health,
    pub reason: Reason,
    pub message: String,
}

/// These names are stored and shown, so they are public interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    // Any credential.
    Unreachable,
    /// A server has sent more than it may.
    OverLimit,
    Waiting,
    Paused,
    NamespaceNotAllowed,
    /// The Secret is someone else's.
    Conflict,
    /// Something keeps undoing our writes.
    Reverted,

    // The way to a member.
    NoRoute,
    NoAddress,
    SelfRegistered,
    NoAddOn,
    NoKubeconfig,
    KubeconfigRefused,
    NeedsRancher,
    NoCredentials,
    RancherUnavailable,
    BindingFailed,
    /// Another export has the same Rancher user on the cluster, so their tokens would have each other's rights.
    SharedUser,
    /// No token is of use at an address that redirects.
    Redirected,
    #[serde(rename = "ArgoCDDisabled")]
    DisabledInVerrazzano,

    // Exported clusters.
    /// The hub lacks the CRD of an object that the consumer needs beside its Secret.
    ConsumerNotInstalled,
    NoNamespace,
    DuplicateServer,
    /// Its export selects the cluster but does not count it.
    LeftOut,

    // Secrets that are derived from an identity.
    ClusterPaused,
    UsersSecret,
    UnsupportedIdentity,
    MissingKey,
    NoSubscription,
    CertPathRefused,

    // Secrets that are copied.
    AmbiguousProject,
    NotAdmitted,
    UncheckedLabels,
    NoSecret,
    AccountToken,
    /// Copies that Rancher made of this Secret are kept, but not updated.
    NotASource,

    /// Any other failure. A stored reason that this release does not know is read as this one.
    #[serde(other)]
    Failed,
}

impl fmt::Display for Reason {
    /// Writes the name that is stored.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Problem {
    pub fn new(health: Health, reason: Reason, message: impl AsRef<str>) -> Self {
        Self { health, reason, message: text::clipped(message.as_ref(), MESSAGE_BYTES) }
    }

    pub fn failing(reason: Reason, message: impl AsRef<str>) -> Self {
        Self::new(Health::Failing, reason, message)
    }

    pub fn waiting(message: impl AsRef<str>) -> Self {
        Self::new(Health::Pending, Reason::Waiting, message)
    }

    pub fn shown_in(&self, status: CredentialStatus) -> CredentialStatus {
        CredentialStatus { health: self.health, message: self.to_string(), ..status }
    }
}

/// The status of a credential that has no dates: healthy, unless it has a problem.
pub fn status_with(problem: Option<&Problem>) -> CredentialStatus {
    match problem {
        Some(problem) => problem.shown_in(CredentialStatus::default()),
        None => CredentialStatus::healthy(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_reason_is_read_and_shown_as_it_was_written() {
        for (name, reason) in [
            ("NotASource", Reason::NotASource),
            ("ArgoCDDisabled", Reason::DisabledInVerrazzano),
            ("Failed", Reason::Failed),
        ] {
            let stored = format!(r#"{{"health":"Failing","reason":"{name}","message":"m"}}"#);
            let problem: Problem = serde_json::from_str(&stored).unwrap();
            assert_eq!(problem.reason, reason);
            assert_eq!(problem.to_string(), format!("{name}: m"));
            assert_eq!(serde_json::to_string(&problem).unwrap(), stored);
        }
    }

    #[test]
    fn a_stored_list_opens_although_one_reason_is_unknown() {
        let problem = |reason| serde_json::json!({ "health": "Failing", "reason": reason, "message": "m" });
        let stored = serde_json::json!({ "a": problem("OfALaterVersion"), "b": problem("NoSecret") }).to_string();
        let problems: Problems = serde_json::from_str(&stored).unwrap();
        assert_eq!(problems["a"], Problem::failing(Reason::Failed, "m"));
        assert_eq!(problems["b"], Problem::failing(Reason::NoSecret, "m"));
    }
}
