//! `revoke` for a ManagedCluster: marks it, and switches it off.

use std::sync::Arc;

use anyhow::Context;
use futures::FutureExt;

use super::edits::accepting;
use crate::client::{Client, Scope};
use crate::join::lister::Lister;
use crate::join::options::RevokeOptions;
use crate::join::protocol::{Lines, Member, Step};
use crate::join::revocation;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Kind, Meta};

impl Member for ManagedCluster {
    fn protocol(&self) -> Protocol {
        Protocol::Ocm
    }

    fn metadata(&self) -> &Meta {
        &self.metadata
    }

    fn is_called(&self, name: &str) -> bool {
        self.name() == name
    }

    fn revoke<'a>(&'a self, hub: &'a Client, options: &'a RevokeOptions, lines: &'a mut Lines) -> Step<'a> {
        revoke(hub, self, options, lines).boxed_local()
    }
}

pub(super) async fn list(lister: &mut Lister) -> anyhow::Result<Vec<Arc<dyn Member>>> {
    let clusters = lister.list::<ManagedCluster>(&Scope::all()).await?.objects().unwrap_or_default();
    Ok(clusters.into_iter().map(|cluster| cluster as Arc<dyn Member>).collect())
}

async fn revoke(
    hub: &Client,
    cluster: &ManagedCluster,
    options: &RevokeOptions,
    lines: &mut Lines,
) -> anyhow::Result<()> {
    let name = cluster.name();
    let edit = revocation::mark(&cluster.metadata, &options.write).spec(&accepting(false));
    hub.edit(cluster, &edit).await.with_context(|| format!("ManagedCluster {name}"))?;
    lines.push(options.write.done(format!("revoked ManagedCluster {name}")));
    lines.push(
        "  Any certificate that it has stays valid, so keep the ManagedCluster: that is what keeps the name from being used again."
            .into(),
    );
    Ok(())
}
