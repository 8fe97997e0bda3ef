//! The two kinds of export, and what can be told of their Secrets when the export itself may be gone.

use super::argocd::{self, ArgoCdExport};
use super::formats::{self, CredentialExport};
use crate::client::Client;
use crate::credentials::error::Result;
use crate::credentials::ledger::{self, Account};
use crate::credentials::sources::SourceId;
use crate::credentials::token::Consumer;
use crate::hash::fingerprint;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    /// ArgoCDExport.
    ArgoCd,
    /// CredentialExport.
    Formatted,
}

impl ExportKind {
    pub fn resource(self) -> Resource {
        match self {
            Self::ArgoCd => ArgoCdExport::RESOURCE,
            Self::Formatted => CredentialExport::RESOURCE,
        }
    }

    pub fn consumer(self) -> Consumer {
        match self {
            Self::ArgoCd => Consumer { id: "argocd", title: "Argo CD", needs_discovery: true },
            Self::Formatted => Consumer { id: "export", title: "CredentialExport", needs_discovery: true },
        }
    }

    /// The kind that `kubectl get credentials` shows for these exports' rows.
    pub fn credential_kind(self) -> &'static str {
        match self {
            Self::ArgoCd => "ArgoCD",
            Self::Formatted => "Export",
        }
    }

    /// The label that names the export on its Secrets.
    pub fn label(self) -> &'static str {
        match self {
            Self::ArgoCd => argocd::secret::EXPORT,
            Self::Formatted => "hubgate.dev/credential-export",
        }
    }

    pub fn export_named_by(self, stored: &Secret) -> &str {
        stored.metadata.label(self.label()).unwrap_or_default()
    }

    /// Who gets the tokens of the export `name`, whose Secrets go into `namespace`. A recipient has one Secret and
    /// one account for each cluster: of two exports with the same recipient, the older one is served.
    pub fn recipient(self, namespace: &str, name: &str) -> String {
        match self {
            // An Argo CD takes each cluster once, whichever export brings it.
            Self::ArgoCd => namespace.into(),
            Self::Formatted => format!("{namespace}.{name}"),
        }
    }

    pub fn recipient_of_secret(self, stored: &Secret) -> String {
        self.recipient(&stored.metadata.namespace, self.export_named_by(stored))
    }

    pub fn recipient_of_account(self, account: &Account) -> String {
        self.recipient(&Key::parse(&account.secret).namespace, &account.export)
    }

    pub fn credential_name(self, recipient: &str, cluster: &SourceId) -> String {
        format!("{}.{recipient}.{}", self.consumer().id, cluster.to_string().replace('/', "."))
    }

    pub fn ledger_key(self, recipient: &str, cluster: &SourceId) -> Key {
        ledger::key(self.consumer().id, &mark(recipient, cluster))
    }

    /// What a stored Secret calls its cluster. That name is kept: a new one could make ApplicationSets delete workloads.
    pub fn cluster_name_in(self, stored: &Secret) -> Option<&str> {
        match self {
            Self::ArgoCd => stored.text(argocd::secret::NAME),
            Self::Formatted => None,
        }
    }

    /// Removes what the consumer needed beside a Secret, before that Secret is deleted.
    pub async fn remove_companion(self, writer: &Client, secret: &Key) -> Result<()> {
        match self {
            Self::ArgoCd => Ok(()),
            Self::Formatted => formats::companions::remove(writer, secret).await,
        }
    }
}

/// The value of the mark on all that serves this recipient's Secret for this cluster.
pub fn mark(recipient: &str, cluster: &SourceId) -> String {
    fingerprint(format!("{recipient} {cluster}"))
}
