//! The part of the tour in which clusters join.

use std::time::Instant;

use anyhow::{Context, ensure};

use super::tour::{Tour, heading, indented};
use crate::cli::join::{fleet, ocm};
use crate::client::{ErrorKind, Scope};
use crate::integrations::ocm::identity::ALL_AGENTS;
use crate::join::decision::verdict::Reason;
use crate::join::record::annotations::Stamp;
use crate::kinds::core::Secret;
use crate::kinds::fleet_bundles::BundleDeployment;
use crate::kinds::{Key, Map, Meta};
use crate::sandbox;

const POLICY: &str = "\
apiVersion: hubgate.dev/v1alpha1
kind: JoinPolicy
metadata: {name: edge}
spec:
  match: {protocols: [ocm], clusters: [\"edge-*\"]}
  action: Grant
  labels: {allow: [region], set: {tier: edge}}
  maxClusters: 100
";

fn stamp_of(request: &Meta, expected: Reason) -> anyhow::Result<Stamp> {
    let stamp = Stamp::of(request).context("the request has no stamp")?;
    ensure!(stamp.reason == expected, "expected {expected:?}, found {}", stamp.reason);
    indented(&format!("{} ({}): {}", stamp.verdict, stamp.reason, stamp.message));
    Ok(stamp)
}

impl Tour {
    async fn agent_with(&self, token: &str) -> anyhow::Result<fleet::Agent> {
        self.sandbox.fleet_token(token)?;
        fleet::Agent::with_token(&self.admin, &Key::new("fleet-default", token)).await
    }

    pub async fn fleet(&self) -> anyhow::Result<()> {
        let mut store = self.agent_with("stores").await?;
        let intruder = self.agent_with("warehouse").await?;
        heading("A dry run shows what a Fleet cluster would be granted");
        store.hub = store.hub.dry_run(true);
        let stamp = stamp_of(&store.register("store-17", Map::new()).await?.metadata, Reason::NewCluster)?;
        for granted in stamp.rules.context("the stamp has no rules")?.parse()? {
            let rule = &granted.rule;
            let place = if granted.namespace.is_empty() { "the whole cluster" } else { &granted.namespace };
            let objects: Vec<_> =
                rule.resources.iter().chain(&rule.resource_names).map(|list| list.join(", ")).collect();
            indented(&format!("  may {} {} in {place}", rule.verbs.join(", "), objects.join(" of ")));
        }
        let credential = stamp.credential.context("the stamp has no credential")?;
        indented(&format!("  gets a Secret in {} with {}", credential.namespace, credential.keys.join(", ")));

        heading("It joins, and uses its credential");
        store.hub = store.hub.dry_run(false);
        let started = Instant::now();
        let joined = store.collect(&store.register("store-17", Map::new()).await?).await?;
        indented(&format!(
            "Cluster {} listed its BundleDeployments {} ms after it asked to join.",
            joined.cluster,
            started.elapsed().as_millis()
        ));
        let denial = joined
            .hub
            .get::<Secret>(&Key::new("fleet-default", "stores"))
            .await
            .err()
            .filter(|error| error.kind() == ErrorKind::Forbidden);
        indented(&format!("It can do little else: {}", denial.context("the agent could read the token's Secret")?));

        heading("Another token claims to be the same cluster");
        stamp_of(&intruder.register("store-17", Map::new()).await?.metadata, Reason::ClusterTaken)?;
        joined.hub.list::<BundleDeployment>(&Scope::namespace(&joined.namespace)).await?;
        indented("The running agent's credential still works.");
        Ok(())
    }

    pub async fn ocm(&self) -> anyhow::Result<()> {
        heading("An OCM agent slips an extra group into its CSR");
        let agent = ocm::Agent::new(self.bootstrap.clone(), "plant-1", "agent")?;
        let refusal = agent.request("platform-admins").await.err().map(|error| error.to_string());
        indented(
            &refusal
                .filter(|refusal| refusal.contains(Reason::ExtraGroup.code()))
                .context("the CSR was not refused")?,
        );

        heading("A well-formed one is held, accepted, and used");
        agent.introduce(Map::new()).await?;
        let request = agent.request(ALL_AGENTS).await?;
        stamp_of(&request.metadata, Reason::AwaitingApproval)?;
        indented("$ hubgate accept -c plant-1 --reason commissioned");
        indented(&sandbox::run(
            self.sandbox.hubgate().args(["accept", "-c", "plant-1", "--reason", "commissioned"]),
            "",
        )?);
        agent.collect(&request).await?.context(ocm::CSR_DELETED)?;
        indented("With its new certificate, the agent read its own ManagedCluster.");
        Ok(())
    }

    pub async fn policy(&self) -> anyhow::Result<()> {
        heading("Under a policy, no person is needed");
        indented(POLICY);
        self.sandbox.hub.apply(POLICY)?;
        let agent = ocm::Agent::new(self.bootstrap.clone(), "edge-1", "agent")?;
        agent
            .introduce([("region", "north"), ("env", "prod")].map(|(key, value)| (key.into(), value.into())).into())
            .await?;
        let request = agent.request(ALL_AGENTS).await?;
        stamp_of(&request.metadata, Reason::PolicyGrant)?;
        agent.collect(&request).await?.context(ocm::CSR_DELETED)?;
        indented("edge-1 has joined. It asked for the labels region=north and env=prod:");
        self.kubectl("get managedcluster edge-1 --show-labels")
    }
}
