//! What runs in the CLI, with the user's own client. [`FleetProtocol`] is how the commands reach it.

mod accept;
mod clusters;
pub mod doctor;
mod inbox;
mod invite;
mod renewals;
mod revoke;
pub mod uninstall;
mod unshare;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::agent::TO_REGISTER_AGAIN;
use super::settings::DEFAULT_WORKSPACE;
use super::{invitations, registration, trial};
use crate::client::{Client, Edit};
use crate::join::invitation::Invitation;
use crate::join::policy::{Fault, Rulebook};
use crate::join::protocol::join_review::{ReviewStatus, Trial};
use crate::join::protocol::lister::Lister;
use crate::join::protocol::options::{Filters, JoinCommand, JoinCommandOptions, Leak, WriteOptions};
use crate::join::protocol::{CommandFuture, Found, Inbox, JoinProtocol, Member, Messages};
use crate::join::view::membership::Membership;
use crate::join::view::request::JoinRequest;
use crate::kinds::core::Secret;
use crate::kinds::fleet::Cluster;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Head, Key, Kind, Meta, Resource};
use crate::runtime::clock::Timestamp;
use inbox::FleetInbox;

pub struct FleetProtocol;

impl JoinProtocol for FleetProtocol {
    fn id(&self) -> Protocol {
        Protocol::Fleet
    }

    fn cluster_resource(&self) -> Resource {
        Cluster::RESOURCE
    }

    fn read_inbox<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> CommandFuture<'a, Box<dyn Inbox>> {
        FleetInbox::read(lister, filters).boxed_local()
    }

    fn list_members<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> CommandFuture<'a, Vec<Member>> {
        revoke::list(lister, filters).boxed_local()
    }

    fn visit_requests<'a>(
        &'a self,
        lister: &'a mut Lister,
        filters: &'a Filters,
        visit: &'a mut dyn FnMut(JoinRequest),
    ) -> CommandFuture<'a> {
        async move {
            lister.visit(&filters.workspaces(), |stored| visit(registration::view(stored))).await?;
            Ok(())
        }
        .boxed_local()
    }

    fn visit_memberships<'a>(
        &self,
        lister: &'a mut Lister,
        filters: &'a Filters,
        visit: &'a mut dyn FnMut(Membership),
    ) -> CommandFuture<'a> {
        clusters::visit_each(lister, filters, visit).boxed_local()
    }

    fn edit_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta, edit: &'a Edit) -> CommandFuture<'a> {
        let cluster = Cluster { metadata: cluster.clone(), ..Default::default() };
        async move { Ok(hub.edit(&cluster, edit).await.map(drop)?) }.boxed_local()
    }

    fn read_cluster<'a>(&self, hub: &'a Client, cluster: &'a Key) -> CommandFuture<'a, Option<Meta>> {
        async { Ok(hub.get::<Head<Cluster>>(cluster).await?.map(|stored| stored.metadata)) }.boxed_local()
    }

    fn delete_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta) -> CommandFuture<'a> {
        let cluster = Cluster { metadata: cluster.clone(), ..Default::default() };
        async move { Ok(hub.delete(&cluster).await?) }.boxed_local()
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

    fn invitation_namespace(&self) -> &'static str {
        DEFAULT_WORKSPACE
    }

    fn invitation_faults(&self, invitation: &Invitation) -> Vec<Fault> {
        invitations::faults(invitation)
    }

    fn join_command(
        &self,
        _: &Invitation,
        secret: &Secret,
        command_options: &JoinCommandOptions,
    ) -> anyhow::Result<JoinCommand> {
        invite::command(secret, command_options)
    }

    fn withdraw_token<'a>(
        &self,
        hub: &'a Client,
        filters: &'a Filters,
        leak: &'a Leak,
        options: &'a WriteOptions,
        messages: &'a mut Messages,
    ) -> CommandFuture<'a, Option<Vec<Found<Member>>>> {
        revoke::withdraw_token(hub, filters, leak, options, messages).boxed_local()
    }

    fn rejoin_instructions(&self) -> Messages {
        vec![
            format!("A revoked Fleet agent does not ask again by itself: {TO_REGISTER_AGAIN}."),
            "Then `hubgate accept NAME --force` admits it.".into(),
        ]
    }

    fn trial_faults(&self, trial: &Trial) -> Vec<Fault> {
        trial::faults(trial)
    }

    fn try_imagined(&self, trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
        trial::imagined(trial, rulebook, now)
    }
}
