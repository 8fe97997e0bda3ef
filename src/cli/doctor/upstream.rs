//! The checks of the controllers that hubgate runs beside, or instead of.

use crate::client::Client;
use crate::integrations::check::{Outcome, problem};
use crate::integrations::features::Features;
use crate::integrations::upstream::{self, Upstream};
use crate::kinds::Kind;

pub async fn mode_fits(hub: &Client, features: &Features) -> Outcome {
    for integration in features.enabled() {
        let config = features.config(integration);
        let Some(upstream) = (integration.upstream)(&config)? else { continue };
        if (upstream.installed_kind.list)(hub).await?.is_none() {
            continue;
        }
        let name = integration.name;
        match upstream::running(hub, &upstream.deployment).await? {
            Some(controller) if config.standalone => {
                return problem(
                    format!("hubgate stands alone for {name}, but Deployment {} runs too", controller.key()),
                    format!("drop {name} from --standalone"),
                );
            }
            None if !config.standalone && upstream.is_needed => {
                return problem(
                    format!("hubgate runs beside {name}'s controller, which is not in its usual place"),
                    format!("start it, or add {name} to --standalone"),
                );
            }
            _ => {}
        }
    }
    Ok("it fits the controllers on this hub".into())
}

pub async fn no_finalizer_is_orphaned(hub: &Client, features: &Features) -> Outcome {
    let mut orphaned = Vec::new();
    for integration in features.enabled() {
        let config = features.config(integration);
        let Some(upstream) = (integration.upstream)(&config)? else { continue };
        let hubgate_finalizes = config.standalone && upstream.removed_when_standalone;
        if !hubgate_finalizes && upstream::running(hub, &upstream.deployment).await?.is_none() {
            orphaned.extend(finalizers_of(hub, &upstream).await?);
        }
    }
    let Some(first) = orphaned.first() else { return Ok("none is left by an absent controller".into()) };
    problem(
        format!("{} objects can never finish deleting, such as {first}", orphaned.len()),
        "remove the finalizer with `kubectl edit`; a join protocol under --standalone removes its own on deletion",
    )
}

/// Describes each object that has a finalizer of `upstream`.
async fn finalizers_of(hub: &Client, upstream: &Upstream) -> anyhow::Result<Vec<String>> {
    let mut found = Vec::new();
    for object in (upstream.finalized.list)(hub).await?.unwrap_or_default() {
        if let Some(finalizer) = object.finalizers.iter().find(|name| (upstream.is_its_finalizer)(name)) {
            let key = object.key();
            found.push(format!("{finalizer} on {} {key}", upstream.finalized.name));
        }
    }
    Ok(found)
}
