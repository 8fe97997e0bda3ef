//! Rows as Kubernetes objects and lists, with their `apiVersion` and `kind`.

use serde::Serialize;

use super::names::API_VERSION;
use super::rows::Row;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item<'a, R> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    row: &'a R,
}

impl<'a, R: Row> Item<'a, R> {
    pub fn of(row: &'a R) -> Self {
        Self { api_version: API_VERSION, kind: R::KIND, row }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<'a, R> {
    api_version: &'static str,
    kind: String,
    metadata: kube::core::ListMeta,
    items: Vec<Item<'a, R>>,
}

impl<'a, R: Row> List<'a, R> {
    pub fn of(rows: &'a [R], metadata: kube::core::ListMeta) -> Self {
        Self {
            api_version: API_VERSION,
            kind: format!("{}List", R::KIND),
            metadata,
            items: rows.iter().map(Item::of).collect(),
        }
    }
}
