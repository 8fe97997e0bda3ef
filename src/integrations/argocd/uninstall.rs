//! What an operator must know when nothing rotates Argo CD's tokens any more.

use super::export::ArgoCdExport;
use super::secret::EXPORT;
use crate::client::{Client, Error, Scope};
use crate::credentials::rotation::is_consumers_namespace;
use crate::credentials::rotation::record::TokenRecord;
use crate::kinds::Head;
use crate::kinds::core::Secret;

/// An operator who may not read Secrets can still uninstall.
pub async fn warning(hub: &Client) -> Option<String> {
    expiries(hub).await.unwrap_or_else(|error| {
        Some(format!("Nothing renews Argo CD's cluster tokens now. When they run out could not be read: {error}"))
    })
}

async fn expiries(hub: &Client) -> Result<Option<String>, Error> {
    let exports = hub.list_if_served::<ArgoCdExport>(&Scope::all()).await?.unwrap_or_default();
    let mut expiries = Vec::new();
    for secret in hub.list::<Head<Secret>>(&Scope::all().labelled(EXPORT)).await? {
        if is_consumers_namespace(&secret.metadata.namespace, &exports) {
            expiries.extend(TokenRecord::on(&secret.metadata).map(|record| record.expires));
        }
    }
    let Some((first, last)) = expiries.iter().min().zip(expiries.iter().max()) else { return Ok(None) };
    Ok(Some(format!(
        "Nothing renews Argo CD's {} cluster tokens now. The first runs out at {first:.0}, the last at {last:.0}.",
        expiries.len()
    )))
}
