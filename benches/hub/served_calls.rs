//! The calls of all clients together, as the API server's metrics count them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use http::Method;

use crate::api::Api;
use crate::pace::until;

/// By verb, resource and status. Watches and Leases are left out.
#[derive(Default, PartialEq)]
pub struct ServedCalls(pub BTreeMap<String, f64>);

impl ServedCalls {
    pub async fn so_far(admin: &Api) -> anyhow::Result<Self> {
        let metrics = admin.send(Method::GET, "/metrics", "").await?;
        let mut calls = BTreeMap::new();
        for line in str::from_utf8(&metrics)?.lines().filter_map(|line| line.strip_prefix("apiserver_request_total{")) {
            let Some((labels, count)) = line.split_once("} ") else { continue };
            let label = |name: &str| {
                let value = labels.split(',').find_map(|label| label.strip_prefix(name)?.strip_prefix('='));
                value.unwrap_or_default().trim_matches('"')
            };
            if label("verb") != "WATCH" && !["", "leases"].contains(&label("resource")) {
                let resource = [label("resource"), label("subresource")].join("/");
                let call = [label("verb"), resource.trim_end_matches('/'), label("code")].join(" ");
                *calls.entry(call).or_default() += count.parse::<f64>()?;
            }
        }
        Ok(Self(calls))
    }

    /// Waits until the controllers have done all that follows from earlier work.
    pub async fn once_calm(admin: &Api) -> anyhow::Result<Self> {
        const CALM_FOR: Duration = Duration::from_secs(3);
        until(Duration::ZERO, async || {
            let before = Self::so_far(admin).await?;
            tokio::time::sleep(CALM_FOR).await;
            let now = Self::so_far(admin).await?;
            ensure!(now.total() - before.total() < CALM_FOR.as_secs_f64(), "the hub stays busy");
            Ok(now)
        })
        .await
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    /// Adds the calls between two counts.
    pub fn add(&mut self, before: &Self, after: &Self) {
        for (call, count) in &after.0 {
            *self.0.entry(call.clone()).or_default() += count - before.0.get(call).unwrap_or(&0.0);
        }
    }
}
