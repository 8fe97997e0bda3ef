//! A consumer's ServiceAccount on a member. Each token is bound to a Secret of its own, its anchor, whose deletion
//! revokes it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::client::{Client, ErrorKind, Scope};
use crate::credentials::error::{Error, FirstError, Result, ResultExt};
use crate::credentials::member::{self, Address, Member};
use crate::credentials::token::{GrantError, Issued, Mark};
use crate::kinds::core::{OPAQUE, Secret, ServiceAccount};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, RoleBinding};
use crate::kinds::{Head, Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::clock;

const NAMESPACE: &str = "kube-system";

pub struct Account {
    pub address: Address,
    member: Client,
    /// A label on all that we make on the member.
    mark: Mark,
}

impl Account {
    pub fn new(writer: &Client, member: Member, mark: Mark) -> Result<Self> {
        Ok(Self { address: member.address, member: writer.for_server(member.config)?, mark })
    }

    fn key(&self) -> Key {
        Key::new(NAMESPACE, &format!("{NAME}-{}-{}", self.mark.consumer.id, self.mark.value))
    }

    fn meta(&self, namespace: &str) -> Meta {
        Meta::named(namespace, &self.key().name).labelled(&self.mark.key(), &self.mark.value).labelled(MANAGED_BY, NAME)
    }

    fn is_marked(&self, stored: &Meta) -> bool {
        stored.label(&self.mark.key()) == Some(&self.mark.value)
    }

    /// The Secret that a token says it is bound to.
    pub fn anchor_of(token: &str) -> Option<String> {
        let payload = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let claims: serde_json::Value = serde_json::from_slice(&payload).ok()?;
        claims["kubernetes.io"]["secret"]["name"].as_str().map(Into::into)
    }

    pub async fn try_token(&self, token: &str) -> Result<()> {
        member::probe(&self.member.as_bearer(token)?, "", None).await
    }

    /// In `namespaces`, or with none in the whole cluster. Rights elsewhere go even if those cannot be given.
    pub async fn grant(&self, role: &str, namespaces: &[String]) -> Result<(), GrantError> {
        let account = ServiceAccount { metadata: self.meta(NAMESPACE) };
        let made = self.member.ensure(&account, |stored| self.is_marked(stored)).await;
        let bound = match made.context("cannot make the account on the member") {
            Ok(_) => self.bind(role, namespaces).await,
            // Each further call to a silent member would only wait out its deadline too.
            Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error.into()),
            Err(error) => Err(error.into()),
        };
        let unbound = self.unbind_elsewhere(namespaces).await;
        bound?;
        unbound.map_err(GrantError::bindings)
    }

    async fn bind(&self, role: &str, namespaces: &[String]) -> Result<(), GrantError> {
        let found = self.member.get::<Head<ClusterRole>>(&Key::global(role)).await.map_err(GrantError::role)?;
        if found.is_none() {
            return Err(GrantError::role(Error::other(format!("the member has no ClusterRole {role}"))));
        }
        let is_ours = |stored: &Meta| self.is_marked(stored);
        let subjects = || vec![rbac::account(&self.key())];
        if namespaces.is_empty() {
            let binding = ClusterRoleBinding::new::<ClusterRole>(self.meta(""), role, subjects());
            self.member.ensure(&binding, is_ours).await.map_err(GrantError::role)?;
        }
        let mut errors = FirstError::default();
        for namespace in namespaces {
            let binding = RoleBinding::new::<ClusterRole>(self.meta(namespace), role, subjects());
            errors.note(self.member.ensure(&binding, is_ours).await);
        }
        errors.into_result().map_err(GrantError::bindings)
    }

    async fn unbind_elsewhere(&self, namespaces: &[String]) -> Result<()> {
        let mut errors = FirstError::default();
        errors.note(self.remove_where::<ClusterRoleBinding>("", |_| !namespaces.is_empty()).await);
        errors.note(self.remove_where::<RoleBinding>("", |binding| !namespaces.contains(&binding.namespace)).await);
        errors.into_result()
    }

    pub async fn mint(&self, ttl: Duration) -> Result<Issued> {
        let metadata =
            Meta { name: String::new(), generate_name: format!("{}-", self.key().name), ..self.meta(NAMESPACE) };
        let anchor = self.member.create(&Secret::new(metadata, OPAQUE, [])).await?;
        let minted = self.member.mint(&self.key(), ttl, Some(&anchor)).await?;
        // Both times are the member's, so its clock may differ from ours.
        let life = clock::between(anchor.metadata.created(), minted.expires).min(ttl);
        Ok(Issued { id: anchor.metadata.name, token: minted.token, life, at: clock::now() })
    }

    pub async fn revoke_where(&self, is_due: &(dyn Fn(&str) -> bool + Sync)) -> Result<()> {
        self.remove_where::<Secret>(NAMESPACE, |anchor| is_due(&anchor.name)).await
    }

    /// Removes the account and its bindings.
    pub async fn remove(&self) -> Result<()> {
        let mut errors = FirstError::default();
        errors.note(self.remove_where::<ClusterRoleBinding>("", |_| true).await);
        errors.note(self.remove_where::<RoleBinding>("", |_| true).await);
        errors.note(self.remove_where::<ServiceAccount>(NAMESPACE, |_| true).await);
        errors.into_result()
    }

    /// Deletes those of our objects that `is_due` picks.
    async fn remove_where<K: Kind>(&self, namespace: &str, is_due: impl Fn(&Meta) -> bool) -> Result<()> {
        let marked = Scope::namespace(namespace).labelled(format!("{}={}", self.mark.key(), self.mark.value));
        // Labels get copied to other objects. All of ours are also named after the account.
        let account = self.key().name;
        let is_picked = |object: &Head<K>| object.name().starts_with(&account) && is_due(&object.metadata);
        let mut errors = FirstError::default();
        for object in self.member.list_where(&marked, is_picked).await? {
            errors.note(self.member.delete(&object).await);
        }
        errors.into_result()
    }
}
