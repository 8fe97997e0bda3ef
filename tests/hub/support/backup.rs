//! A backup as any tool that copies objects makes it.

use super::*;

/// The lists in which a Fleet grant has objects.
pub const GRANTED: [&str; 4] = [
    "/api/v1/serviceaccounts",
    "/apis/rbac.authorization.k8s.io/v1/roles",
    "/apis/rbac.authorization.k8s.io/v1/rolebindings",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
];

/// Objects as a backup holds them, without owners, each with the path to create it at.
pub fn backup(admin: &Client, lists: &[&str], is_wanted: impl Fn(&Value) -> bool) -> Vec<(String, Value)> {
    let of_list = |list: &&str| {
        let (api, resource) = list.rsplit_once('/').unwrap();
        let placed = |object: Value| {
            let namespace =
                object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/")).unwrap_or_default();
            (
                format!("{api}/{namespace}{resource}"),
                with(exported(object), json!({ "metadata": { "ownerReferences": null } })),
            )
        };
        admin.list(list).into_iter().filter(&is_wanted).map(placed).collect::<Vec<_>>()
    };
    lists.iter().flat_map(of_list).collect()
}
