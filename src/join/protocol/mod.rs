//! What a join protocol fills in, so that the commands and the policy trial need not know which one it is.
//!
//! [`JoinProtocol`] needs no server. With the user's own client it reads an [`Inbox`] of requests, in which a name means
//! a [`Target`] to accept or deny, and it lists the [`Member`]s that can be revoked. The files here are what it is given.
//!
//! A protocol never prints. It adds to [`Messages`], and the command shows them.

pub mod join_review;
pub mod lister;
pub mod options;

use std::collections::BTreeSet;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ready};

use crate::client::access::Action;
use crate::client::{Client, Edit};
use crate::join::history::reading;
use crate::join::invitation::Invitation;
use crate::join::policy::{Fault, Rulebook};
use crate::join::record::cluster_record::ClusterRecord;
use crate::join::view::membership::Membership;
use crate::join::view::request::JoinRequest;
use crate::kinds::core::Secret;
use crate::kinds::protocol::Protocol;
use crate::kinds::{Key, Meta, Resource};
use crate::runtime::cache::Caches;
use crate::runtime::clock::Timestamp;
use join_review::{ReviewStatus, Trial};
use lister::{Lister, LiveRequests};
use options::{AcceptOptions, DenyOptions, Filters, JoinCommand, JoinCommandOptions, Leak, WriteOptions};

/// What a step has to tell the operator, whether or not it succeeds.
pub type Messages = Vec<String>;

/// The future of one step of a command.
pub type CommandFuture<'a, T = ()> = LocalBoxFuture<'a, anyhow::Result<T>>;

/// One thing for a command to act on. An error fails that one alone, and stops no other.
pub type Found<T> = anyhow::Result<T>;

pub trait JoinProtocol: Sync {
    fn id(&self) -> Protocol;

    /// The kind of the protocol's clusters.
    fn cluster_resource(&self) -> Resource;

    /// Lists the protocol's stored requests, in the workspace of `filters` if they name one.
    fn read_inbox<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> CommandFuture<'a, Box<dyn Inbox>>;

    /// Lists the protocol's clusters, in the workspace of `filters` if they name one.
    fn list_members<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> CommandFuture<'a, Vec<Member>>;

    /// Passes each stored request to `visit`. A protocol whose requests stay for good should keep none meanwhile.
    fn visit_requests<'a>(
        &'a self,
        lister: &'a mut Lister,
        filters: &'a Filters,
        visit: &'a mut dyn FnMut(JoinRequest),
    ) -> CommandFuture<'a> {
        async move {
            self.read_inbox(lister, filters).await?.requests().into_iter().for_each(visit);
            Ok(())
        }
        .boxed_local()
    }

    /// Passes each cluster to `visit`, with all that is known of how it joined and when it was last heard.
    fn visit_memberships<'a>(
        &self,
        lister: &'a mut Lister,
        filters: &'a Filters,
        visit: &'a mut dyn FnMut(Membership),
    ) -> CommandFuture<'a>;

    /// Changes one of the protocol's clusters.
    fn edit_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta, edit: &'a Edit) -> CommandFuture<'a>;

    /// Reads the current metadata of one of the protocol's clusters.
    fn read_cluster<'a>(&self, hub: &'a Client, cluster: &'a Key) -> CommandFuture<'a, Option<Meta>>;

    /// Deletes a revoked cluster, with whatever would wait for its agent for ever.
    fn delete_cluster<'a>(&self, hub: &'a Client, cluster: &'a Meta) -> CommandFuture<'a>;

    /// Those of `clusters` for which the hub has no work, beyond the agent, its helper and hubgate's own parcels.
    fn without_work<'a>(&self, hub: &'a Client, clusters: &'a [Member]) -> CommandFuture<'a, BTreeSet<Key>>;

    /// Waits until the agent has a credential from after `ordered`, and says what has become of the former one.
    fn await_rotation<'a>(&self, hub: &'a Client, cluster: &'a Member, ordered: Timestamp)
    -> CommandFuture<'a, String>;

    /// Adds whatever else the protocol needs to the edit that marks a cluster as revoked.
    fn complete_revocation(&self, mark: Edit) -> Edit {
        mark
    }

    /// The namespace of the protocol's invitations, unless an operator names another.
    fn invitation_namespace(&self) -> &'static str;

    /// An invitation's mistakes beyond those that it would have in any protocol.
    fn invitation_faults(&self, invitation: &Invitation) -> Vec<Fault>;

    /// The shell command that has a member join by the invitation whose Secret is `secret`.
    fn join_command(
        &self,
        invitation: &Invitation,
        secret: &Secret,
        command_options: &JoinCommandOptions,
    ) -> anyhow::Result<JoinCommand>;

    /// Deletes a leaked token, and returns the clusters that may have joined with it since. `None` if neither the token
    /// nor any trace of it exists.
    fn withdraw_token<'a>(
        &self,
        _hub: &'a Client,
        _filters: &'a Filters,
        _leak: &'a Leak,
        _options: &'a WriteOptions,
        _lines: &'a mut Messages,
    ) -> CommandFuture<'a, Option<Vec<Found<Member>>>> {
        ready(Ok(None)).boxed_local()
    }

    /// Tells the operator how a revoked cluster could come back.
    fn rejoin_instructions(&self) -> Messages;

    /// What is wrong with `trial` for this protocol, beyond fields that it does not have.
    fn trial_faults(&self, _trial: &Trial) -> Vec<Fault> {
        Vec::new()
    }

    /// Runs the protocol's decision with no hub: the cluster is as `trial` says.
    fn try_imagined(&self, trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus;
}

