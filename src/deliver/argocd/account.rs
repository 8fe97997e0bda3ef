//! Argo CD's ServiceAccount on a member. Each token is bound to a Secret of its own, whose deletion revokes it.

use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::export::Terms;
use super::issuer::Issued;
use crate::deliver::member::{self, Address, Member};
use crate::hub::{Error, Hub, MANAGED_BY, NAME, Scope, clock};
use crate::kinds::core::{OPAQUE, Secret, ServiceAccount};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};

const NAMESPACE: &str = "kube-system";
/// A label: the mark of the export that an object on the member belongs to.
const MARK: &str = "hubgate.dev/argocd";

pub struct Account {
    pub address: Address,
    member: Hub,
    mark: String,
}

impl Account {
    pub fn new(writer: &Hub, member: Member, mark: String) -> Result<Self, Error> {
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

    /// In the whole cluster, or in the export's namespaces alone.
    pub async fn grant(&self, terms: &Terms) -> anyhow::Result<()> {
        let is_ours = |stored: &Meta| stored.label(MARK) == Some(&self.mark);
        let subjects = || vec![rbac::account(&self.key())];
        self.member
            .converge(&ServiceAccount { metadata: self.meta(NAMESPACE) }, is_ours)
            .await
            .context("cannot make the account on the member")?;
        let role = self.member.get::<Head<ClusterRole>>(&Key::global(&terms.role)).await?;
        anyhow::ensure!(role.is_some(), "the member has no ClusterRole {}", terms.role);
        if terms.namespaces.is_empty() {
            self.member
                .converge(&ClusterRoleBinding::new::<ClusterRole>(self.meta(""), &terms.role, subjects()), is_ours)
                .await?;
        }
        for namespace in &terms.namespaces {
            self.member
                .converge(&RoleBinding::new::<ClusterRole>(self.meta(namespace), &terms.role, subjects()), is_ours)
                .await?;
        }
        self.remove_all::<ClusterRoleBinding>("", |_| terms.namespaces.is_empty()).await?;
        self.remove_all::<RoleBinding>("", |binding| terms.namespaces.contains(&binding.namespace)).await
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
        self.remove_all::<ClusterRoleBinding>("", |_| false).await?;
        self.remove_all::<RoleBinding>("", |_| false).await?;
        self.remove_all::<ServiceAccount>(NAMESPACE, |_| false).await
    }

    async fn remove_all<K: Kind>(&self, namespace: &str, is_kept: impl Fn(&Meta) -> bool) -> anyhow::Result<()> {
        let marked = Scope::namespace(namespace).labelled(format!("{MARK}={}", self.mark));
        for object in self.member.list_where(&marked, |object: &Head<K>| !is_kept(&object.metadata)).await? {
            self.member.delete(&object).await?;
        }
        Ok(())
    }
}
