//! An invitation's account, rights and Secret: makes them, and takes them back.
//!
//! The invitation owns the account, and the account owns the rest of what is in its namespace. So once the account
//! and its binding are deleted, the garbage collector does the remainder.

use std::time::Duration;

use super::host::{InvitationHost, SecretData};
use super::object::{Invitation, MAX_TTL};
use crate::client::{Client, Error};
use crate::join::decision::invitee::Invitee;
use crate::kinds::core::{OPAQUE, Secret, ServiceAccount};
use crate::kinds::protocol::Protocol;
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject, rule_on};
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::clock::{self, DAY};

/// The label with the invitation's name, on each object that is made for it. Nothing in it is secret.
pub(super) const LABEL: &str = "hubgate.dev/invitation";
/// The end of the name of the Role and binding by which an invitation's Secret can be read.
const READERS: &str = ".author";
const CLUSTER_ROLE_PREFIX: &str = "hubgate:";

/// The name of an invitation's ClusterRole and ClusterRoleBinding, which nothing in a namespace can own.
fn cluster_role(invitee: &Invitee) -> Key {
    let account = invitee.account();
    Key::global(&format!("{CLUSTER_ROLE_PREFIX}{}:{}", account.namespace, account.name))
}

/// The reverse of [`cluster_role`].
pub(super) fn invitee_of_cluster_role(name: &str) -> Option<Invitee> {
    let (namespace, account) = name.strip_prefix(CLUSTER_ROLE_PREFIX)?.split_once(':')?;
    Invitee::called(&rbac::username_of(&Key::new(namespace, account)))
}

struct AccountWriter<'a> {
    writer: &'a Client,
    invitation: &'a Invitation,
    account: ServiceAccount,
}

/// Makes the account, rights and Secret, and can be run again. `invitation` has the status that is about to be stored.
pub(super) async fn supply(
    writer: &Client,
    host: &dyn InvitationHost,
    invitation: &Invitation,
    common_data: SecretData,
) -> anyhow::Result<()> {
    let uid = &invitation.metadata.uid;
    let metadata = labelled(&Invitee::of(&invitation.metadata).account(), invitation).owned_by(invitation.as_owner());
    let account = writer.create_or_update(&ServiceAccount { metadata }, |stored| stored.is_owned_by(uid)).await?;
    let objects = AccountWriter { writer, invitation, account };
    if !objects.create_secret(host, common_data).await? && !objects.has_readers().await? {
        // The Secret may be an earlier invitation's, someone else's, or this one's from a pass that was cut short. Only
        // in the last case does it go with this account, whose token nobody has been given yet.
        writer.delete(&objects.account).await?;
        anyhow::bail!(
            "Secret {} exists already; delete it if it is not an earlier invitation's",
            invitation.secret_key()
        );
    }
    Ok(objects.empower_readers().await?)
}

/// The invitation's account. `None` if it is gone, or another has its name.
pub(super) async fn account_of(hub: &Client, invitation: &Invitation) -> Result<Option<ServiceAccount>, Error> {
    let account = hub.get::<ServiceAccount>(&Invitee::of(&invitation.metadata).account()).await?;
    Ok(account
        .filter(|account| account.metadata.is_owned_by(&invitation.metadata.uid) && !account.metadata.is_deleting()))
}

/// Whether the invitation's Secret is gone. hubgate may not read Secrets, so it tries a dry run of creating this one. A
/// refusal, as by a quota, tells nothing.
pub(super) async fn lacks_secret(writer: &Client, invitation: &Invitation) -> Result<bool, Error> {
    let metadata = labelled(&invitation.secret_key(), invitation);
    match writer.dry_run(true).create(&Secret::new(metadata, OPAQUE, [])).await {
        Err(error) if error.is_conflict() => Ok(false),
        created => created.map(|_| true),
    }
}

/// Writes the Secret of an open invitation again, and whatever is missing of the rights that go with `account`.
pub(super) async fn complete(
    writer: &Client,
    host: &dyn InvitationHost,
    invitation: &Invitation,
    account: ServiceAccount,
    common_data: SecretData,
) -> anyhow::Result<()> {
    let objects = AccountWriter { writer, invitation, account };
    if objects.create_secret(host, common_data).await? {
        objects.empower_readers().await?;
    }
    Ok(())
}

fn labelled(key: &Key, invitation: &Invitation) -> Meta {
    Meta::named(&key.namespace, &key.name).labelled(MANAGED_BY, NAME).labelled(LABEL, invitation.name())
}

