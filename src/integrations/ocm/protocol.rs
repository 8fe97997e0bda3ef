//! OCM as a join protocol: what the commands, the API and the policy trial ask of it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::invitations;
use super::state::Ocm;
use super::view;
use crate::client::{Client, Edit};
use crate::integrations::ocm::commands::inbox::{OcmInbox, requests_in};
use crate::integrations::ocm::commands::{clusteradm, members, memberships};
use crate::integrations::ocm::view::trial;
use crate::join::invitation::Invitation;
use crate::join::lister::Lister;
use crate::join::membership::Membership;
use crate::join::options::{Directions, Filters, JoinCommand};
use crate::join::policy::{Fault, Rulebook};
use crate::join::protocol::{Inbox, JoinProtocol, Lines, Member, RunningProtocol, Step};
use crate::join::request::JoinRequest;
use crate::join::review::{ReviewStatus, Trial};
use crate::kinds::core::Secret;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Kind, Meta};
use crate::names::NAMESPACE;
use crate::runtime::clock::Timestamp;
use crate::runtime::page::Page;

pub struct OcmProtocol;

impl JoinProtocol for OcmProtocol {
    fn id(&self) -> Protocol {
        Protocol::Ocm
    }

    fn has_keys(&self) -> bool {
        true
    }

    fn read_inbox<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> Step<'a, Box<dyn Inbox>> {
        OcmInbox::read(lister, filters).boxed_local()
    }

    fn list_members<'a>(&self, lister: &'a mut Lister, _filters: &'a Filters) -> Step<'a, Vec<Arc<dyn Member>>> {
        members::list(lister).boxed_local()
    }

    fn list_memberships<'a>(&self, lister: &'a mut Lister, _filters: &'a Filters) -> Step<'a, Vec<Membership>> {
        memberships::list(lister).boxed_local()
    }

    fn edit_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta, edit: &'a Edit) -> Step<'a> {
        let cluster = ManagedCluster { metadata: cluster.clone(), ..Default::default() };
        async move { Ok(hub.edit(&cluster, edit).await.map(drop)?) }.boxed_local()
    }

    /// Whoever can read Secrets there can use an invitation, and only administrators can in this one.
    fn invitation_namespace(&self) -> &'static str {
        NAMESPACE
    }

    fn invitation_faults(&self, invitation: &Invitation) -> Vec<Fault> {
        invitations::faults(invitation)
    }

    fn join_command(
        &self,
        invitation: &Invitation,
        secret: &Secret,
        directions: &Directions,
    ) -> anyhow::Result<JoinCommand> {
        clusteradm::command(invitation.name(), secret, directions)
    }

    fn way_back(&self) -> Lines {
        vec![
            "A revoked OCM certificate gets no rights again. A new member, or this one with a new Klusterlet, can ask for the name."
                .into(),
            "Then `hubgate accept NAME --force` admits it.".into(),
        ]
    }

    fn try_imagined(&self, trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
        trial::imagined(trial, rulebook, now)
    }
}

impl RunningProtocol for Ocm {
    fn id(&self) -> Protocol {
        Protocol::Ocm
    }

    fn list_requests(&self, page: &mut Page<JoinRequest>) {
        for csr in self.csrs.snapshot().iter() {
            page.offer(&JoinRequest::name_for(view::CSR_PREFIX, &csr.metadata), || view::of_csr(csr));
        }
        for cluster in self.clusters.snapshot().iter() {
            page.offer(&JoinRequest::name_for(view::AWS_PREFIX, &cluster.metadata), || view::of_aws_cluster(cluster));
        }
    }

    fn waiting_requests(&self) -> Vec<JoinRequest> {
        let mut csrs = self.csrs.all();
        csrs.retain(|csr| csr.is_pending());
        requests_in(&csrs, &self.clusters.all())
    }

    fn try_on_hub<'a>(
        &'a self,
        trial: &'a Trial,
        rulebook: &'a Rulebook,
        now: Timestamp,
    ) -> BoxFuture<'a, anyhow::Result<ReviewStatus>> {
        trial::on_hub(self, trial, rulebook, now).boxed()
    }
}
