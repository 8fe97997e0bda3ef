//! OCM as a join protocol: what the commands and the policy trial ask of it.

use std::collections::BTreeSet;

use futures::FutureExt;

use super::commands::inbox::OcmInbox;
use super::commands::{clusteradm, members, renewals, retire};
use super::grant::edits::accepting;
use super::invitations;
use super::view::trial;
use crate::client::{Client, Edit};
use crate::join::invitation::Invitation;
use crate::join::policy::{Fault, Rulebook};
use crate::join::protocol::join_review::{ReviewStatus, Trial};
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::{Filters, JoinCommand, JoinCommandOptions};
use crate::join::protocol::{CommandFuture, Inbox, JoinProtocol, Member, Messages};
use crate::join::view::membership::Membership;
use crate::kinds::core::Secret;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Key, Kind, Meta, Resource};
use crate::names::NAMESPACE;
use crate::runtime::clock::Timestamp;

pub struct OcmProtocol;

impl JoinProtocol for OcmProtocol {
    fn id(&self) -> Protocol {
        Protocol::Ocm
    }

    fn cluster_resource(&self) -> Resource {
        ManagedCluster::RESOURCE
    }

    fn read_inbox<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> CommandFuture<'a, Box<dyn Inbox>> {
        OcmInbox::read(lister, filters).boxed_local()
    }

    fn list_members<'a>(&self, lister: &'a mut Lister, _filters: &'a Filters) -> CommandFuture<'a, Vec<Member>> {
        members::list(lister).boxed_local()
    }

    fn visit_memberships<'a>(
        &self,
        lister: &'a mut Lister,
        _filters: &'a Filters,
        visit: &'a mut dyn FnMut(Membership),
    ) -> CommandFuture<'a> {
        members::visit_memberships(lister, visit).boxed_local()
    }

    fn edit_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta, edit: &'a Edit) -> CommandFuture<'a> {
        let cluster = ManagedCluster { metadata: cluster.clone(), ..Default::default() };
        async move { Ok(hub.edit(&cluster, edit).await.map(drop)?) }.boxed_local()
    }

    fn read_cluster<'a>(&self, hub: &'a Client, cluster: &'a Key) -> CommandFuture<'a, Option<Meta>> {
        async { Ok(hub.get::<Head<ManagedCluster>>(cluster).await?.map(|stored| stored.metadata)) }.boxed_local()
    }

    fn delete_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta) -> CommandFuture<'a> {
        retire::delete(hub, cluster).boxed_local()
    }

    fn without_work<'a>(&self, hub: &'a Client, clusters: &'a [Member]) -> CommandFuture<'a, BTreeSet<Key>> {
        renewals::without_work(hub, clusters).boxed_local()
    }

    fn await_rotation<'a>(
        &self,
        hub: &'a Client,
        cluster: &'a Member,
        ordered: Timestamp,
    ) -> CommandFuture<'a, String> {
        renewals::await_rotation(hub, cluster, ordered).boxed_local()
    }

    /// Switches the cluster off as well.
    fn complete_revocation(&self, mark: Edit) -> Edit {
        mark.spec(&accepting(false))
    }

    /// Invitations lie in hubgate's own namespace. Whoever can read their Secrets can use them, and there only
    /// administrators can.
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
        command_options: &JoinCommandOptions,
    ) -> anyhow::Result<JoinCommand> {
        clusteradm::command(invitation.name(), secret, command_options)
    }

    fn rejoin_instructions(&self) -> Messages {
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
