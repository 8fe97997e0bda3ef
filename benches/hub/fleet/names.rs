//! Derives the names of a grant as hubgate does, so that one real grant can stand for many.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::Value;

use super::{credential_name, sha256};
use crate::api::text;

pub fn cluster(client_id: &str) -> String {
    format!("cluster-{}", &sha256(client_id)[..12])
}

pub fn namespace(workspace: &str, cluster: &str) -> String {
    format!("cluster-{workspace}-{cluster}-{}", &sha256(&format!("{workspace}::{cluster}"))[..12])
}

/// The names that differ from one grant to the next.
pub struct Names {
    pub namespace: String,
    pub cluster: String,
    pub registration: String,
    pub uid: String,
    pub client_id: String,
    pub credential: String,
    pub hash: String,
    /// The ClusterRoleBinding that it shares with others.
    pub shard: String,
}

impl Names {
    pub fn of(registration: &Value) -> anyhow::Result<Self> {
        let (meta, client_id) = (&registration["metadata"], text(&registration["spec"]["clientID"])?);
        let (workspace, name) = (text(&meta["namespace"])?, text(&meta["name"])?);
        let cluster = cluster(client_id);
        let set = format!("cluster-registrationfleet.cattle.io/v1alpha1, Kind=ClusterRegistration{name}{workspace}");
        Ok(Self {
            namespace: namespace(workspace, &cluster),
            shard: format!(
                "hubgate-fleet-content-{:02x}",
                digest(&SHA256, format!("{workspace}/{name}").as_bytes()).as_ref()[0] % 128
            ),
            cluster,
            registration: name.into(),
            uid: text(&meta["uid"])?.into(),
            client_id: client_id.into(),
            credential: credential_name(client_id),
            hash: hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, set.as_bytes())),
        })
    }

    /// The Role that its credential shares with others of the token whose account is `reader`.
    pub fn reader_role(&self, reader: &str) -> anyhow::Result<String> {
        let number = u8::from_str_radix(&self.credential[2..4], 16)? % 64;
        Ok(format!("hubgate-credentials-{}-{number:02x}", &sha256(reader)[..32]))
    }

    /// `text`, which is of this grant, as it is for the `other`.
    pub fn renamed(&self, text: &str, other: &Self) -> String {
        self.all().into_iter().zip(other.all()).fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    }

    /// The namespace comes first, as it contains the Cluster's name.
    fn all(&self) -> [&str; 8] {
        [
            &self.namespace,
            &self.cluster,
            &self.registration,
            &self.uid,
            &self.client_id,
            &self.credential,
            &self.hash,
            &self.shard,
        ]
        .map(String::as_str)
    }
}