impl AccountWriter<'_> {
    /// The metadata of an object that is named after the account, and owned by it.
    fn meta(&self, suffix: &str) -> Meta {
        let key = Key::new(&self.account.metadata.namespace, &format!("{}{suffix}", self.account.name()));
        labelled(&key, self.invitation).owned_by(self.account.as_owner())
    }

    fn is_ours(&self, stored: &Meta) -> bool {
        stored.label(LABEL) == Some(self.invitation.name())
    }

    /// Gives the agent its rights, and writes its token into the Secret. Returns `false` if one has that name already.
    async fn create_secret(&self, host: &dyn InvitationHost, common_data: SecretData) -> anyhow::Result<bool> {
        // Not `try_join`: a write that is abandoned halfway could land after the account is taken back.
        let (token, agent) = tokio::join!(self.token(), self.empower_agent(host.agents_rights(self.invitation)));
        agent?;
        let data = host.secret(self.invitation, token?).await?;
        let data = data.iter().chain(&common_data).map(|(key, value)| (*key, value.as_str()));
        let metadata = Meta { name: self.invitation.secret_key().name, ..self.meta("") };
        Ok(self.create_once(&Secret { immutable: true, ..Secret::new(metadata, OPAQUE, data) }).await?)
    }

    /// Creates `secret`, and returns `false` if one has its name.
    async fn create_once(&self, secret: &Secret) -> Result<bool, Error> {
        match self.writer.create(secret).await {
            Err(error) if error.is_conflict() => Ok(false),
            created => created.map(|_| true),
        }
    }

    /// Whether the readers have their Role. That is written only after the Secret, so it shows that the Secret is this
    /// invitation's, which hubgate may not read.
    async fn has_readers(&self) -> Result<bool, Error> {
        let Meta { namespace, name, .. } = self.meta(READERS);
        let role = self.writer.get::<Role>(&Key::new(&namespace, &name)).await?;
        Ok(role.is_some_and(|role| role.metadata.is_owned_by(&self.account.metadata.uid)))
    }

    async fn bind(&self, suffix: &str, rules: Vec<PolicyRule>, subjects: Vec<Subject>) -> Result<(), Error> {
        let metadata = self.meta(suffix);
        let binding = RoleBinding::new::<Role>(metadata.clone(), &metadata.name, subjects);
        self.writer.create_or_update(&Role { metadata, rules }, |stored| self.is_ours(stored)).await?;
        self.writer.create_or_update(&binding, |stored| self.is_ours(stored)).await?;
        Ok(())
    }

    async fn empower_agent(&self, rules: Vec<PolicyRule>) -> Result<(), Error> {
        let agent = rbac::account(&self.account.key());
        if self.invitation.spec.protocol.has_workspaces() {
            return self.bind("", rules, vec![agent]).await;
        }
        let metadata = labelled(&cluster_role(&Invitee::of(&self.invitation.metadata)), self.invitation);
        let binding = ClusterRoleBinding::new::<ClusterRole>(metadata.clone(), &metadata.name, vec![agent]);
        self.writer.create_or_update(&ClusterRole { metadata, rules }, |stored| self.is_ours(stored)).await?;
        self.writer.create_or_update(&binding, |stored| self.is_ours(stored)).await?;
        Ok(())
    }

    /// Lets the author and the invitation's readers get the Secret.
    async fn empower_readers(&self) -> Result<(), Error> {
        let Invitation { metadata, spec, .. } = self.invitation;
        let author = rbac::user(&self.invitation.author().unwrap_or_default().by);
        let readers = spec.readers.iter().map(|reader| reader.subject(&metadata.namespace));
        let rules = vec![rule_on("", "secrets", &[&self.invitation.secret_key().name], "get")];
        self.bind(READERS, rules, [author].into_iter().chain(readers).collect()).await
    }

    /// A token that lasts for the longest `ttl`, as the ttl can be raised after the token has been handed out.
    async fn token(&self) -> anyhow::Result<String> {
        let minted = self.writer.mint(&self.account.key(), MAX_TTL + DAY, None).await?;
        if clock::between(clock::now(), minted.expires) >= MAX_TTL {
            return Ok(minted.token);
        }
        // The server shortens tokens, so Kubernetes has to fill a Secret with one. The account reads that for us.
        let lasting = Secret::token_of(&self.account);
        // Its name has the invitation's UID, so one that exists is ours.
        self.create_once(&lasting).await?;
        let rules = vec![rule_on("", "secrets", &[lasting.name()], "get")];
        self.bind(".token", rules, vec![rbac::account(&self.account.key())]).await?;
        let as_account = self.writer.as_bearer(&minted.token)?;
        for attempt in 1..=10 {
            tokio::time::sleep(Duration::from_millis(4 << attempt)).await;
            if let Ok(Some(filled)) = as_account.get::<Secret>(&lasting.key()).await
                && let Some(token) = filled.text("token")
            {
                return Ok(token.into());
            }
        }
        anyhow::bail!("still waiting for Kubernetes to fill Secret {}", lasting.key())
    }
}

/// Ends an invitation's token and rights.
pub async fn withdraw(writer: &Client, invitee: &Invitee, protocol: Protocol) -> Result<(), Error> {
    let account = writer.remove::<ServiceAccount>(&invitee.account(), |_| true).await;
    // An API server remembers a good token for some seconds, and the account may fail to go. So its rights go too.
    if protocol.has_workspaces() {
        writer.remove::<RoleBinding>(&invitee.account(), |_| true).await?;
    } else {
        // The role goes last, as it is what a sweep looks for.
        writer.remove::<ClusterRoleBinding>(&cluster_role(invitee), |_| true).await?;
        writer.remove::<ClusterRole>(&cluster_role(invitee), |_| true).await?;
    }
    account
}
