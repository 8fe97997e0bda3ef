//! The binding that gives a Rancher user a role in one cluster.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::session::Session;
use crate::integrations::argocd::failures::Incomplete;
use crate::kinds::{Map, nullable};

const BINDINGS: &str = "/v3/clusterroletemplatebindings";
/// An annotation on the bindings that we create.
const MARK: &str = "hubgate.dev/argocd";
const MAX_PAGES: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Binding {
    id: String,
    #[serde(deserialize_with = "nullable")]
    user_id: String,
    #[serde(deserialize_with = "nullable")]
    cluster_id: String,
    #[serde(deserialize_with = "nullable")]
    role_template_id: String,
    #[serde(deserialize_with = "nullable")]
    annotations: Map,
}

/// Whom our binding is for, and where.
pub struct Holder<'a> {
    pub user: &'a str,
    pub cluster: &'a str,
    pub mark: &'a str,
}

impl Holder<'_> {
    fn has_marked(&self, binding: &Binding) -> bool {
        binding.annotations.get(MARK).is_some_and(|mark| mark == self.mark)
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

async fn list(session: &Session, user: &str, cluster: &str) -> anyhow::Result<Vec<Binding>> {
    let mut query = format!("userId={}&clusterId={cluster}", utf8_percent_encode(user, NON_ALPHANUMERIC));
    let (mut bindings, mut asked) = (Vec::new(), HashSet::new());
    loop {
        // A marker that has gone starts the list again.
        ensure!(asked.insert(query.clone()) && asked.len() <= MAX_PAGES, "Rancher's list of bindings does not end");
        let reply = session.get(&format!("{BINDINGS}?{query}")).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(bindings);
        }
        let page: Page = reply.json()?;
        bindings
            .extend(page.data.into_iter().filter(|binding| binding.user_id == user && binding.cluster_id == cluster));
        // Only the query is followed: our credential goes to no host that a reply names.
        match page.pagination.next.filter(|next| !next.is_empty()) {
            Some(next) => {
                query = next.split_once('?').context("Rancher's link to the next page makes no sense")?.1.into()
            }
            None => return Ok(bindings),
        }
    }
}

/// Returns the binding if it is ours: made now, marked, or the `former` one. A former one for another role is removed.
pub async fn ensure(
    session: &Session,
    holder: &Holder<'_>,
    role: &str,
    former: Option<&str>,
) -> anyhow::Result<Option<String>> {
    let bound = list(session, holder.user, holder.cluster).await?;
    let ours = match bound.into_iter().find(|binding| binding.role_template_id == role) {
        Some(found) => (holder.has_marked(&found) || Some(found.id.as_str()) == former).then_some(found.id),
        None => create(session, holder, role).await.context(Incomplete::Role)?,
    };
    if let Some(former) = former.filter(|&former| Some(former) != ours.as_deref()) {
        remove(session, holder, former).await.context(Incomplete::Bindings)?;
    }
    Ok(ours)
}

/// `None` if someone else has just made the same.
async fn create(session: &Session, holder: &Holder<'_>, role: &str) -> anyhow::Result<Option<String>> {
    let Holder { user, cluster, mark } = holder;
    let binding =
        json!({ "userId": user, "clusterId": cluster, "roleTemplateId": role, "annotations": { MARK: mark } });
    let reply = session.call(Method::POST, BINDINGS, Some(binding)).await?;
    if reply.status == StatusCode::CONFLICT {
        return Ok(None);
    }
    Ok(Some(reply.json::<Binding>().with_context(|| format!("cannot bind role template {role}"))?.id))
}

/// `id` comes from an annotation that others can edit, so Rancher is asked whose binding it is.
pub async fn remove(session: &Session, holder: &Holder<'_>, id: &str) -> anyhow::Result<()> {
    if !id.split(':').all(crate::kinds::syntax::is_dns_subdomain) {
        return Ok(());
    }
    let path = format!("{BINDINGS}/{id}");
    let reply = session.get(&path).await?;
    if reply.status == StatusCode::NOT_FOUND {
        return Ok(());
    }
    if !holder.may_remove(&reply.json()?) {
        tracing::warn!(binding = id, "a token's record names someone else's Rancher binding, which is left alone");
        return Ok(());
    }
    session.delete(&path).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_binding_of_this_cluster_with_our_user_or_our_mark_may_go() {
        let holder = Holder { user: "robot", cluster: "c-1", mark: "ours" };
        for (user, cluster, annotations, expected) in [
            ("robot", "c-1", json!(null), true),
            ("former-robot", "c-1", json!({ MARK: "ours" }), true),
            ("alice", "c-1", json!(null), false),
            ("alice", "c-1", json!({ MARK: "another" }), false),
            ("robot", "c-2", json!({ MARK: "ours" }), false),
        ] {
            let binding = json!({ "userId": user, "clusterId": cluster, "annotations": annotations });
            assert_eq!(holder.may_remove(&Binding::deserialize(&binding).unwrap()), expected, "{binding}");
        }
    }
}
