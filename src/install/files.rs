//! The files of one install.

use std::str::FromStr;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec, ServiceReference};
use serde_json::Value;

use super::documents::{Documents, meta, object_meta};
use super::{roles, webhooks};
use crate::api;
use crate::integrations::features::Features;
use crate::kinds::core::{Namespace, ServiceAccount};
use crate::kinds::syntax;
use crate::names::{API_SERVICE, NAME, NAMESPACE};

pub const DEFAULT_IMAGE: &str = concat!("hubgate:", env!("CARGO_PKG_VERSION"));
pub const JOIN_POLICY_CRD: &str = include_str!("joinpolicies.yaml");
pub const JOIN_INVITATION_CRD: &str = include_str!("joininvitations.yaml");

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

impl Install<'_> {
    /// In the order in which they should be applied: what calls hubgate comes last.
    pub fn files(&self) -> anyhow::Result<Vec<File>> {
        let mut crds = Documents(vec![JOIN_POLICY_CRD.into(), JOIN_INVITATION_CRD.into()]);
        for integration in self.features.enabled() {
            crds.0.extend(integration.crds().iter().map(|crd| crd.yaml.to_owned()));
        }
        let mut files = vec![("base".to_owned(), self.base()?), ("crds".into(), crds)];
        for integration in self.features.enabled() {
            files.push((format!("rbac-{}", integration.name()), roles::of_integration(integration, self.features)?));
        }
        files.push(("rbac-operators".into(), roles::for_operators()?));
        if self.outside.is_none() {
            files.push(("deployment".into(), self.workload()?));
        }
        files.push(("webhooks".into(), webhooks::configurations(self.features, self.port())?));
        if self.features.serves_api() {
            files.push(("apiservice".into(), self.api_service()?));
        }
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
        let mut content = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n".to_owned();
        for file in &files {
            content += &format!("- {}\n", file.name);
        }
        files.push(File { name: "kustomization.yaml".into(), content });
        for file in &mut files {
            file.content.insert_str(0, "# Written by `hubgate manifests`.\n");
        }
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
        // Not as a `Deployment`: a parser of its hundreds of types would take minutes to compile.
        let mut deployment: Value = serde_saphyr::from_str(include_str!("deployment.yaml"))?;
        let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
        container["image"] = self.image.into();
        container["args"] = [vec!["serve".to_owned()], self.features.flags()].concat().into();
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
