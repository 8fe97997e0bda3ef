//! The files of one install.

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec, ServiceReference};

use super::documents::{Documents, meta, object_meta};
use super::service::{self, Outside};
use super::workload::{self, Network};
use super::{roles, webhooks};
use crate::api;
use crate::integrations::features::Features;
use crate::kinds::core::{Namespace, ServiceAccount};
use crate::names::{API_SERVICE, NAME, NAMESPACE};

/// The image that the manifests use. A release is built with the name of the image that it publishes.
pub const DEFAULT_IMAGE: &str = match option_env!("HUBGATE_PUBLISHED_IMAGE") {
    Some(published) => published,
    None => concat!("hubgate:", env!("CARGO_PKG_VERSION")),
};
pub const JOIN_POLICY_CRD: &str = include_str!("joinpolicies.yaml");
pub const JOIN_INVITATION_CRD: &str = include_str!("joininvitations.yaml");
pub const CLUSTER_RECORD_CRD: &str = include_str!("clusterrecords.yaml");
/// The CRDs that every install has.
pub const OWN_CRDS: [&str; 3] = [JOIN_POLICY_CRD, JOIN_INVITATION_CRD, CLUSTER_RECORD_CRD];

pub struct Install<'a> {
    pub features: &'a Features,
    pub outside: Option<&'a Outside>,
    pub image: &'a str,
    pub network: &'a Network,
}

pub struct File {
    pub name: String,
    pub content: String,
}

impl Install<'_> {
    /// The install's files, in the order in which to apply them: what calls hubgate comes last.
    pub fn files(&self) -> anyhow::Result<Vec<File>> {
        let mut crds = Documents(OWN_CRDS.map(String::from).into());
        for integration in self.features.enabled() {
            crds.0.extend(integration.crds.iter().map(|crd| crd.yaml.to_owned()));
        }
        let mut files = vec![("base".to_owned(), self.base()?), ("crds".into(), crds)];
        for integration in self.features.enabled() {
            files.push((format!("rbac-{}", integration.name), roles::of_integration(integration, self.features)?));
        }
        files.push(("rbac-operators".into(), roles::for_operators()?));
        if self.outside.is_none() {
            files.push(("deployment".into(), workload::documents(self.image, self.features.flags(), self.network)?));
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
            metadata: meta("", NAMESPACE).labelled("pod-security.kubernetes.io/enforce", self.network.pod_security()),
        })?;
        documents.push_object(&ServiceAccount { metadata: meta(NAMESPACE, NAME) })?;
        documents.0.extend(service::documents(self.outside)?.0);
        documents.0.extend(roles::of_server(self.features)?.0);
        if !self.features.observe {
            documents.0.push(include_str!("flow-schema.yaml").into());
        }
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
