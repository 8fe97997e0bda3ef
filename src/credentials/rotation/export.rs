//! An export of either kind, and what it makes of a cluster's Secret.

use std::sync::Arc;

use super::argocd::{self, ArgoCdExport};
use super::delivery::Delivery;
use super::formats::{self, CredentialExport};
use super::kind::{ExportKind, mark};
use super::record::TokenRecord;
use super::spec::CommonSpec;
use crate::client::{self, Client, Scope};
use crate::credentials::error::Result;
use crate::credentials::member::Address;
use crate::credentials::sources::SourceId;
use crate::credentials::status::ExportStatus;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Meta};

#[derive(Clone)]
pub enum Export {
    ArgoCd(Arc<ArgoCdExport>),
    Formatted(Arc<CredentialExport>),
}

impl Export {
    /// Reads all exports of one kind from the API server. A hub without their CRD has none.
    pub async fn list(hub: &Client, kind: ExportKind) -> Result<Vec<Self>, client::Error> {
        let all = Scope::all();
        Ok(match kind {
            ExportKind::ArgoCd => {
                hub.list_if_served(&all).await?.into_iter().flatten().map(Arc::new).map(Self::ArgoCd).collect()
            }
            ExportKind::Formatted => {
                hub.list_if_served(&all).await?.into_iter().flatten().map(Arc::new).map(Self::Formatted).collect()
            }
        })
    }

    pub fn kind(&self) -> ExportKind {
        match self {
            Self::ArgoCd(_) => ExportKind::ArgoCd,
            Self::Formatted(_) => ExportKind::Formatted,
        }
    }

    pub fn meta(&self) -> &Meta {
        match self {
            Self::ArgoCd(export) => &export.metadata,
            Self::Formatted(export) => &export.metadata,
        }
    }

    pub fn name(&self) -> &str {
        &self.meta().name
    }

    pub fn common_spec(&self) -> CommonSpec<'_> {
        match self {
            Self::ArgoCd(export) => export.common_spec(),
            Self::Formatted(export) => export.common_spec(),
        }
    }

    pub fn status(&self) -> &ExportStatus {
        match self {
            Self::ArgoCd(export) => &export.status,
            Self::Formatted(export) => &export.status,
        }
    }

    pub fn recipient(&self) -> String {
        self.kind().recipient(self.common_spec().namespace, self.name())
    }

    /// Where the export puts a new Secret for `cluster`.
    pub fn default_key(&self, cluster: &SourceId) -> Key {
        let name = match self {
            Self::ArgoCd(_) => argocd::secret_name(cluster, &mark(&self.recipient(), cluster)),
            Self::Formatted(export) => export.target().secret_name(self.name(), cluster),
        };
        Key::new(self.common_spec().namespace, &name)
    }

    /// Fails if the consumer would refuse to connect to `address`. It is asked before anything is made on the member.
    pub fn check_address(&self, address: &Address) -> Result<()> {
        match self {
            Self::ArgoCd(_) => Ok(()),
            Self::Formatted(export) => export.target().check_address(address),
        }
    }

    /// The type, data, labels and annotations of the Secret. Its name and our records are added later.
    pub fn render(&self, delivery: &Delivery) -> Result<Secret> {
        match self {
            Self::ArgoCd(export) => Ok(export.render(delivery)),
            Self::Formatted(export) => export.target().render(delivery),
        }
    }

    /// Finds the token that [`Self::render`] put in.
    pub fn token_in(&self, stored: &Secret) -> Option<String> {
        match self {
            Self::ArgoCd(_) => argocd::secret::bearer_token(stored),
            Self::Formatted(export) => export.target().token_in(stored),
        }
    }

    /// False if a stored Secret has lost something that only a new token brings back.
    pub fn is_intact(&self, stored: &Secret, record: &TokenRecord) -> bool {
        match self {
            Self::ArgoCd(_) => argocd::is_intact(stored, record),
            Self::Formatted(_) => true,
        }
    }

    /// Writes what the consumer needs beside the Secret, which has been `stored` by now.
    pub async fn write_companion(&self, writer: &Client, stored: &Meta, delivery: &Delivery<'_>) -> Result<()> {
        match self {
            Self::ArgoCd(_) => Ok(()),
            Self::Formatted(export) => formats::companions::write(writer, export.target(), stored, delivery).await,
        }
    }
}
