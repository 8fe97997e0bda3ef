//! A policy's `spec.match`: whom it is for.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Applicant, Via};
use crate::kinds::nullable;
use crate::kinds::protocol::Protocol;

/// As in the CRD.
pub const MAX_PATTERNS: usize = 1000;
pub const MAX_PATTERN_CHARACTERS: usize = 512;

/// A list that is left out restricts nothing. For one that is empty, see [`Match::empty_list`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Match {
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub protocols: Option<Vec<Protocol>>,
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub workspaces: Option<Vec<String>>,
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Vec<String>>,
    pub pre_created: Option<bool>,
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<String>>,
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<String>>,
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<String>>,
}

/// A template renders an empty list as `[]`, or as nothing after the colon.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Option<Vec<T>>, D::Error> {
    nullable(list).map(Some)
}

fn items<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

impl Match {
    /// Reads an empty list as one that was left out.
    pub(super) fn covers(&self, applicant: &Applicant) -> bool {
        let admits = |patterns, text| items(patterns).is_empty() || any_glob(items(patterns), text);
        // First, because it is what most often tells many policies apart.
        if !admits(&self.clusters, applicant.cluster) {
            return false;
        }
        let protocols = items(&self.protocols);
        let fits_protocol = match applicant.via {
            Via::Fleet { workspace, token, pre_created } => {
                !self.excludes_fleet()
                    && admits(&self.workspaces, workspace)
                    && token.map_or(items(&self.tokens).is_empty(), |token| admits(&self.tokens, token))
                    && self.pre_created.is_none_or(|wanted| wanted == pre_created)
            }
            // A policy written for Fleet's tokens must not open the hub to every OCM agent.
            Via::Ocm { .. } => protocols.contains(&Protocol::Ocm) || (protocols.is_empty() && !self.has_fleet_fields()),
        };
        fits_protocol
            && (!self.names_callers()
                || any_glob(items(&self.users), applicant.username)
                || applicant.groups.iter().any(|group| any_glob(items(&self.groups), group)))
    }

    /// Whether it would cover this request from some caller or other.
    pub(super) fn covers_some_sender(&self, applicant: &Applicant) -> bool {
        Self { tokens: None, users: None, groups: None, ..self.clone() }.covers(applicant)
    }

    pub(super) fn names_callers(&self) -> bool {
        !items(&self.users).is_empty() || !items(&self.groups).is_empty()
    }

    pub(super) fn has_fleet_fields(&self) -> bool {
        !items(&self.workspaces).is_empty() || !items(&self.tokens).is_empty() || self.pre_created.is_some()
    }

    pub(super) fn excludes_fleet(&self) -> bool {
        !items(&self.protocols).is_empty() && !items(&self.protocols).contains(&Protocol::Fleet)
    }

    /// A field that is given and empty, and so would widen the match. Users and groups are one list between them.
    pub(super) fn empty_list(&self) -> Option<&'static str> {
        if self.protocols.as_ref().is_some_and(Vec::is_empty) {
            return Some("protocols");
        }
        let is_made_up_for = |field| matches!(field, "users" | "groups") && self.names_callers();
        self.pattern_lists().find(|(field, list)| list.is_empty() && !is_made_up_for(*field)).map(|(field, _)| field)
    }

    /// Those that are given, by field.
    pub fn pattern_lists(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let all = [
            ("workspaces", &self.workspaces),
            ("tokens", &self.tokens),
            ("users", &self.users),
            ("groups", &self.groups),
            ("clusters", &self.clusters),
        ];
        all.into_iter().filter_map(|(field, list)| Some((field, list.as_deref()?)))
    }
}

pub(super) fn any_glob(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, text))
}

/// `*` stands for any run of characters; everything else stands for itself. It takes linear time.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    // The first place for each part leaves the most text for the others.
    let mut parts = middle.split('*').filter(|part| !part.is_empty());
    between.and_then(|text| parts.try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
