//! Gets a ServiceAccount's token from a token Secret, and waits for what Kubernetes does in the background.

use std::time::Duration;

use crate::client::Client;
use crate::kinds::Kind;
use crate::kinds::core::{Secret, ServiceAccount};

/// A token that never expires, from a Secret that Kubernetes fills and that goes with `account`.
pub async fn lasting_token(writer: &Client, account: &ServiceAccount, reader: &Client) -> anyhow::Result<String> {
    let wanted = Secret::token_of(account);
    poll("Kubernetes to fill a token Secret", || async {
        let Some(stored) = reader.get::<Secret>(&wanted.key()).await? else {
            writer.create(&wanted).await?;
            return Ok(None);
        };
        // Kubernetes itself deletes a token Secret whose account has been replaced.
        if !stored.metadata.is_owned_by(&account.metadata.uid) {
            return Ok(None);
        }
        Ok(stored.text("token").map(String::from))
    })
    .await
}

/// Calls `ask` until it has an answer: at once, and then for about two seconds at growing intervals.
pub(super) async fn poll<T, F: Future<Output = anyhow::Result<Option<T>>>>(
    what: &str,
    ask: impl Fn() -> F,
) -> anyhow::Result<T> {
    for attempt in 1..=10 {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        tokio::time::sleep(Duration::from_millis(1 << attempt)).await;
    }
    anyhow::bail!("still waiting for {what}")
}
