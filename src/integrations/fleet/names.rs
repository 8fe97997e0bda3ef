//! The names that Fleet derives, which stock agents and controllers derive too. Lengths count bytes.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use regex::Regex;

use crate::hash::sha256;
use crate::kinds::fleet::RegistrationSpec;
use crate::kinds::fleet_names::key_hash;
pub use crate::kinds::fleet_names::{HASHED_BYTES, cluster_namespace, safe};
use crate::kinds::{Key, Meta, Resource};

pub const IMPORT_TOKEN_PREFIX: &str = "import-token-";

pub fn credential(spec: &RegistrationSpec) -> String {
    format!("c-{}", &sha256([spec.client_id.as_str(), &spec.client_random.0].concat().as_bytes())[..61])
}

/// Masks the names of credentials in `text`. Beside Fleet 0.13 to 0.15, any token can read a credential whose name it
/// knows.
pub fn hide_credentials(text: &str) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("c-[0-9a-f]{61}").expect("a valid pattern"));
    NAME.replace_all(text, "c-<hidden>").into()
}

/// The name of a Cluster that a registration creates.
pub fn cluster(client_id: &str) -> String {
    format!("cluster-{}", key_hash(client_id))
}

pub fn credential_namespace(system_namespace: &str) -> String {
    if system_namespace.contains("-system") {
        system_namespace.replace("-system", "-clusters-system")
    } else {
        format!("{system_namespace}-clusters-system")
    }
}

/// The ServiceAccount of a registration or of a token.
pub fn account(owner: &Meta) -> String {
    safe(&[&owner.name, &owner.uid])
}

/// The name of the token that [`account`] was made for, or what is left of it where that was shortened.
pub fn token_of_account(account: &str) -> &str {
    const UID_PARTS: [usize; 5] = [12, 4, 4, 4, 8];
    let mut parts = account.rsplitn(UID_PARTS.len() + 1, '-');
    let ends_with_uid = UID_PARTS.iter().all(|&length| parts.next().is_some_and(|part| part.len() == length));
    match parts.next() {
        Some(token) if ends_with_uid => token,
        _ => account,
    }
}

pub fn import_token(cluster: &str) -> String {
    safe(&[&format!("{IMPORT_TOKEN_PREFIX}{cluster}")])
}

pub fn content_binding(registration: &str) -> String {
    safe(&[registration, "content"])
}

/// The Role and binding that let a token read a credential, after a registration or an import token's account.
pub fn reader_role(after: &str) -> String {
    safe(&[after, "creds"])
}

pub fn token_role(account: &str) -> String {
    safe(&[account, "role"])
}

pub fn token_binding(account: &str) -> String {
    safe(&[account, "to", "role"])
}

pub fn owner_gvk(owner: Resource) -> String {
    format!("{}, Kind={}", owner.api_version, owner.kind)
}

/// The label value by which Fleet finds all that it made for `owner`.
pub fn object_set_hash(set: &str, kind: Resource, owner: &Key) -> String {
    let content = [set, &owner_gvk(kind), &owner.name, &owner.namespace].concat();
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, content.as_bytes()))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::kinds::Kind;
    use crate::kinds::fleet::{ClientRandom, Registration};

    fn credential_of(client_id: &str, client_random: &str) -> String {
        let client_random = ClientRandom(client_random.into());
        credential(&RegistrationSpec { client_id: client_id.into(), client_random, ..Default::default() })
    }

    /// The expected hashes come from `sha256sum` and `sha1sum`.
    #[test]
    fn names_follow_fleets_rules() {
        assert_eq!(cluster("abc"), "cluster-ba7816bf8f01");
        assert_eq!(credential_of("a", "bc"), "c-ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f2001");
        assert_eq!(cluster_namespace("shops", "till"), "cluster-shops-till-42e21ef46434");
        assert_eq!(safe(&[&"x".repeat(70)]), format!("{}-c71bd", "x".repeat(57)));
        assert_eq!(safe(&[&"x".repeat(56), &"y".repeat(9)]), format!("{}-32b235", "x".repeat(56)));
        assert_eq!(credential_namespace("fleet"), "fleet-clusters-system");
        let hash = object_set_hash("cluster-registration", Registration::RESOURCE, &Key::new("shops", "request-1"));
        assert_eq!(hash, "0d999aad5fd9e2765b44e16ce1909ca5d55e1a94");
    }

    #[test]
    #[ignore = "needs HUBGATE_TEST_VECTORS"]
    fn names_agree_with_fleets_own_output() {
        let vectors: Value = crate::join::test_vector("fleet-names.json");
        let check = |group: &str, field: &str, derive: &dyn Fn(&Value) -> String| {
            let cases = vectors[group].as_array().filter(|cases| !cases.is_empty()).expect(group);
            for case in cases {
                assert_eq!(derive(case), case[field], "{group}: {case}");
            }
        };
        fn text(value: &Value) -> &str {
            value.as_str().unwrap()
        }
        let account_of =
            |case: &Value| account(&Meta { uid: text(&case["uid"]).into(), ..Meta::named("", text(&case["name"])) });
        check("safeConcatName", "out", &|case| {
            safe(&case["parts"].as_array().unwrap().iter().map(text).collect::<Vec<_>>())
        });
        check("keyHash", "out", &|case| key_hash(text(&case["in"])));
        check("credentialSecretName", "out", &|case| {
            credential_of(text(&case["clientID"]), text(&case["clientRandom"]))
        });
        check("clusterName", "out", &|case| cluster(text(&case["clientID"])));
        check("clusterNamespace", "out", &|case| cluster_namespace(text(&case["namespace"]), text(&case["cluster"])));
        check("systemRegistrationNamespace", "out", &|case| credential_namespace(text(&case["in"])));
        check("importTokenName", "out", &|case| import_token(text(&case["cluster"])));
        check("registrationObjects", "contentBinding", &|case| content_binding(text(&case["name"])));
        check("registrationObjects", "credsRole", &|case| reader_role(text(&case["name"])));
        check("tokenObjects", "credsRole", &|case| reader_role(&account_of(case)));
        check("tokenObjects", "role", &|case| token_role(&account_of(case)));
        check("tokenObjects", "roleBinding", &|case| token_binding(&account_of(case)));
        for group in ["registrationObjects", "tokenObjects"] {
            check(group, "serviceAccount", &account_of);
            check(group, "tokenSecret", &|case| {
                let account = crate::kinds::core::ServiceAccount { metadata: Meta::named("", &account_of(case)) };
                crate::kinds::core::Secret::token_of(&account).metadata.name
            });
        }
    }
}
