//! The binding that gives a Rancher user a role in one cluster.

use std::collections::HashSet;

use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::session::Session;
use crate::client::{self, Excess, memory_of};
use crate::credentials::error::{Error, Result, ResultExt};
use crate::credentials::token::GrantError;
use crate::kinds::{Map, nullable, syntax};

const BINDINGS: &str = "/v3/clusterroletemplatebindings";
const MAX_PAGES: usize = 100;
/// The size limit of a list of one user's bindings in one cluster, of which there are a few.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub id: String,
    /// RFC 3339, in UTC.
    #[serde(deserialize_with = "nullable")]
    pub created: String,
    #[serde(deserialize_with = "nullable")]
    user_id: String,
    #[serde(deserialize_with = "nullable")]
    cluster_id: String,
    #[serde(deserialize_with = "nullable")]
    pub role_template_id: String,
    #[serde(deserialize_with = "nullable")]
    pub annotations: Map,
}

/// Whom our binding is for, and where.
pub struct Subject {
    pub user: String,
    pub cluster: String,
    /// The annotation that holds `mark` on the bindings that we create.
    pub mark_key: String,
    pub mark: String,
}

impl Subject {
    pub fn has_marked(&self, binding: &Binding) -> bool {
        binding.annotations.get(&self.mark_key) == Some(&self.mark)
    }

    /// The mark outlasts a change of user, and the user stands in for it on a binding that was made without one.
    fn may_remove(&self, binding: &Binding) -> bool {
        binding.cluster_id == self.cluster && (binding.user_id == self.user || self.has_marked(binding))
    }
}

#[derive(Deserialize)]
struct Page {
    #[serde(deserialize_with = "nullable")]
    data: Vec<Binding>,
    #[serde(default, deserialize_with = "nullable")]
    pagination: Pagination,
}

#[derive(Default, Deserialize)]
struct Pagination {
    next: Option<String>,
}

pub async fn list(session: &Session, subject: &Subject) -> Result<Vec<Binding>> {
    let Subject { user, cluster, .. } = subject;
    let mut query = format!("userId={}&clusterId={cluster}", utf8_percent_encode(user, NON_ALPHANUMERIC));
    let mut bindings = Vec::new();
    let mut asked = HashSet::new();
    loop {
        // A marker that has gone starts the list again.
        let is_new = asked.insert(query.clone());
        if !is_new || asked.len() > MAX_PAGES {
            return Err(Error::other("Rancher's list of bindings does not end"));
        }
        let reply = session.get(&format!("{BINDINGS}?{query}")).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(bindings);
        }
        let mut page: Page = reply.json()?;
        page.data.retain(|binding| binding.user_id == *user && binding.cluster_id == *cluster);
        bindings.extend(page.data);
        if memory_of(&bindings) > MAX_BYTES {
            return Err(client::Error::from(Excess::List { objects: bindings.len() }).into());
        }
        let Some(next) = page.pagination.next.filter(|next| !next.is_empty()) else { return Ok(bindings) };
        // Only the query is followed: our credential goes to no host that a reply names.
        let Some((_, next_query)) = next.split_once('?') else {
            return Err(Error::other("Rancher's link to the next page makes no sense"));
        };
        query = next_query.into();
    }
}

/// Returns the binding if it is ours: made now, marked, or the `former` one. A former one for another role is removed.
pub async fn ensure(
    session: &Session,
    subject: &Subject,
    role: &str,
    former: Option<&str>,
) -> Result<Option<String>, GrantError> {
    let bound = list(session, subject).await?;
    let ours = match bound.into_iter().find(|binding| binding.role_template_id == role) {
        Some(found) if subject.has_marked(&found) || Some(found.id.as_str()) == former => Some(found.id),
        Some(_someone_elses) => None,
        None => create(session, subject, role).await.map_err(GrantError::role)?,
    };
    if let Some(former) = former
        && Some(former) != ours.as_deref()
    {
        remove(session, subject, former).await.map_err(GrantError::bindings)?;
    }
    Ok(ours)
}

/// `None` if someone else has just made the same.
async fn create(session: &Session, subject: &Subject, role: &str) -> Result<Option<String>> {
    let Subject { user, cluster, mark_key, mark } = subject;
    let binding =
        json!({ "userId": user, "clusterId": cluster, "roleTemplateId": role, "annotations": { mark_key: mark } });
    let reply = session.call(Method::POST, BINDINGS, Some(binding)).await?;
    if reply.status == StatusCode::CONFLICT {
        return Ok(None);
    }
    let created: Binding = reply.json().context(format!("cannot bind role template {role}"))?;
    Ok(Some(created.id))
}

/// `id` comes from an annotation that others can edit, so Rancher is asked whose binding it is.
pub async fn remove(session: &Session, subject: &Subject, id: &str) -> Result<()> {
    if !id.split(':').all(syntax::is_dns_subdomain) {
        return Ok(());
    }
    let path = format!("{BINDINGS}/{id}");
    let reply = session.get(&path).await?;
    if reply.status == StatusCode::NOT_FOUND {
        return Ok(());
    }
    if !subject.may_remove(&reply.json()?) {
        tracing::warn!(binding = id, "a token's record names someone else's Rancher binding, which is left alone");
        return Ok(());
    }
    session.delete(&path).await
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARK: &str = "hubgate.dev/consumer";

    #[test]
    fn only_a_binding_of_this_cluster_with_our_user_or_our_mark_may_go() {
        let subject =
            Subject { user: "robot".into(), cluster: "c-1".into(), mark_key: MARK.into(), mark: "ours".into() };
        for (user, cluster, annotations, expected) in [
            ("robot", "c-1", json!(null), true),
            ("former-robot", "c-1", json!({ MARK: "ours" }), true),
            ("alice", "c-1", json!(null), false),
            ("alice", "c-1", json!({ MARK: "another" }), false),
            ("robot", "c-2", json!({ MARK: "ours" }), false),
        ] {
            let binding = json!({ "userId": user, "clusterId": cluster, "annotations": annotations });
            assert_eq!(subject.may_remove(&Binding::deserialize(&binding).unwrap()), expected, "{binding}");
        }
    }
}
