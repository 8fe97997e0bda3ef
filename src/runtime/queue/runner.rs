//! The queue itself, and the loop that runs its passes.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::retries::Retry;
use super::schedule::Schedule;
use super::stalls::{Stalls, watched};
use super::timers::{LONGEST_WAIT, Timers};
use super::work::{Concurrency, Pass, Priority, Work};
use crate::client::ErrorKind;
use crate::runtime::metrics;

/// How long a replica that is not the leader keeps waiting items.
const STANDBY_KEEPS: Duration = Duration::from_secs(60);
/// The most failures logged in a second, as a member can make any number fail. The metric counts them all.
const LOGGED_FAILURES_A_SECOND: u32 = 20;

struct QueueState<W> {
    schedule: Schedule<W>,
    timers: Timers<W>,
    /// How many times in a row each item has failed.
    failures: HashMap<W, u32>,
    /// When the present second of logging began, and how many failures it has had.
    logged: (Instant, u32),
}

impl<W: Work> QueueState<W> {
    /// Schedules what is due, and returns when the next timer fires.
    fn fire_timers(&mut self) -> Option<Instant> {
        while let Some((work, priority)) = self.timers.pop_due() {
            self.schedule.add(work, priority);
        }
        self.timers.next_at()
    }

    fn may_log_failure(&mut self) -> bool {
        let (since, count) = &mut self.logged;
        if since.elapsed() >= Duration::from_secs(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count += 1;
        *count <= LOGGED_FAILURES_A_SECOND
    }
}

pub struct Queue<W> {
    name: &'static str,
    state: Mutex<QueueState<W>>,
    changed: Notify,
    room_for_stalled: usize,
}

impl<W: Work> Queue<W> {
    pub fn new(name: &'static str) -> Self {
        let state = QueueState {
            schedule: Schedule::new(),
            timers: Timers::new(),
            failures: HashMap::new(),
            logged: (Instant::now(), 0),
        };
        Self { name, state: Mutex::new(state), changed: Notify::new(), room_for_stalled: 0 }
    }

    /// Lets this many stalled passes run on without holding a slot, so that new work need not wait for their deadline.
    /// It is for a queue that calls members, some of which are always down.
    pub fn with_room_for_stalled(self, room_for_stalled: usize) -> Self {
        Self { room_for_stalled, ..self }
    }

    /// Gives a lane this many slots while no other lane has had [awaited](Self::add_awaited) work for a minute.
    pub fn with_sole_lane_limit(mut self, slots: usize) -> Self {
        self.state.get_mut().schedule.sole_lane_limit = slots;
        self
    }

    /// Adds new work that a caller is waiting for.
    pub fn add_awaited(&self, work: W) {
        self.state.lock().schedule.activity.note_caller(work.lane());
        self.add(work);
    }

    pub fn add_as(&self, work: W, priority: Priority) {
        self.state.lock().schedule.add(work, priority);
        self.changed.notify_one();
    }

    pub fn add(&self, work: W) {
        self.add_as(work, Priority::New);
    }

    /// Adds work that nobody is waiting for, such as a pass over every item.
    pub fn add_background(&self, work: W) {
        self.add_as(work, Priority::Background);
    }

    /// Adds background work after `wait`. Of several timers for one item, the earliest counts.
    pub fn add_after(&self, work: W, wait: Duration) {
        self.state.lock().timers.set(work, wait, Priority::Background);
        self.changed.notify_one();
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.state.lock().schedule.size() == 0
    }

    /// Keeps only recent work, for a replica that is not the leader: what it saw last is what a leader
    /// that has just died will have missed.
    pub async fn stand_by(&self) {
        loop {
            {
                let mut state = self.state.lock();
                state.fire_timers();
                state.failures.clear();
                state.schedule.keep_recent(STANDBY_KEEPS);
            }
            tokio::time::sleep(STANDBY_KEEPS).await;
        }
    }

    /// Runs `pass` on each item until the future is dropped.
    pub async fn run<F: Future<Output = Pass>>(&self, concurrency: Concurrency, pass: impl Fn(W) -> F) {
        let waiting_gauge = metrics::WORK_WAITING.with_label_values(&[self.name]);
        let stalls = &Mutex::new(Stalls::default());
        let mut running = FuturesUnordered::new();
        loop {
            // A backlog of passes that make no call would otherwise keep the thread to itself.
            tokio::task::coop::consume_budget().await;
            let next_timer = self.state.lock().fire_timers();
            let excused = stalls.lock().count().min(self.room_for_stalled);
            while running.len() < concurrency.total + excused {
                let Some(work) = self.state.lock().schedule.start_next(concurrency.total, concurrency.per_lane) else {
                    break;
                };
                let passing = pass(work.clone());
                running.push(async move {
                    let result = if self.room_for_stalled > 0 { watched(passing, stalls).await } else { passing.await };
                    (work, result)
                });
            }
            let waiting = self.state.lock().schedule.size() - running.len();
            waiting_gauge.set(waiting.try_into().unwrap_or(i64::MAX));
            // A pass that is polled below can stall no sooner than this.
            let next_stall = (self.room_for_stalled > 0 && !running.is_empty()).then(|| stalls.lock().next_at());
            let wake_at = next_timer.into_iter().chain(next_stall).min();
            tokio::select! {
                Some((work, result)) = running.next() => self.finish(work, result),
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(|| Instant::now() + LONGEST_WAIT)) => {}
            }
        }
    }

    fn finish(&self, work: W, result: Pass) {
        let mut state = self.state.lock();
        let failures = state.failures.remove(&work).unwrap_or(0);
        match result {
            Ok(None) => {}
            Ok(Some(wait)) => state.timers.set(work.clone(), wait, Priority::Background),
            Err(error) => {
                let retry = Retry::after(ErrorKind::of(&error), failures, self.room_for_stalled > 0);
                if !retry.is_routine {
                    metrics::WORK_ERRORS.with_label_values(&[self.name]).inc();
                }
                if !retry.is_routine && state.may_log_failure() {
                    let work = W::redact(format!("{work:?}"));
                    let error = W::redact(format!("{error:#}"));
                    tracing::warn!(queue = self.name, %work, error, "will retry");
                }
                let priority = if retry.is_routine { Priority::New } else { Priority::Background };
                state.timers.set(work.clone(), retry.wait, priority);
                state.failures.insert(work.clone(), failures + 1);
            }
        }
        state.schedule.finish(work);
    }
}
