//! The indexes of Fleet's caches.

use crate::integrations::fleet::objects::shard::Shard;
use crate::integrations::fleet::{names, registration};
use crate::kinds::Kind;
use crate::kinds::fleet::{Cluster, Registration, Token};
use crate::runtime::cache::Index;

/// The value under which the objects of one workspace are indexed.
pub fn within(workspace: &str, value: &str) -> String {
    format!("{workspace}/{value}")
}

pub const CLUSTER_BY_CLIENT_ID: Index<Cluster> =
    Index { name: "clientID", value: |cluster| Some(within(&cluster.metadata.namespace, &cluster.spec.client_id)) };
pub const TOKEN_BY_ACCOUNT: Index<Token> =
    Index { name: "account", value: |token| Some(within(&token.metadata.namespace, &names::account(&token.metadata))) };
pub const BY_CLIENT_ID: Index<Registration> = Index { name: "clientID", value: |request| Some(identity_of(request)) };
pub const BY_CREDENTIAL: Index<Registration> =
    Index { name: "credential", value: |request| Some(names::credential(&request.spec)) };
pub const IN_USE_BY_CLUSTER: Index<Registration> = Index {
    name: "cluster",
    value: |request| {
        if !registration::is_in_use(request) {
            return None;
        }
        Some(within(&request.metadata.namespace, &registration::cluster_of(request)))
    },
};
pub const IN_USE_BY_SHARD: Index<Registration> = Index {
    name: "shard",
    value: |request| registration::has_a_live_grant_of_ours(request).then(|| Shard::of(&request.key()).name()),
};
pub const BY_NAME: Index<Registration> = Index { name: "name", value: |request| Some(request.name().into()) };
pub const HELD_BY_CALLER: Index<Registration> = Index {
    name: "held",
    value: |request| Some(within(&request.metadata.namespace, &registration::held_caller(request)?)),
};
/// Indexes every registration that is not granted yet, all under the empty string.
pub const UNGRANTED: Index<Registration> =
    Index { name: "ungranted", value: |request| (!request.status.granted).then(String::new) };

/// A cluster's identity, its workspace and clientID, as the two indexes by clientID have it.
pub fn identity_of(request: &Registration) -> String {
    within(&request.metadata.namespace, &request.spec.client_id)
}
