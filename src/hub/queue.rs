//! A work queue: one pass at a time for each item, lanes served in turn, failures retried with backoff.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::throttle::{self, Throttle};
use super::{answered, metrics};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const FIRST_RETRY_WHEN_THROTTLED: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Bounds timers, whose times come from stored objects. A pass that runs early asks again.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub trait Work: Clone + Debug + Eq + Hash + Send + Sync + 'static {
    /// A busy or stuck lane cannot starve the others.
    fn lane(&self) -> &str;

    /// Someone is waiting on this lane, so bursts in other lanes make way for it.
    fn is_urgent(&self) -> bool {
        false
    }
}

/// The result of a pass: how soon it wants to run again, if at all.
pub type Pass = anyhow::Result<Option<Duration>>;

#[derive(Clone, Copy)]
pub struct Concurrency {
    pub total: usize,
    pub per_lane: usize,
    /// How many more than both may run. The calls of a queue that has any are [throttled](super::throttle).
    pub stretch: usize,
}

impl Concurrency {
    pub const fn fixed(total: usize, per_lane: usize) -> Self {
        Self { total, per_lane, stretch: 0 }
    }
}

enum Stage {
    Waiting { since: Instant },
    Running { again: bool },
}

struct Lane<W> {
    waiting: VecDeque<W>,
    running: usize,
    calls: Arc<throttle::Lane>,
}

/// When a timer fires, and a number that tells equal times apart.
type Alarm = (Instant, u64);

struct State<W> {
    stages: HashMap<W, Stage>,
    lanes: BTreeMap<String, Lane<W>>,
    last_lane: String,
    alarms: BTreeMap<Alarm, W>,
    alarm_of: HashMap<W, Alarm>,
    alarms_set: u64,
    failures: HashMap<W, u32>,
    throttle: Arc<Throttle>,
}

impl<W: Work> State<W> {
    fn add(&mut self, work: W) {
        match self.stages.get_mut(&work) {
            Some(Stage::Running { again }) => *again = true,
            Some(Stage::Waiting { since }) => *since = Instant::now(),
            None => {
                let new = || Lane { waiting: VecDeque::new(), running: 0, calls: self.throttle.lane(work.is_urgent()) };
                self.lanes.entry(work.lane().into()).or_insert_with(new).waiting.push_back(work.clone());
                self.stages.insert(work, Stage::Waiting { since: Instant::now() });
            }
        }
    }

    fn add_after(&mut self, work: W, wait: Duration) {
        let at = Instant::now() + wait.min(LONGEST_WAIT);
        if self.alarm_of.get(&work).is_none_or(|&(earlier, _)| at < earlier) {
            self.alarms_set += 1;
            if let Some(later) = self.alarm_of.insert(work.clone(), (at, self.alarms_set)) {
                self.alarms.remove(&later);
            }
            self.alarms.insert((at, self.alarms_set), work);
        }
    }

    /// Queues what is due, and returns when the next timer fires.
    fn ring_alarms(&mut self) -> Option<Instant> {
        while let Some(first) = self.alarms.first_entry() {
            if first.key().0 > Instant::now() {
                return Some(first.key().0);
            }
            let work = first.remove();
            self.alarm_of.remove(&work);
            self.add(work);
        }
        None
    }

    fn start_next(&mut self, per_lane: usize) -> Option<(W, Arc<throttle::Lane>)> {
        let last = self.last_lane.as_str();
        let mut in_turn = (self.lanes.range::<str, _>((Excluded(last), Unbounded)))
            .chain(self.lanes.range::<str, _>((Unbounded, Included(last))));
        let (name, _) = in_turn.find(|(_, lane)| lane.running < per_lane && !lane.waiting.is_empty())?;
        self.last_lane.clone_from(name);
        let lane = self.lanes.get_mut(&self.last_lane)?;
        let work = lane.waiting.pop_front()?;
        lane.running += 1;
        self.stages.insert(work.clone(), Stage::Running { again: false });
        Some((work, lane.calls.clone()))
    }

