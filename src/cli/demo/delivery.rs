//! The part of the tour in which credentials leave the hub.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::tour::{Tour, connect, heading, indented};
use crate::client::Scope;
use crate::credentials::member;
use crate::credentials::rotation::argocd::secret::{EXPORT, bearer_token};
use crate::credentials::rotation::record::TokenRecord;
use crate::kinds::Kind;
use crate::kinds::core::Secret;
use crate::sandbox::{self, ControlPlane};

const ARRIVES_WITHIN: Duration = Duration::from_secs(30);

/// Waits until `object` exists. kubectl has `wait --for=create` only from 1.31.
fn wait_for(cluster: &ControlPlane, object: &str) -> anyhow::Result<()> {
    let started = Instant::now();
    while let Err(error) = cluster.run_kubectl(&format!("get {object}"), "") {
        ensure!(started.elapsed() < ARRIVES_WITHIN, "{object} has not arrived: {error:#}");
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

impl Tour {
    pub(super) async fn argocd(&self, member: &ControlPlane) -> anyhow::Result<()> {
        heading("A second real cluster arrives in Argo CD, with a token that rotates");
        self.sandbox.introduce(member)?;
        self.sandbox.hub.apply(include_str!("../../../docs/examples/export.yaml"))?;
        self.sandbox.hub.run_kubectl("wait argocdexport/production --for=condition=Ready", "")?;
        self.kubectl("get argocdexports")?;
        let first = self.try_argocds_token(member).await?;
        indented("$ hubgate rotate member");
        indented(&sandbox::run(self.sandbox.hubgate().args(["rotate", "member"]), "")?);
        ensure!(self.try_argocds_token(member).await? != first, "the token did not change");
        Ok(())
    }

    /// Tries the token in Argo CD's Secret on the member, and returns the token's name.
    async fn try_argocds_token(&self, member: &ControlPlane) -> anyhow::Result<String> {
        let secret = self
            .admin
            .list::<Secret>(&Scope::namespace("argocd").labelled(EXPORT))
            .await?
            .pop()
            .context("Argo CD has no Secret")?;
        let (record, token) = TokenRecord::of(&secret).zip(bearer_token(&secret)).context("its Secret has no token")?;

        member::probe(&connect(&member.kubeconfig).await?.as_bearer(&token)?, "", None).await?;
        indented(&format!("Token {} in Secret {} works on {}.", record.id, secret.key(), record.server));
        Ok(record.id)
    }

    pub(super) fn flux(&self, member: &ControlPlane) -> anyhow::Result<()> {
        heading("Flux gets a kubeconfig for it, with rights in one namespace");
        let hub = &self.sandbox.hub;
        hub.run_kubectl("create namespace flux-system", "")?;
        member.run_kubectl("create namespace shop", "")?;
        hub.apply(include_str!("../../../docs/examples/credential-export.yaml"))?;
        hub.run_kubectl("wait credentialexport/flux --for=condition=Ready", "")?;
        self.kubectl("get credentialexports")?;
        let kubeconfig =
            hub.run_kubectl("get secret flux-member -n flux-system -o go-template={{.data.value|base64decode}}", "")?;
        let kubeconfig = hub.workdir.write("flux.kubeconfig", &kubeconfig)?;
        let list_in = |namespace| {
            hub.run_kubectl(&format!("--kubeconfig {} get configmaps -n {namespace}", kubeconfig.display()), "")
        };
        list_in("shop")?;
        ensure!(list_in("kube-system").is_err(), "Flux's token is not confined to its namespace");
        indented("With Secret flux-member, kubectl can list in namespace shop of the member, and not in kube-system.");
        Ok(())
    }

    pub(super) fn secrets(&self, member: &ControlPlane) -> anyhow::Result<()> {
        let hub = &self.sandbox.hub;
        heading("An Azure cluster's Secret follows its identity");
        let uid = hub.run_kubectl("get clusters.cluster.x-k8s.io member -o jsonpath={.metadata.uid}", "")?;
        hub.apply(&include_str!("azure.yaml").replace("CLUSTER_UID", &uid))?;
        wait_for(hub, "secret/member-aso-secret")?;
        self.kubectl(r#"patch secret principal -p {"stringData":{"clientSecret":"new"}}"#)?;
        hub.run_kubectl("wait secret/member-aso-secret --for=jsonpath={.data.AZURE_CLIENT_SECRET}=bmV3", "")?;
        indented("Secret member-aso-secret has the new value.");

        heading("A project's Secret reaches a new namespace of the member");
        hub.apply(include_str!("project.yaml"))?;
        member.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: checkout, annotations: {field.cattle.io/projectId: 'c-member:p-shop'}}")?;
        wait_for(member, "secret/registry -n checkout")?;
        indented("$ kubectl get secrets -n checkout     # on the member");
        indented(&member.run_kubectl("get secrets -n checkout", "")?);
        Ok(())
    }
}
