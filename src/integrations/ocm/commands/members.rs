//! `revoke` for a ManagedCluster: marks it, and switches it off.

use std::sync::Arc;

use futures::FutureExt;

use crate::client::{Client, Edit, Scope};
use crate::integrations::ocm::grant::edits::accepting;
use crate::join::lister::Lister;
use crate::join::protocol::{Member, Step};
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Kind, Meta};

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

    fn title(&self) -> String {
        format!("ManagedCluster {}", self.name())
    }

    fn mark<'a>(&'a self, hub: &'a Client, edit: Edit) -> Step<'a> {
        async move { Ok(hub.edit(self, &edit.spec(&accepting(false))).await.map(drop)?) }.boxed_local()
    }

    fn read_again<'a>(&'a self, hub: &'a Client) -> Step<'a, Option<Meta>> {
        async { Ok(hub.get::<Head<Self>>(&self.key()).await?.map(|stored| stored.metadata)) }.boxed_local()
    }
}

pub async fn list(lister: &mut Lister) -> anyhow::Result<Vec<Arc<dyn Member>>> {
    let clusters = lister.list::<ManagedCluster>(&Scope::all()).await?.objects().unwrap_or_default();
    Ok(clusters.into_iter().map(|cluster| cluster as Arc<dyn Member>).collect())
}
