//! The parts of the spec that every export of rotated tokens has.

use std::time::Duration;

use crate::credentials::rancher::RancherSpec;
use crate::credentials::sources::{Selection, SourceKind};
use crate::credentials::token::Grant;
use crate::kinds::rbac::PolicyRule;
use crate::runtime::clock::Span;

const HOUR: Duration = Duration::from_secs(3600);
const DEFAULT_GRACE: Duration = Duration::from_secs(300);

/// What rotation reads of an export's spec.
pub struct CommonSpec<'a> {
    pub source: &'a Selection,
    pub token: TokenSpec<'a>,
    pub rancher: Option<&'a RancherSpec>,
    /// The hub's namespace that the Secrets go into.
    pub namespace: &'a str,
    /// Whether a Secret goes when its cluster is no longer selected.
    pub prune: bool,
}

/// The tokens' life and rights, as far as the export says.
#[derive(Default)]
pub struct TokenSpec<'a> {
    pub ttl: Option<&'a Span>,
    pub renew_before: Option<&'a Span>,
    pub grace_period: Option<&'a Span>,
    pub role: Option<&'a str>,
    /// Rules that stand in for a role.
    pub rules: &'a [PolicyRule],
    /// The member's namespaces that the rights are confined to. Empty means the whole cluster.
    pub namespaces: &'a [String],
    pub account_namespace: Option<&'a str>,
}

/// The tokens' life, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Terms {
    pub ttl: Duration,
    pub renew_before: Duration,
    pub grace: Duration,
}

impl CommonSpec<'_> {
    pub fn terms(&self) -> Terms {
        let default_ttl = if self.source.kind == SourceKind::Verrazzano { 4 * HOUR } else { 24 * HOUR };
        let duration = |span: Option<&Span>| span.map(|span| span.duration);
        let ttl = duration(self.token.ttl).unwrap_or(default_ttl);
        Terms {
            ttl,
            renew_before: duration(self.token.renew_before).filter(|&before| before < ttl).unwrap_or(ttl / 4),
            grace: duration(self.token.grace_period).unwrap_or(DEFAULT_GRACE),
        }
    }

    /// The rights that the tokens are to have. There is no default: an export that names none gets none.
    pub fn grant(&self) -> Option<Grant> {
        let TokenSpec { role, rules, namespaces, .. } = self.token;
        let namespaces = namespaces.into();
        let account_namespace = self.token.account_namespace.map(Into::into);
        match role {
            Some(role) => Some(Grant { role: role.into(), rules: Vec::new(), namespaces, account_namespace }),
            None if rules.is_empty() || self.source.kind.is_behind_rancher() => None,
            None => Some(Grant { role: String::new(), rules: rules.into(), namespaces, account_namespace }),
        }
    }
}
