//! The binding that gives a Rancher user a role in one cluster.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::session::Session;
use crate::deliver::argocd::failures::Incomplete;
use crate::kinds::nullable;

const BINDINGS: &str = "/v3/clusterroletemplatebindings";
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

/// Returns the binding if it is ours: made now, or the `former` one. A former one for another role is removed.
pub async fn ensure(
    session: &Session,
    user: &str,
    cluster: &str,
    role: &str,
    former: Option<&str>,
) -> anyhow::Result<Option<String>> {
    let ours = match list(session, user, cluster).await?.into_iter().find(|binding| binding.role_template_id == role) {
        Some(found) => Some(found.id).filter(|id| Some(id.as_str()) == former),
        None => {
            let reply = session
                .call(
                    Method::POST,
                    BINDINGS,
                    Some(json!({ "userId": user, "clusterId": cluster, "roleTemplateId": role })),
                )
                .await?;
            if reply.status == StatusCode::CONFLICT {
                None
            } else {
                let created = reply.json::<Binding>().with_context(|| format!("cannot bind role template {role}"));
                Some(created.context(Incomplete::Role)?.id)
            }
        }
    };
    remove(session, former.filter(|&former| Some(former) != ours.as_deref())).await?;
    Ok(ours)
}

pub async fn remove(session: &Session, binding: Option<&str>) -> anyhow::Result<()> {
    let is_id = |id: &&str| id.split(':').all(crate::kinds::syntax::is_dns_subdomain);
    let Some(id) = binding.filter(is_id) else { return Ok(()) };
    session.delete(&format!("{BINDINGS}/{id}")).await
}
