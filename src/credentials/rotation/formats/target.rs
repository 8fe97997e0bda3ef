//! The forms that a CredentialExport's Secret can have. All pure.

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::client::kubeconfig::{self, read};
use crate::credentials::error::{Error, Result};
use crate::credentials::member::Address;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::rotation::delivery::Delivery;
use crate::credentials::rotation::record::source_of;
use crate::credentials::sources::SourceId;
use crate::kinds::core::{OPAQUE, Secret};

const TOKEN: &str = "token";
/// An annotation: the cluster's ID in the mesh.
pub const ISTIO_CLUSTER: &str = "networking.istio.io/cluster";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Format {
    Kubeconfig,
    Token,
    Flux,
    Kueue,
    Istio,
    ClusterProfile,
}

/// An export's `spec.target`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub format: Format,
    namespace: Option<String>,
    name: Option<String>,
    key: Option<String>,
    #[serde(default)]
    pub copy_labels: Vec<String>,
}

impl Target {
    /// The namespace that the Secrets go into. The CRD demands one where the format has no usual one.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(match self.format {
            Format::Flux => "flux-system",
            Format::Kueue => "kueue-system",
            Format::Istio => "istio-system",
            Format::Kubeconfig | Format::Token | Format::ClusterProfile => "",
        })
    }

    pub fn secret_name(&self, export: &str, cluster: &SourceId) -> String {
        let template = self.name.as_deref().unwrap_or(match self.format {
            Format::Istio => "istio-remote-secret-{cluster}",
            // Managers of profiles keep apart by starting each name with their own.
            Format::ClusterProfile => "hubgate-{export}-{cluster}",
            _ => "{export}-{cluster}",
        });
        template
            .replace("{export}", export)
            .replace("{cluster}", &cluster.key.name)
            .replace("{namespace}", &cluster.key.namespace)
    }

    /// The data key of the kubeconfig, in the formats that have one.
    fn kubeconfig_key<'a>(&'a self, cluster: &'a SourceId) -> Option<&'a str> {
        match self.format {
            Format::Kubeconfig => Some(self.key.as_deref().unwrap_or("kubeconfig")),
            Format::Flux => Some("value"),
            Format::Kueue => Some("kubeconfig"),
            // Istio takes each key for a cluster's ID.
            Format::Istio => Some(&cluster.key.name),
            Format::Token | Format::ClusterProfile => None,
        }
    }

    /// Fails if the consumer would refuse to connect to `address`. It is asked before anything is made on the member.
    pub fn check_address(&self, address: &Address) -> Result<()> {
        if self.format == Format::Kueue && address.is_insecure {
            let message = "Kueue refuses insecure-skip-tls-verify, so give the cluster's kubeconfig its CA instead";
            return Err(Problem::failing(Reason::KubeconfigRefused, message).into());
        }
        Ok(())
    }

    /// Renders the Secret. The same token and address give the same bytes, as other bytes make a consumer connect and
    /// list anew.
    pub fn render(&self, delivery: &Delivery) -> Result<Secret> {
        let Delivery { source, address, token, .. } = *delivery;
        let cluster = source.id.key.name.as_str();
        let mut metadata = delivery.with_labels(&self.copy_labels);
        if self.format == Format::Istio {
            metadata = metadata.labelled("istio/multiCluster", "true").annotated(ISTIO_CLUSTER, cluster);
        }
        if let Some(key) = self.kubeconfig_key(&source.id) {
            let text = kubeconfig::render_for(cluster, address.as_cluster(), kubeconfig::token_user(token), None);
            return Ok(Secret::new(metadata, OPAQUE, [(key, text.map_err(Error::other)?.as_str())]));
        }
        let mut data = vec![(TOKEN, token)];
        if self.format == Format::Token {
            // Karmada looks for the CA under caBundle.
            data.extend([
                ("server", address.url.as_str()),
                ("ca.crt", &address.authorities),
                ("caBundle", &address.authorities),
                ("tls-server-name", address.server_name.as_deref().unwrap_or_default()),
                ("insecure-skip-tls-verify", if address.is_insecure { "true" } else { "" }),
            ]);
        }
        Ok(Secret::new(metadata, OPAQUE, data.into_iter().filter(|(_, value)| !value.is_empty())))
    }

    pub fn token_in(&self, stored: &Secret) -> Option<String> {
        let cluster = source_of(stored)?;
        let Some(key) = self.kubeconfig_key(&cluster) else { return stored.text(TOKEN).map(Into::into) };
        let user = read::parse(stored.text(key)?).ok()?.auth_infos.into_iter().next()?.auth_info?;
        Some(user.token?.expose_secret().into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::credentials::secret_writer::SOURCE;
    use crate::credentials::sources::{Route, Source};
    use crate::kinds::Meta;
    use crate::runtime::clock::Timestamp;

    #[test]
    fn each_format_has_its_consumers_location_and_keys_and_gives_its_token_back() {
        let source = Source {
            asserted: Default::default(),
            id: SourceId::parse("clusterapi/team/prod").unwrap(),
            meta: Meta::default().labelled("env", "prod").labelled("other", "x").labelled("hubgate.dev/export", "x"),
            reference: Default::default(),
            display_name: "prod".into(),
            is_revoked: false,
            agent: None,
            route: Ok(Route::Rancher { id: String::new() }),
        };
        let time = Timestamp::UNIX_EPOCH;
        let address = &Address::new("https://prod.example.com", "CA");
        let delivery = Delivery {
            source: &source,
            cluster_name: "prod",
            address,
            token: "t0ken",
            issued: time,
            expires: time,
            stored: None,
        };
        for (mut target, location, keys) in [
            (json!({ "format": "Kubeconfig", "namespace": "apps" }), "apps/e-prod", "kubeconfig"),
            (
                json!({ "format": "Kubeconfig", "namespace": "a", "name": "{namespace}.{cluster}", "key": "k" }),
                "a/team.prod",
                "k",
            ),
            (json!({ "format": "Token", "namespace": "apps" }), "apps/e-prod", "ca.crt caBundle server token"),
            (json!({ "format": "Flux" }), "flux-system/e-prod", "value"),
            (json!({ "format": "Kueue" }), "kueue-system/e-prod", "kubeconfig"),
            (json!({ "format": "Istio" }), "istio-system/istio-remote-secret-prod", "prod"),
            (json!({ "format": "ClusterProfile", "namespace": "apps" }), "apps/hubgate-e-prod", "token"),
        ] {
            target["copyLabels"] = json!(["env", "hubgate.dev/export"]);
            let target: Target = serde_json::from_value(target).unwrap();
            assert_eq!(format!("{}/{}", target.namespace(), target.secret_name("e", &source.id)), location);
            let mut secret = target.render(&delivery).unwrap();
            assert_eq!(secret.data.keys().cloned().collect::<Vec<_>>().join(" "), keys);
            assert_eq!(
                ["env", "other", "hubgate.dev/export"].map(|key| secret.metadata.label(key)),
                [Some("prod"), None, None]
            );
            secret.metadata = secret.metadata.annotated(SOURCE, &source.id.to_string());
            assert_eq!(target.token_in(&secret).as_deref(), Some("t0ken"), "{location}");

            let unverified = &Address { is_insecure: true, ..address.clone() };
            let refusal = target.check_address(unverified).err();
            let is_refused = refusal.is_some_and(|error| error.has_reason(Reason::KubeconfigRefused));
            assert_eq!(is_refused, target.format == Format::Kueue, "{location}");
        }
    }
}
