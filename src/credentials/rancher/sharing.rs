//! Finds the exports that share a Rancher user on one cluster. A token has every role of its user there, so only the
//! first of them may have any.

use std::collections::BTreeMap;

use super::bindings::{Binding, Subject};
use super::wire::Listed;
use crate::names::{KEY_PREFIX, NAME};

/// An export that had the user first.
#[derive(Debug, PartialEq)]
pub struct Rival {
    /// The rival's mark, as it stands on its tokens and its binding.
    pub mark: String,
    /// Whether it has bound another role than ours, so that each one's tokens have the other's rights already.
    pub has_another_role: bool,
    /// The binding that has our own mark.
    pub our_binding: Option<String>,
}

/// `bindings` and `tokens` are those of the user.
pub fn first_rival(subject: &Subject, role: &str, bindings: &[Binding], tokens: &[Listed]) -> Option<Rival> {
    let is_mark = |text: &str| text.strip_prefix(NAME).is_some_and(|rest| rest.starts_with(' '));
    // An export that found its role bound by someone else has tokens and no binding.
    let mut exports = BTreeMap::<&str, Option<&Binding>>::new();
    for token in tokens.iter().filter(|token| token.is_alive() && is_mark(&token.description)) {
        if token.user == subject.user && token.cluster == subject.cluster {
            exports.insert(&token.description, None);
        }
    }
    for binding in bindings {
        for (_, mark) in binding.annotations.iter().filter(|(key, mark)| key.starts_with(KEY_PREFIX) && is_mark(mark)) {
            exports.insert(mark, Some(binding));
        }
    }
    // Both sides must come to the same order.
    let age = |binding: Option<&Binding>| (binding.is_none(), binding.map(|binding| binding.created.clone()));
    let (&mark, &binding) = exports.iter().min_by_key(|&(&mark, &binding)| (age(binding), mark))?;
    (mark != subject.mark).then(|| Rival {
        mark: mark.into(),
        has_another_role: binding.is_some_and(|binding| binding.role_template_id != role),
        our_binding: exports.get(subject.mark.as_str()).copied().flatten().map(|ours| ours.id.clone()),
    })
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    const OURS: &str = "hubgate Argo CD 1";
    const OTHERS: &str = "hubgate SecretExport 2";

    #[test]
    fn the_export_that_had_the_user_first_keeps_it() {
        let subject =
            Subject { user: "robot".into(), cluster: "c-1".into(), mark_key: String::new(), mark: OURS.into() };
        let bound = |mark: &str, role: &str, day: u8| {
            let annotations = json!({ "hubgate.dev/consumer": mark });
            let created = format!("2026-01-0{day}T00:00:00Z");
            Binding::deserialize(
                json!({ "id": role, "roleTemplateId": role, "created": created, "annotations": annotations }),
            )
            .unwrap()
        };
        let token = |description: &str, user: &str, cluster: &str, expired: bool| {
            let token = json!({ "id": "t", "description": description, "userId": user, "clusterId": cluster, "expired": expired });
            Listed::deserialize(token).unwrap()
        };
        let rival = |has_another_role, ours: Option<&str>| {
            Some(Rival { mark: OTHERS.into(), has_another_role, our_binding: ours.map(Into::into) })
        };
        for (case, bindings, tokens, expected) in [
            ("nobody", vec![], vec![], None),
            (
                "an operator's binding and token",
                vec![bound("", "owner", 1)],
                vec![token("ci", "robot", "c-1", false)],
                None,
            ),
            ("we alone", vec![bound(OURS, "view", 1)], vec![token(OURS, "robot", "c-1", false)], None),
            ("another's binding", vec![bound(OTHERS, "owner", 1)], vec![], rival(true, None)),
            ("of our role", vec![bound(OTHERS, "view", 1)], vec![], rival(false, None)),
            ("another's token", vec![], vec![token(OTHERS, "robot", "c-1", false)], rival(false, None)),
            ("that has expired", vec![], vec![token(OTHERS, "robot", "c-1", true)], None),
            ("for another cluster", vec![], vec![token(OTHERS, "robot", "c-2", false)], None),
            ("of another user", vec![], vec![token(OTHERS, "other", "c-1", false)], None),
            ("ours is older", vec![bound(OTHERS, "owner", 2), bound(OURS, "view", 1)], vec![], None),
            (
                "ours is newer",
                vec![bound(OTHERS, "owner", 1), bound(OURS, "view", 2)],
                vec![],
                rival(true, Some("view")),
            ),
        ] {
            assert_eq!(first_rival(&subject, "view", &bindings, &tokens), expected, "{case}");
        }
    }
}