/// One protocol's stored requests, as they were when they were listed.
pub trait Inbox {
    fn requests(&self) -> Vec<JoinRequest>;

    /// Adds the kinds that could be listed to `live`.
    fn watch(&self, caches: &mut Caches, live: &mut LiveRequests);

    /// Whether `name`, which matches none of its requests, can mean one of its clusters all the same.
    fn presence(&self, _name: &str) -> Presence {
        Presence::Impossible
    }

    /// Groups the requests of `matches` by the cluster that they are for.
    fn targets(&self, matches: &[NameMatch]) -> Vec<Box<dyn Target>>;
}

pub enum Presence {
    Impossible,
    /// A cluster of that name may be yet to arrive.
    Possible,
    /// The hub has a cluster of that name.
    Known,
}

/// What one name on the command line matches in one inbox.
pub struct NameMatch<'a> {
    pub name: &'a str,
    /// Whether the name is a glob, so that the operator may not know what it matches.
    pub is_bulk: bool,
    /// Empty if the name counts by [`Inbox::presence`] alone.
    pub requests: Vec<&'a JoinRequest>,
}

/// A cluster that asks to join, with those of its requests that the operator means.
pub trait Target {
    fn accept<'a>(
        &'a self,
        hub: &'a Client,
        options: &'a AcceptOptions,
        messages: &'a mut Messages,
    ) -> CommandFuture<'a>;

    fn deny<'a>(&'a self, hub: &'a Client, options: &'a DenyOptions, messages: &'a mut Messages) -> CommandFuture<'a>;
}

/// A cluster on the hub, with only what `revoke` needs to know of it.
#[derive(Clone)]
pub struct Member {
    pub protocol: Protocol,
    pub metadata: Meta,
    /// The names by which an operator can mean this cluster.
    pub names: Vec<String>,
    /// The cluster's kind and names, for a sentence.
    pub title: String,
    /// Whether the hub deploys the cluster's agent itself.
    pub is_imported: bool,
}

/// Some or all of the protocols of the table, in its order.
#[derive(Clone)]
pub struct Protocols(Vec<&'static dyn JoinProtocol>);

impl Protocols {
    pub fn iter(&self) -> impl Iterator<Item = &'static dyn JoinProtocol> {
        self.0.iter().copied()
    }

    pub fn get(&self, id: Protocol) -> Option<&'static dyn JoinProtocol> {
        self.iter().find(|protocol| protocol.id() == id)
    }

    /// The clusters of all these protocols, and why some kinds could not be listed.
    pub async fn memberships(&self, hub: &Client, filters: &Filters) -> anyhow::Result<(Vec<Membership>, Vec<String>)> {
        let mut lister = Lister::new(hub);
        let clusters = self.list_memberships(&mut lister, filters).await?;
        Ok((clusters, lister.finish()?))
    }

    /// Like [`Self::memberships`], for a command that lists more before it finishes its `lister`.
    pub async fn list_memberships(&self, lister: &mut Lister, filters: &Filters) -> anyhow::Result<Vec<Membership>> {
        let mut clusters = Vec::new();
        for protocol in self.iter() {
            protocol.visit_memberships(lister, filters, &mut |cluster| clusters.push(cluster)).await?;
        }
        Ok(clusters)
    }

    /// The workspace that a tenant's command is about: that of the kubeconfig, if its user may list clusters there and
    /// no kind of cluster on the whole hub.
    pub async fn tenants_workspace(&self, hub: &Client) -> anyhow::Result<Option<String>> {
        let workspace = &hub.config().default_namespace;
        // A kubeconfig that names no namespace has this one.
        if workspace == "default" {
            return Ok(None);
        }
        let mut is_tenant = false;
        for protocol in self.iter() {
            let list_in = |namespace| Action::on_resource(protocol.cluster_resource(), "list", Key::new(namespace, ""));
            if hub.may(&list_in("")).await? {
                return Ok(None);
            }
            is_tenant |= protocol.id().has_workspaces() && hub.may(&list_in(workspace)).await?;
        }
        Ok(is_tenant.then(|| workspace.clone()))
    }

    /// The clusters of these protocols that were revoked and deleted.
    pub async fn retired(&self, lister: &mut Lister, filters: &Filters) -> anyhow::Result<Vec<Membership>> {
        let records = lister.list::<ClusterRecord>(&reading::revoked_in(filters.workspaces())).await?;
        let retired = records.objects().into_iter().flatten().filter_map(|record| reading::retired(&record));
        Ok(retired.filter(|former| self.get(former.protocol).is_some()).collect())
    }

    /// The protocols that can have a request or cluster which passes `filters`.
    pub fn passing(&self, filters: &Filters) -> Self {
        let passes = |protocol: &&dyn JoinProtocol| {
            filters.protocol.is_none_or(|wanted| wanted == protocol.id())
                && (protocol.id().has_workspaces() || (filters.workspace.is_none() && filters.token.is_none()))
        };
        self.iter().filter(passes).collect()
    }
}

impl FromIterator<&'static dyn JoinProtocol> for Protocols {
    fn from_iter<I: IntoIterator<Item = &'static dyn JoinProtocol>>(protocols: I) -> Self {
        Self(protocols.into_iter().collect())
    }
}
