//! Renders the install. This is the source of `manifests/`, which `make manifests` writes and a test compares.

pub mod chart;
mod roles;
mod webhooks;

use std::str::FromStr;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec, ServiceReference};
use serde::Serialize;

use crate::api;
use crate::kinds::core::{Namespace, ServiceAccount};
use crate::kinds::{Kind, Meta, Typed, syntax};
use crate::names::{NAME, NAMESPACE};
use crate::server::{API_SERVICE, Features, Integration};

pub use roles::own_rules;

pub const DEFAULT_IMAGE: &str = concat!("hubgate:", env!("CARGO_PKG_VERSION"));
/// On the webhook configurations: the flags that the install was made for, which `doctor` checks it against.
pub const FLAGS: &str = "hubgate.dev/flags";
pub const APP_LABEL: &str = "app.kubernetes.io/name";

/// Where the API server can reach a hubgate that runs outside the cluster.
#[derive(Clone, Debug)]
pub struct Outside {
    pub host: String,
    pub port: u16,
}

impl FromStr for Outside {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = text
            .rsplit_once(':')
            .filter(|(host, _)| syntax::is_dns_subdomain(host))
            .ok_or("it must be HOST:PORT, with a DNS name or an IPv4 address")?;
        Ok(Self {
            host: host.into(),
            port: port.parse().ok().filter(|&port| port > 0).ok_or("the port must be from 1 to 65535")?,
        })
    }
}

pub struct Install<'a> {
    pub features: &'a Features,
    pub outside: Option<&'a Outside>,
    pub image: &'a str,
}

pub struct File {
    pub name: String,
    pub content: String,
}

/// YAML documents.
#[derive(Default)]
struct Documents(Vec<String>);

impl Documents {
    fn push(&mut self, document: &impl Serialize) -> anyhow::Result<()> {
        // Through a JSON value, which sorts the keys as kubectl does.
        self.0.push(serde_saphyr::to_string(&serde_json::to_value(document)?)?);
        Ok(())
    }

    fn push_object(&mut self, object: &impl Kind) -> anyhow::Result<()> {
        self.push(&Typed::new(object))
    }
}

fn meta(namespace: &str, name: &str) -> Meta {
    Meta::named(namespace, name).labelled(APP_LABEL, NAME)
}

fn object_meta(namespace: Option<&str>, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(Into::into),
        labels: Some(meta("", "").label_map()),
        ..Default::default()
    }
}

impl Install<'_> {
    /// In the order in which they should be applied: what calls hubgate comes last.
    pub fn files(&self) -> anyhow::Result<Vec<File>> {
        let exports = self.features.has(Integration::Argocd).then_some(include_str!("argocdexports.yaml"));
        let crds =
            Documents([include_str!("joinpolicies.yaml")].into_iter().chain(exports).map(String::from).collect());
        let mut files = vec![("base".to_owned(), self.base()?), ("crds".into(), crds)];
        let mut enabled = self.features.enable.clone();
        enabled.sort_unstable();
        enabled.dedup();
        for integration in enabled {
            files.push((format!("rbac-{}", integration.name()), roles::of_integration(integration, self.features)?));
        }
        files.push(("rbac-operators".into(), roles::for_operators()?));
        files.extend(
            self.outside
                .is_none()
                .then(|| self.workload())
                .transpose()?
                .map(|documents| ("deployment".into(), documents)),
        );
        files.push(("webhooks".into(), webhooks::configurations(self.features, self.port())?));
        files.extend(
            self.features
                .has(Integration::Api)
                .then(|| self.api_service())
                .transpose()?
                .map(|documents| ("apiservice".into(), documents)),
        );
        files.retain(|(_, documents)| !documents.0.is_empty());
        Ok(files
            .into_iter()
            .map(|(name, documents)| File { name: format!("{name}.yaml"), content: documents.0.join("---\n") })
            .collect())
    }

    pub fn stream(&self) -> anyhow::Result<String> {
        Ok(self.files()?.into_iter().map(|file| file.content).collect::<Vec<_>>().join("---\n"))
    }

    /// The files, with a kustomization that lists them.
    pub fn folder(&self) -> anyhow::Result<Vec<File>> {
        let mut files = self.files()?;
        let head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n".to_owned();
        let content = files.iter().fold(head, |list, file| list + "- " + &file.name + "\n");
        files.push(File { name: "kustomization.yaml".into(), content });
        files.iter_mut().for_each(|file| file.content.insert_str(0, "# Written by `hubgate manifests`.\n"));
        Ok(files)
    }

    fn port(&self) -> i32 {
        self.outside.map_or(443, |outside| outside.port.into())
    }

    fn base(&self) -> anyhow::Result<Documents> {
        let mut documents = Documents::default();
        documents.push_object(&Namespace {
            metadata: meta("", NAMESPACE).labelled("pod-security.kubernetes.io/enforce", "restricted"),
        })?;
        documents.push_object(&ServiceAccount { metadata: meta(NAMESPACE, NAME) })?;
        let port = |name: &str, port| ServicePort {
            name: Some(name.into()),
            port,
            target_port: Some(IntOrString::String(name.into())),
            ..Default::default()
        };
        let spec = match self.outside {
            None => ServiceSpec {
                selector: Some(meta("", "").label_map()),
                ports: Some(vec![port("https", 443), port("metrics", 8080)]),
                ..Default::default()
            },
            Some(outside) => ServiceSpec {
                type_: Some("ExternalName".into()),
                external_name: Some(outside.host.clone()),
                ..Default::default()
            },
        };
        documents.push(&Service { metadata: object_meta(Some(NAMESPACE), NAME), spec: Some(spec), status: None })?;
        documents.0.extend(roles::of_server(self.features)?.0);
        Ok(documents)
    }

    fn workload(&self) -> anyhow::Result<Documents> {
        let mut deployment: Deployment = serde_saphyr::from_str(include_str!("deployment.yaml"))?;
        for container in deployment
            .spec
            .iter_mut()
            .filter_map(|spec| spec.template.spec.as_mut())
            .flat_map(|pod| &mut pod.containers)
        {
            container.image = Some(self.image.into());
            container.args.get_or_insert_default().extend(self.features.flags());
        }
        let mut documents = Documents::default();
        documents.push(&deployment)?;
        documents.0.push(include_str!("disruption-budget.yaml").into());
        Ok(documents)
    }

    fn api_service(&self) -> anyhow::Result<Documents> {
        let spec = APIServiceSpec {
            group: Some(api::GROUP.into()),
            version: Some(api::VERSION.into()),
            // Below every CRD's 1000, so that another project's `credentials` keeps its short name.
            group_priority_minimum: 900,
            version_priority: 15,
            service: Some(ServiceReference {
                namespace: Some(NAMESPACE.into()),
                name: Some(NAME.into()),
                port: Some(self.port()),
            }),
            ..Default::default()
        };
        let mut documents = Documents::default();
        documents.push(&APIService { metadata: object_meta(None, API_SERVICE), spec: Some(spec), status: None })?;
        Ok(documents)
    }
}