    fn finish(&mut self, work: W) {
        if let Some(lane) = self.lanes.get_mut(work.lane()) {
            lane.running -= 1;
            if lane.running == 0 && lane.waiting.is_empty() {
                self.lanes.remove(work.lane());
            }
        }
        if let Some(Stage::Running { again: true }) = self.stages.remove(&work) {
            self.add(work);
        }
    }
}

pub struct Queue<W> {
    name: &'static str,
    state: Mutex<State<W>>,
    changed: Notify,
}

impl<W: Work> Queue<W> {
    pub fn new(name: &'static str) -> Self {
        let state = State {
            stages: HashMap::new(),
            lanes: BTreeMap::new(),
            last_lane: String::new(),
            alarms: BTreeMap::new(),
            alarm_of: HashMap::new(),
            alarms_set: 0,
            failures: HashMap::new(),
            throttle: Arc::default(),
        };
        Self { name, state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn add(&self, work: W) {
        self.state.lock().add(work);
        self.changed.notify_one();
    }

    /// Of several timers for one item, the earliest counts.
    pub fn add_after(&self, work: W, wait: Duration) {
        self.state.lock().add_after(work, wait);
        self.changed.notify_one();
    }

    /// Keeps only recent work, for a replica that is not the leader: what it saw last is what a leader
    /// that has just died will have missed.
    pub async fn stand_by(&self) {
        const RECENT: Duration = Duration::from_secs(60);
        loop {
            {
                let mut state = self.state.lock();
                state.ring_alarms();
                state.lanes.clear();
                state.failures.clear();
                for (work, stage) in std::mem::take(&mut state.stages) {
                    if !matches!(stage, Stage::Waiting { since } if since.elapsed() >= RECENT) {
                        state.add(work);
                    }
                }
            }
            tokio::time::sleep(RECENT).await;
        }
    }

    /// Runs `pass` on each item until the future is dropped.
    pub async fn run<F: Future<Output = Pass>>(&self, concurrency: Concurrency, pass: impl Fn(W) -> F) {
        let (Concurrency { total, per_lane, .. }, mut running) = (concurrency, FuturesUnordered::new());
        let waiting_gauge = metrics::WORK_WAITING.with_label_values(&[self.name]);
        loop {
            // A backlog of passes that make no call would otherwise keep the thread to itself.
            tokio::task::coop::consume_budget().await;
            let next_alarm = self.state.lock().ring_alarms();
            let stretch = if self.state.lock().throttle.is_backing_off() { 0 } else { concurrency.stretch };
            while running.len() < total + stretch {
                // The last places are kept for lanes that have few.
                let per_lane = if running.len() < per_lane + stretch { per_lane + stretch } else { per_lane };
                let Some((work, lane)) = self.state.lock().start_next(per_lane) else { break };
                let passing = throttle::within((concurrency.stretch > 0).then_some(lane), pass(work.clone()));
                running.push(async move { (work, passing.await) });
            }
            let waiting = self.state.lock().stages.len() - running.len();
            waiting_gauge.set(waiting.try_into().unwrap_or(i64::MAX));
            tokio::select! {
                Some((work, result)) = running.next() => self.finish(work, result),
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(next_alarm.unwrap_or_else(|| Instant::now() + LONGEST_WAIT)) => {}
            }
        }
    }

    fn finish(&self, work: W, result: Pass) {
        let mut state = self.state.lock();
        let failures = state.failures.remove(&work).unwrap_or(0);
        let wait = result.unwrap_or_else(|error| {
            // A first conflict or two only mean that someone else wrote first.
            if !answered(&error, 409) || failures > 2 {
                metrics::WORK_ERRORS.with_label_values(&[self.name]).inc();
                tracing::warn!(queue = self.name, ?work, error = format!("{error:#}"), "will retry");
            }
            state.failures.insert(work.clone(), failures + 1);
            let first = if answered(&error, 429) { FIRST_RETRY_WHEN_THROTTLED } else { FIRST_RETRY };
            Some(first.saturating_mul(1 << failures.min(16)).min(LAST_RETRY))
        });
        if let Some(wait) = wait {
            state.add_after(work.clone(), wait);
        }
        state.finish(work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hub::Error;

    impl Work for (&'static str, u32) {
        fn lane(&self) -> &str {
            self.0
        }
    }

    /// Runs the queue for a minute of virtual time, and returns each pass with the millisecond of its start.
    async fn passes(
        queue: &Queue<(&'static str, u32)>,
        total: usize,
        pass: impl AsyncFn((&'static str, u32)) -> Pass,
    ) -> Vec<(&'static str, u128)> {
        let (started, start) = (Mutex::new(Vec::new()), Instant::now());
        let run = queue.run(Concurrency::fixed(total, 1), |work| {
            started.lock().push((work.0, start.elapsed().as_millis()));
            pass(work)
        });
        tokio::time::timeout(Duration::from_secs(60), run).await.unwrap_err();
        started.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn lanes_take_turns_and_repeats_fold() {
        let queue = Queue::new("test");
        [("a", 1), ("a", 2), ("a", 2), ("a", 3), ("b", 1)].into_iter().for_each(|work| queue.add(work));
        let order: Vec<_> = passes(&queue, 1, async |_| Ok(None)).await.into_iter().map(|(lane, _)| lane).collect();
        assert_eq!(order, ["a", "b", "a", "a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_lane_leaves_room_for_others() {
        let queue = Queue::new("test");
        [("a", 1), ("a", 2), ("a", 3)].into_iter().for_each(|work| queue.add(work));
        queue.add_after(("b", 1), Duration::from_secs(1));
        assert_eq!(passes(&queue, 2, async |_| std::future::pending().await).await, [("a", 0), ("b", 1000)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_that_makes_no_call_lets_other_tasks_run() {
        let queue = Arc::new(Queue::new("test"));
        (0..1000).for_each(|number| queue.add(("a", number)));
        let watched = queue.clone();
        let left_when_another_task_ran = tokio::spawn(async move { watched.state.lock().stages.len() });
        assert_eq!(passes(&queue, 1, async |_| Ok(None)).await.len(), 1000);
        assert!(left_when_another_task_ran.await.unwrap() > 0);
    }

    #[tokio::test(start_paused = true)]
    async fn throttled_work_backs_off() {
        let queue = Queue::new("test");
        queue.add(("a", 1));
        let throttled = async |_| Err(Error::Api { code: 429, message: "slow down".into() }.into());
        let times: Vec<_> = passes(&queue, 1, throttled).await.into_iter().map(|(_, at)| at).collect();
        assert_eq!(times, [0, 1000, 3000, 7000, 15000, 31000]);
    }

    #[tokio::test(start_paused = true)]
    async fn bursts_stretch_but_leave_the_last_places_to_other_lanes() {
        let (queue, started) = (Queue::new("test"), Mutex::new(Vec::new()));
        (0..100).for_each(|number| ["a", "b"].into_iter().for_each(|lane| queue.add((lane, number))));
        (0..100).for_each(|number| queue.add_after(("c", number), Duration::from_secs(1)));
        let run = queue.run(Concurrency { total: 4, per_lane: 2, stretch: 10 }, |work| {
            started.lock().push(work.0);
            std::future::pending()
        });
        tokio::time::timeout(Duration::from_secs(60), run).await.unwrap_err();
        assert_eq!(started.into_inner().concat(), "ababababababcc");
    }

    #[tokio::test(start_paused = true)]
    async fn after_a_429_nothing_stretches() {
        let (queue, started) = (Queue::new("test"), Mutex::new(0));
        queue.add(("refused", 0));
        (0..100).for_each(|number| queue.add_after(("a", number), Duration::from_secs(1)));
        let run = queue.run(Concurrency { total: 4, per_lane: 2, stretch: 10 }, async |(lane, _)| {
            if lane == "refused" {
                throttle::Place::take().await.unwrap().back_off();
                return Ok(None);
            }
            *started.lock() += 1;
            std::future::pending().await
        });
        tokio::time::timeout(Duration::from_millis(1500), run).await.unwrap_err();
        assert_eq!(started.into_inner(), 2);
    }
}
