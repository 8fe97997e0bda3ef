//! Stand-alone: a registration token's account, rights, values Secret and expiry.

use super::Standalone;
use crate::client::{Edit, Error};
use crate::integrations::fleet::grant::error::WriteError;
use crate::integrations::fleet::grant::token_secret::lasting_token;
use crate::integrations::fleet::job::Job;
use crate::integrations::fleet::names;
use crate::integrations::fleet::objects::VALUES_TYPE;
use crate::integrations::fleet::tokens::deletion_time;
use crate::kinds::core::{Secret, ServiceAccount};
use crate::kinds::fleet::{self, Token, TokenStatus};
use crate::kinds::rbac::{self, Role, RoleBinding};
use crate::kinds::{Key, Kind, Meta};
use crate::names::{MANAGED_BY, NAME};
use crate::runtime::clock;
use crate::runtime::events::Severity;
use crate::runtime::queue::Pass;

impl Standalone {
    pub async fn reconcile_token(&self, key: &Key) -> Pass {
        let Some(token) = self.tokens.get(key).filter(|token| !token.metadata.is_deleting()) else { return Ok(None) };
        let ttl = match token.spec.ttl.as_deref().map(clock::parse_go_duration).transpose() {
            Ok(ttl) => ttl,
            Err(problem) => return self.give_up(&token, "InvalidTTL", &format!("spec.ttl: {problem}")),
        };
        let expires = ttl.map(|ttl| clock::after(token.metadata.created(), ttl));
        if let Some(left) = deletion_time(&token).map(|end| clock::between(clock::now(), end)) {
            if left.is_zero() {
                self.context.writer.delete_unchanged(&*token).await?;
                return Ok(None);
            }
            // Set now, so that the token expires on time whatever fails below.
            self.queue.add_after(Job::Token(key.clone()), left);
        }
        match self.supply_token(&token).await {
            Err(WriteError::Call(foreign @ Error::Foreign { .. })) => {
                return self.give_up(&token, "NameCollision", &foreign.to_string());
            }
            supplied => supplied?,
        }
        // The status has whole seconds.
        let expires = expires.and_then(|expires| clock::Timestamp::from_second(expires.as_second()).ok());
        let status = TokenStatus { secret_name: token.name().into(), expires };
        if token.status != status {
            let edit = Edit::if_unchanged(&token.metadata).status(&status);
            self.tokens.wrote(self.context.writer.edit(&*token, &edit).await?);
        }
        Ok(None)
    }

    /// Ends the pass with a warning. Only a change can mend the token, so there is no retry.
    fn give_up(&self, token: &Token, reason: &str, note: &str) -> Pass {
        tracing::warn!(token = %token.key(), reason, note, "cannot supply a token");
        self.context.events.publish(token.reference(), Severity::Warning, reason, note);
        Ok(None)
    }

    async fn supply_token(&self, token: &Token) -> Result<(), WriteError> {
        let writer = &self.context.writer;
        let workspace = &token.metadata.namespace;
        let hash = names::object_set_hash("cluster-group-token", Token::RESOURCE, &token.key());
        let is_ours = |stored: &Meta| stored.label(fleet::HASH) == Some(&hash);
        let meta = |name: &str| {
            Meta::named(workspace, name)
                .owned_by(token.as_owner())
                .labelled(fleet::MANAGED, "true")
                .labelled(fleet::HASH, &hash)
                .labelled(MANAGED_BY, NAME)
        };
        let name = names::account(&token.metadata);
        let account = writer.ensure(&ServiceAccount { metadata: meta(&name) }, is_ours).await?;
        let rules = vec![rbac::rule(fleet::GROUP, "clusterregistrations", "create")];
        let role = writer.ensure(&Role { metadata: meta(&names::token_role(&name)), rules }, is_ours).await?;
        let binding = RoleBinding::new::<Role>(
            meta(&names::token_binding(&name)),
            role.name(),
            vec![rbac::account(&account.key())],
        );
        writer.ensure(&binding, is_ours).await?;
        let bearer = lasting_token(writer, &account, writer).await?;
        let values =
            serde_saphyr::to_string(&self.config.agent_values(&token.key(), bearer)?).map_err(anyhow::Error::from)?;
        writer.ensure(&Secret::new(meta(token.name()), VALUES_TYPE, [("values", values.as_str())]), is_ours).await?;
        Ok(())
    }
}
