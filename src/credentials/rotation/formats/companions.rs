//! The objects that Kueue and the readers of ClusterProfiles need beside a Secret. Each has that Secret's name.

use kube::config::NamedExtension;
use serde_json::json;

use super::target::{Format, Target};
use crate::client::{self, Client, Edit};
use crate::credentials::error::{Error, Result};
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rotation::delivery::Delivery;
use crate::kinds::consumers::{
    AccessProvider, CLUSTER_MANAGER, ClusterProfile, KueueLocation, KueueSource, KueueSpec, Manager, MultiKueueCluster,
    ProfileSpec,
};
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};

/// An annotation: the Secret that a companion belongs to, as `namespace/name`.
const COMPANION_OF: &str = "hubgate.dev/companion-of";
/// The plugin that reads the Secret, and the usual name of its provider.
const PROVIDER: &str = "secretreader";
/// The extension that a plugin gets as its input.
const PLUGIN_INPUT: &str = "client.authentication.k8s.io/exec";

fn belongs_to(secret: &Key) -> impl Fn(&Meta) -> bool + use<> {
    let secret = secret.to_string();
    move |stored| stored.annotation(COMPANION_OF) == Some(&secret)
}

fn meta(namespace: &str, secret: &Meta) -> Meta {
    Meta::named(namespace, &secret.name).labelled(MANAGED_BY, NAME).annotated(COMPANION_OF, &secret.key().to_string())
}

/// Writes the companion of a stored `secret`, if its format has one.
pub async fn write(writer: &Client, target: &Target, secret: &Meta, delivery: &Delivery<'_>) -> Result<()> {
    match target.format {
        Format::Kueue => write_kueue_cluster(writer, secret).await,
        Format::ClusterProfile => write_profile(writer, secret, delivery, &target.copy_labels).await,
        Format::Kubeconfig | Format::Token | Format::Flux | Format::Istio => Ok(()),
    }
}

async fn write_kueue_cluster(writer: &Client, secret: &Meta) -> Result<()> {
    let kube_config = KueueLocation { location_type: "Secret".into(), location: secret.name.clone() };
    let wanted = MultiKueueCluster {
        metadata: meta("", secret),
        spec: KueueSpec { cluster_source: KueueSource { kube_config } },
    };
    writer.ensure(&wanted, belongs_to(&secret.key())).await.map_err(explained::<MultiKueueCluster>)?;
    Ok(())
}

/// Writes a Secret's ClusterProfile. `labels` are the keys of the cluster's labels that the export copies, by which a
/// reader selects profiles.
async fn write_profile(writer: &Client, secret: &Meta, delivery: &Delivery<'_>, labels: &[String]) -> Result<()> {
    let owner = Secret { metadata: secret.clone(), ..Secret::default() }.as_owner();
    let metadata = meta(&secret.namespace, secret).labelled(CLUSTER_MANAGER, NAME).owned_by(owner);
    let spec = ProfileSpec {
        display_name: delivery.source.display_name.clone(),
        cluster_manager: Manager { name: NAME.into() },
    };
    let wanted = ClusterProfile { metadata, spec, ..Default::default() };
    let stored = writer.ensure(&wanted, belongs_to(&secret.key())).await.map_err(explained::<ClusterProfile>)?;

    let copied = delivery.with_labels(labels);
    let is_outdated =
        |key: &&String| wanted.metadata.label(key).is_none() && stored.metadata.label(key) != copied.label(key);
    let outdated: Vec<_> = labels.iter().filter(is_outdated).collect();
    if !outdated.is_empty() {
        let edit =
            outdated.into_iter().fold(Edit::of(&stored.metadata), |edit, key| edit.label(key, copied.label(key)));
        writer.edit(&stored, &edit).await?;
    }

    let input = NamedExtension { name: PLUGIN_INPUT.into(), extension: json!({ "clusterName": secret.name }) };
    let cluster = kube::config::Cluster { extensions: Some(vec![input]), ..delivery.address.as_cluster() };
    let ours = AccessProvider { name: PROVIDER.into(), cluster };
    if !stored.status.access_providers.contains(&ours) {
        let mut status = stored.status.clone();
        status.access_providers.retain(|provider| provider.name != PROVIDER);
        status.access_providers.push(ours);
        writer.edit(&stored, &Edit::of(&stored.metadata).status(&status)).await?;
    }
    Ok(())
}

/// Removes a Secret's MultiKueueCluster, which nothing in a namespace can own. The garbage collector takes a
/// ClusterProfile with its Secret.
pub async fn remove(writer: &Client, secret: &Key) -> Result<()> {
    Ok(writer.remove::<MultiKueueCluster>(&Key::global(&secret.name), belongs_to(secret)).await?)
}

fn explained<K: Kind>(error: client::Error) -> Error {
    let resource = K::RESOURCE;
    match error {
        client::Error::Foreign { .. } => Problem::new(Health::Conflict, Reason::Conflict, error.to_string()).into(),
        _ if error.is_not_found() => {
            let message =
                format!("the hub does not serve {} in {}; install its CRD", resource.kind, resource.api_version);
            Problem::failing(Reason::ConsumerNotInstalled, message).into()
        }
        _ => Error::from(error).context(format!("cannot write its {}", resource.kind)),
    }
}
