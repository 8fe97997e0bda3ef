//! Which bindings an account on a member should have, given those that it has. All pure.
//!
//! A binding's role cannot change. So the binding of a new role gets another name, and the old one goes after it.

use crate::hash::fingerprint;
use crate::kinds::Key;
use crate::kinds::rbac::{self, Subject};

/// A binding of a ClusterRole. One with no namespace is a ClusterRoleBinding.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub key: Key,
    pub role: String,
    pub subjects: Vec<Subject>,
}

/// The namespaces of the bindings, where the empty one stands for the whole cluster.
pub fn scopes(namespaces: &[String]) -> Vec<&str> {
    if namespaces.is_empty() { vec![""] } else { namespaces.iter().map(String::as_str).collect() }
}

/// The binding that an account should have in `scope`. It is among `stored` if nothing needs writing.
pub fn wanted(account: &Key, role: &str, scope: &str, stored: &[Binding]) -> Binding {
    let here = || stored.iter().filter(|binding| binding.key.namespace == scope);
    let name = match here().find(|binding| binding.role == role) {
        Some(binding) => binding.key.name.clone(),
        None if here().all(|binding| binding.key.name != account.name) => account.name.clone(),
        None => format!("{}-{:.8}", account.name, fingerprint(role)),
    };
    Binding { key: Key::new(scope, &name), role: role.into(), subjects: vec![rbac::account(account)] }
}

/// The stored bindings to remove. `right` are the wanted ones that exist. A scope with none of those keeps its former
/// binding, if it is still among `scopes`.
pub fn obsolete<'a>(stored: &'a [Binding], scopes: &[&str], right: &[Binding]) -> Vec<&'a Binding> {
    let is_obsolete = |binding: &&Binding| match right.iter().find(|right| right.key.namespace == binding.key.namespace)
    {
        Some(right) => right.key != binding.key,
        None => !scopes.contains(&binding.key.namespace.as_str()),
    };
    stored.iter().filter(is_obsolete).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_role_is_bound_under_another_name_before_the_old_one_goes() {
        let account = Key::new("kube-system", "a");
        let mut stored = Vec::new();
        for (role, is_plain) in [("view", true), ("view", true), ("edit", false), ("edit", false), ("admin", true)] {
            let new = wanted(&account, role, "", &stored);
            assert_eq!(new.key.name == "a", is_plain, "{role}");
            let is_change = !stored.is_empty() && !stored.contains(&new);
            assert!(!is_change || stored.iter().all(|old| old.key != new.key), "{role} would overwrite");
            assert_eq!(obsolete(&stored, &[""], std::slice::from_ref(&new)).len(), usize::from(is_change), "{role}");
            stored = vec![new];
        }
    }

    #[test]
    fn without_a_successor_a_binding_stays_only_where_it_is_still_allowed() {
        let stored = ["", "kept", "dropped"].map(|scope| wanted(&Key::new("kube-system", "a"), "view", scope, &[]));
        let gone: Vec<_> = obsolete(&stored, &["kept"], &[]).iter().map(|binding| &binding.key.namespace).collect();
        assert_eq!(gone, ["", "dropped"]);
    }
}
