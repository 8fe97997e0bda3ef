//! Who sent a registration, and how far what is stored on it can be believed.

use std::sync::Arc;

use super::Judge;
use crate::client::access::User;
use crate::client::{Error, Scope};
use crate::integrations::fleet::caches::indexes::{BY_CLIENT_ID, TOKEN_BY_ACCOUNT, identity_of, within};
use crate::integrations::fleet::decision::{Caller, CallerToken};
use crate::integrations::fleet::registration::{self, Answer, OperatorDecision};
use crate::integrations::fleet::{names, tokens};
use crate::join::record::annotations::Stamp;
use crate::kinds::core::ServiceAccount;
use crate::kinds::fleet::{self, Cluster, Registration, Token};
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Key, Kind, rbac};

impl Judge {
    pub async fn caller(&self, workspace: &str, user: &User) -> anyhow::Result<Caller> {
        let invited = self.context.invitations.of_caller(&user.username, Protocol::Fleet).await?;
        let mut caller = Caller { username: user.username.clone(), groups: user.groups.clone(), token: None, invited };
        if caller.invited.is_some() {
            return Ok(caller);
        }
        let Some(account) = rbac::account_of(&user.username).filter(|account| account.namespace == workspace) else {
            return Ok(caller);
        };
        let token = match self.tokens.find(&TOKEN_BY_ACCOUNT, &within(workspace, &account.name)).pop() {
            Some(token) => Some(token),
            None => {
                let is_callers = |token: &Token| names::account(&token.metadata) == account.name;
                self.context.hub.list_where(&Scope::namespace(workspace), is_callers).await?.pop().map(Arc::new)
            }
        };
        caller.token = token.map(|token| CallerToken {
            name: token.name().into(),
            imports: self.imported_by(&token),
            expires: tokens::deletion_time(&token),
            is_deleted: token.metadata.is_deleting(),
            exposed_by: tokens::exposed_by(&token).map(Into::into),
        });
        if caller.token.is_none() && !account.name.starts_with(names::IMPORT_TOKEN_PREFIX) {
            caller.token = self.deleted_token_of(&account).await?;
        }
        Ok(caller)
    }

    /// The deleted token that `account` was made for, if any. A token's account can outlive it, for good after
    /// `--cascade=orphan`, and must not become an ordinary caller.
    async fn deleted_token_of(&self, account: &Key) -> Result<Option<CallerToken>, Error> {
        let stored = self.context.hub.get::<Head<ServiceAccount>>(account).await?;
        // The API server takes a deleted account's token for some seconds more.
        let was_a_tokens = stored.is_none_or(|stored| stored.metadata.label(fleet::MANAGED).is_some());
        let name = names::token_of_account(&account.name).into();
        Ok(was_a_tokens.then(|| CallerToken { name, is_deleted: true, ..Default::default() }))
    }

    /// Who sent a stored registration, if its seal shows that.
    pub(super) async fn sealed_caller(&self, request: &Registration) -> anyhow::Result<Option<Caller>> {
        let Some(stamp) = registration::proven_stamp(&self.context.seal, request) else { return Ok(None) };
        let user = User::new(&stamp.requester, &stamp.groups);
        let mut caller = self.caller(&request.metadata.namespace, &user).await?;
        if let Some(name) = stamp.token
            && caller.token.as_ref().is_none_or(|token| token.is_deleted)
        {
            caller.token = Some(CallerToken { name, is_deleted: true, ..Default::default() });
        }
        // A seal that no longer counts is still believed where that can only stop a grant.
        let has_lost_its_token = caller.token.as_ref().is_some_and(|token| token.is_deleted);
        let has_lost_its_invitation = caller.invited.as_ref().is_some_and(|invited| invited.ended.is_some());
        let is_believed = has_lost_its_token || has_lost_its_invitation || self.trusted_stamp(request).is_some();
        Ok(is_believed.then_some(caller))
    }

    /// The Cluster that this is the import token of. Fleet names such a token after its Cluster, and the name alone
    /// binds it, whether or not that Cluster exists.
    fn imported_by(&self, token: &Token) -> Option<String> {
        let suffix = token.name().strip_prefix(names::IMPORT_TOKEN_PREFIX)?;
        let is_its_cluster = |cluster: &str| names::import_token(cluster) == token.name();
        let mut owners = token.metadata.owner_references.iter().filter(|owner| Cluster::RESOURCE.is_kind_of(owner));
        if let Some(owner) = owners.find(|owner| is_its_cluster(&owner.name)) {
            return Some(owner.name.clone());
        }
        // A restore drops the owner, and a long name is shortened in the token's.
        for cluster in self.clusters.all() {
            if cluster.metadata.namespace == token.metadata.namespace && is_its_cluster(cluster.name()) {
                return Some(cluster.name().into());
            }
        }
        Some(suffix.into())
    }

    /// The stamp, if it proves who sent this stored registration.
    pub fn trusted_stamp(&self, request: &Registration) -> Option<Stamp> {
        if !self.guard.was_in_force_at(request.metadata.created()) {
            return None;
        }
        registration::proven_stamp(&self.context.seal, request)
    }

    /// Whether the latest decision on this caller's held requests for the same cluster is a denial.
    pub fn inherits_a_denial(&self, request: &Registration, username: &str) -> bool {
        let mut earlier = self.registrations.find(&BY_CLIENT_ID, &identity_of(request));
        earlier.retain(|earlier| registration::is_held_for(earlier, username));
        let decisions = earlier.iter().filter_map(|earlier| self.trusted_decision(earlier));
        decisions.max_by_key(|decision| decision.signature.at).is_some_and(|latest| latest.answer == Answer::Deny)
    }

    /// The operator's decision on a request, if its seal counts. A denial opens nothing, so it counts even after a
    /// break in enforcement.
    pub fn trusted_decision(&self, request: &Registration) -> Option<OperatorDecision> {
        OperatorDecision::proven(&self.context.seal, request)
            .filter(|decision| decision.answer == Answer::Deny || self.guard.was_in_force_at(decision.signature.at))
    }
}
