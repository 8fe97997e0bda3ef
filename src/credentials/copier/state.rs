//! What the passes of one copier share: its queue, its connections to members, and the content of the sources.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connection::{Connection, Watching};
use super::contents::Contents;
use super::job::Job;
use crate::client::{self, Excess};
use crate::credentials::Context;
use crate::credentials::error::Result;
use crate::credentials::member::{self, Member};
use crate::kinds::Kind;
use crate::runtime::queue::{Concurrency, Pass, Queue};

/// How often a cluster's job asks whether it still answers.
pub const PROBE_EVERY: Duration = Duration::from_secs(10);
/// How long a member that was cut off is left alone.
const CUT_OFF_FOR: Duration = Duration::from_secs(20);
/// Each cluster is a lane, so one that hangs uses up only its own share of the concurrent passes.
const CONCURRENCY: Concurrency = Concurrency { total: 192, per_lane: 64 };
/// How many passes may wait for a silent member beyond [`CONCURRENCY`].
const ROOM_FOR_STALLED: usize = 3904;

pub struct Copier {
    pub queue: Arc<Queue<Job>>,
    pub contents: Contents,
    context: Context,
    /// The open connections, by cluster. Only the leader has any.
    connections: Mutex<HashMap<String, Arc<Connection>>>,
    /// By cluster, when it was cut off and for what.
    cut_off: Mutex<HashMap<String, (Instant, Excess)>>,
}

/// Lets go of the members and of the sources' data when leadership ends.
struct ClearOnDrop<'a>(&'a Copier);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.connections.lock().clear();
        self.0.contents.clear();
    }
}

impl Copier {
    pub fn new(name: &'static str, context: &Context) -> Self {
        Self {
            queue: Queue::new(name).with_room_for_stalled(ROOM_FOR_STALLED).into(),
            contents: Contents::default(),
            context: context.clone(),
            connections: Mutex::default(),
            cut_off: Mutex::default(),
        }
    }

    /// Runs until leadership ends and the future is dropped.
    pub async fn run<F: Future<Output = Pass>>(&self, pass: impl Fn(Job) -> F) {
        let _clear = ClearOnDrop(self);
        self.queue.run(CONCURRENCY, pass).await;
    }

    /// The cluster's connection, or `None` while it is down. All of its namespaces are looked at when it is back.
    pub fn connection(&self, cluster: &str) -> Option<Arc<Connection>> {
        self.connections.lock().get(cluster).filter(|connection| connection.is_up()).cloned()
    }

    /// Probes the cluster's connection, or opens one. No `member` stands for the hub itself.
    pub async fn connect(&self, cluster: &str, member: Option<Member>, watching: Watching) -> Result<Arc<Connection>> {
        self.check_not_cut_off(cluster).map_err(client::Error::from)?;
        let fingerprint = member.as_ref().map(|member| member.fingerprint.clone()).unwrap_or_default();
        if let Some(known) = self.connection(cluster).filter(|known| known.fingerprint == fingerprint) {
            known.probe().await?;
            return Ok(known);
        }
        // After an outage the watches start afresh, with a list that shows whatever was missed.
        let client = match member {
            Some(member) => self.context.writer.for_watched_member(member.config)?,
            None => self.context.writer.clone(),
        };
        member::probe_without_discovery(&client)
            .await
            .map_err(|error| error.at(&client.config().cluster_url.to_string()))?;
        let former = self.connection(cluster);
        let connection =
            Connection::open(cluster, client, fingerprint, watching, &self.context, &self.queue, former.as_deref());
        let connection = Arc::new(connection);
        connection.loaded().await.inspect_err(|_| self.note_cut_off(cluster, &connection))?;

        self.forget_problems_of_copies(cluster);
        if let Some(former) = self.connections.lock().insert(cluster.into(), connection.clone()) {
            former.mark_down();
        }
        for namespace in connection.namespaces_of_interest() {
            self.queue.add_background(Job::namespace(cluster, namespace.name()));
        }
        Ok(connection)
    }

    /// Drops the problems that passes over the cluster's namespaces have reported.
    pub fn forget_problems_of_copies(&self, cluster: &str) {
        let its_namespaces = format!("{cluster}/");
        self.context.problems.forget(|_, part| part.starts_with(&its_namespaces));
    }

    fn note_cut_off(&self, cluster: &str, connection: &Connection) {
        if let Some(excess) = connection.excess() {
            self.cut_off.lock().insert(cluster.into(), (Instant::now(), excess));
        }
    }

    fn check_not_cut_off(&self, cluster: &str) -> Result<(), Excess> {
        if self.connections.lock().get(cluster).is_some_and(|known| known.excess().is_some()) {
            self.disconnect(cluster);
        }
        let mut cut_off = self.cut_off.lock();
        cut_off.retain(|_, (since, _)| since.elapsed() < CUT_OFF_FOR);
        cut_off.get(cluster).map_or(Ok(()), |&(_, excess)| Err(excess))
    }

    /// Ends the cluster's watches, and the passes that wait to write to it.
    pub fn disconnect(&self, cluster: &str) {
        if let Some(connection) = self.connections.lock().remove(cluster) {
            connection.mark_down();
            self.note_cut_off(cluster, &connection);
        }
    }
}
