//! Argo CD's ServiceAccount on a member. Each token is bound to a Secret of its own, whose deletion revokes it.

use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::export::Terms;
use super::failures::{Failures, Incomplete};
use super::issuer::Issued;
use crate::client::{Client, Error, Scope};
use crate::credentials::ledger::Problem;
use crate::credentials::listing::Health;
use crate::credentials::member::{self, Address, Member};
use crate::kinds::core::{OPAQUE, Secret, ServiceAccount};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::clock;

const NAMESPACE: &str = "kube-system";
/// A label: the mark of the export that an object on the member belongs to.
const MARK: &str = "hubgate.dev/argocd";

pub struct Account {
    pub address: Address,
    member: Client,
    mark: String,
}

impl Account {
    pub fn new(writer: &Client, member: Member, mark: String) -> Result<Self, Error> {
        Ok(Self { address: member.address, member: writer.towards(member.config)?, mark })
    }

    fn key(&self) -> Key {
        Key::new(NAMESPACE, &format!("hubgate-argocd-{}", self.mark))
    }

    fn meta(&self, namespace: &str) -> Meta {
        Meta::named(namespace, &self.key().name).labelled(MARK, &self.mark).labelled(MANAGED_BY, NAME)
    }

    /// The Secret that a token says it is bound to.
    pub fn anchor_of(token: &str) -> Option<String> {
        let claims: serde_json::Value =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
        claims["kubernetes.io"]["secret"]["name"].as_str().map(Into::into)
    }

    pub async fn try_token(&self, token: &str) -> anyhow::Result<()> {
        member::probe(&self.member.as_bearer(token)?, "", None).await
    }

    /// In the whole cluster, or in the export's namespaces alone. Rights elsewhere go even if those cannot be given.
    pub async fn grant(&self, terms: &Terms) -> anyhow::Result<()> {
        let account = ServiceAccount { metadata: self.meta(NAMESPACE) };
        let made = self.member.converge(&account, |stored| self.is_marked(stored)).await;
        let bound = match made.context("cannot make the account on the member") {
            Ok(_) => self.bind(terms).await,
            // Each further call to a silent member would only wait out its deadline too.
            Err(error) if Problem::of(&error).health == Health::Unreachable => return Err(error),
            Err(error) => Err(error),
        };
        let mut failures = Failures::default();
        failures.note(bound);
        failures.note(self.unbind_elsewhere(terms).await.context(Incomplete::Bindings));
        failures.into_result()
    }

    fn is_marked(&self, stored: &Meta) -> bool {
        stored.label(MARK) == Some(&self.mark)
    }

    async fn bind(&self, terms: &Terms) -> anyhow::Result<()> {
        let role = self.member.get::<Head<ClusterRole>>(&Key::global(&terms.role)).await.context(Incomplete::Role)?;
        role.with_context(|| format!("the member has no ClusterRole {}", terms.role)).context(Incomplete::Role)?;
        let is_ours = |stored: &Meta| self.is_marked(stored);
        let subjects = || vec![rbac::account(&self.key())];
        if terms.namespaces.is_empty() {
            let binding = ClusterRoleBinding::new::<ClusterRole>(self.meta(""), &terms.role, subjects());
            self.member.converge(&binding, is_ours).await.context(Incomplete::Role)?;
        }
        let mut failures = Failures::default();
        for namespace in &terms.namespaces {
            let binding = RoleBinding::new::<ClusterRole>(self.meta(namespace), &terms.role, subjects());
            failures.note(self.member.converge(&binding, is_ours).await);
        }
        failures.into_result().context(Incomplete::Bindings)
    }

    async fn unbind_elsewhere(&self, terms: &Terms) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        failures.note(self.remove_all::<ClusterRoleBinding>("", |_| terms.namespaces.is_empty()).await);
        failures.note(self.remove_all::<RoleBinding>("", |kept| terms.namespaces.contains(&kept.namespace)).await);
        failures.into_result()
    }

    pub async fn mint(&self, ttl: Duration) -> anyhow::Result<Issued> {
        let metadata =
            Meta { name: String::new(), generate_name: format!("{}-", self.key().name), ..self.meta(NAMESPACE) };
        let anchor = self.member.create(&Secret::new(metadata, OPAQUE, [])).await?;
        let minted = self.member.mint(&self.key(), ttl, Some(&anchor)).await?;
        // Both times are the member's, so its clock may differ from ours.
        let life = clock::between(anchor.metadata.created(), minted.expires).min(ttl);
        Ok(Issued { id: anchor.metadata.name, token: minted.token, life, at: clock::now() })
    }

    pub async fn revoke_where(&self, is_due: &(dyn Fn(&str) -> bool + Sync)) -> anyhow::Result<()> {
        self.remove_all::<Secret>(NAMESPACE, |anchor| !is_due(&anchor.name)).await
    }

    pub async fn remove(&self) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        failures.note(self.remove_all::<ClusterRoleBinding>("", |_| false).await);
        failures.note(self.remove_all::<RoleBinding>("", |_| false).await);
        failures.note(self.remove_all::<ServiceAccount>(NAMESPACE, |_| false).await);
        failures.into_result()
    }

    async fn remove_all<K: Kind>(&self, namespace: &str, is_kept: impl Fn(&Meta) -> bool) -> anyhow::Result<()> {
        let marked = Scope::namespace(namespace).labelled(format!("{MARK}={}", self.mark));
        // Labels get copied to other objects. All of ours are also named after the account.
        let account = self.key().name;
        let is_due = |object: &Head<K>| object.name().starts_with(&account) && !is_kept(&object.metadata);
        let mut failures = Failures::default();
        for object in self.member.list_where(&marked, is_due).await? {
            failures.note(self.member.delete(&object).await);
        }
        failures.into_result()
    }
}
