//! A work queue: one pass at a time for each item, new work first, lanes served in turn, failures retried with backoff.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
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

use super::metrics;
use super::throttle::{self, Throttle};
use crate::client::ErrorKind;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const FIRST_RETRY_WHEN_THROTTLED: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Every so many starts rework goes first, so that a flood of new work cannot starve it.
const REWORK_TURN: u64 = 8;
/// A pass that has run this long is taken to be waiting for a server that does not answer.
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// A first conflict or two only mean that someone else wrote first.
const ROUTINE_CONFLICTS: u32 = 3;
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

/// New work goes before rework: timers, retries, and passes over everything after a wide change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Rework,
    New,
}

enum Stage {
    Waiting { since: Instant, priority: Priority },
    Running { again: Option<Priority>, priority: Priority },
}

struct Lane<W> {
    new: VecDeque<W>,
    /// May still list work that has become new since.
    rework: VecDeque<W>,
    running: usize,
    calls: Arc<throttle::Lane>,
}

impl<W> Lane<W> {
    fn line(&mut self, priority: Priority) -> &mut VecDeque<W> {
        match priority {
            Priority::New => &mut self.new,
            Priority::Rework => &mut self.rework,
        }
    }

    fn has(&self, priority: Priority) -> bool {
        !if priority == Priority::New { &self.new } else { &self.rework }.is_empty()
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.new.is_empty() && self.rework.is_empty()
    }
}

/// When a timer fires, and a number that tells equal times apart.
type Alarm = (Instant, u64);

struct State<W> {
    stages: HashMap<W, Stage>,
    lanes: BTreeMap<String, Lane<W>>,
    last_lane: String,
    alarms: BTreeMap<Alarm, (W, Priority)>,
    alarm_of: HashMap<W, Alarm>,
    alarms_set: u64,
    started: u64,
    running_rework: usize,
    failures: HashMap<W, u32>,
    throttle: Arc<Throttle>,
}

impl<W: Work> State<W> {
    fn add(&mut self, work: W, wanted: Priority) {
        let since = Instant::now();
        match self.stages.get_mut(&work) {
            Some(Stage::Running { again, .. }) => *again = (*again).max(Some(wanted)),
            Some(Stage::Waiting { since: waiting_since, priority }) if *priority >= wanted => *waiting_since = since,
            _ => {
                let calls = || self.throttle.lane(work.is_urgent());
                let new = || Lane { new: VecDeque::new(), rework: VecDeque::new(), running: 0, calls: calls() };
                self.lanes.entry(work.lane().into()).or_insert_with(new).line(wanted).push_back(work.clone());
                self.stages.insert(work, Stage::Waiting { since, priority: wanted });
            }
        }
    }

    fn add_after(&mut self, work: W, wait: Duration, priority: Priority) {
        let at = Instant::now() + wait.min(LONGEST_WAIT);
        if self.alarm_of.get(&work).is_none_or(|&(earlier, _)| at < earlier) {
            self.alarms_set += 1;
            if let Some(later) = self.alarm_of.insert(work.clone(), (at, self.alarms_set)) {
                self.alarms.remove(&later);
            }
            self.alarms.insert((at, self.alarms_set), (work, priority));
        }
    }

    /// Queues what is due, and returns when the next timer fires.
    fn ring_alarms(&mut self) -> Option<Instant> {
        while let Some(first) = self.alarms.first_entry() {
            if first.key().0 > Instant::now() {
                return Some(first.key().0);
            }
            let (work, priority) = first.remove();
            self.alarm_of.remove(&work);
            self.add(work, priority);
        }
        None
    }

    /// Rework that hangs leaves a quarter of all `places`, and of each lane's, to new work.
    fn start_next(&mut self, places: usize, per_lane: usize) -> Option<(W, Arc<throttle::Lane>)> {
        let rework = |state: &mut Self| {
            let has_room = state.running_rework < places - places / 4;
            has_room.then(|| state.start(Priority::Rework, per_lane - per_lane / 4))?
        };
        let early = if self.started % REWORK_TURN == REWORK_TURN - 1 { rework(self) } else { None };
        early.or_else(|| self.start(Priority::New, per_lane)).or_else(|| rework(self))
    }

    fn start(&mut self, wanted: Priority, per_lane: usize) -> Option<(W, Arc<throttle::Lane>)> {
        loop {
            let last = self.last_lane.as_str();
            let mut in_turn = (self.lanes.range::<str, _>((Excluded(last), Unbounded)))
                .chain(self.lanes.range::<str, _>((Unbounded, Included(last))));
            let (name, _) = in_turn.find(|(_, lane)| lane.running < per_lane && lane.has(wanted))?;
            self.last_lane.clone_from(name);
            let lane = self.lanes.get_mut(&self.last_lane)?;
            let work = lane.line(wanted).pop_front()?;
            if matches!(self.stages.get(&work), Some(Stage::Waiting { priority, .. }) if *priority == wanted) {
                lane.running += 1;
                self.started += 1;
                self.running_rework += usize::from(wanted == Priority::Rework);
                self.stages.insert(work.clone(), Stage::Running { again: None, priority: wanted });
                return Some((work, lane.calls.clone()));
            }
            if lane.is_idle() {
                self.lanes.remove(&self.last_lane);
            }
        }
    }

    fn finish(&mut self, work: W) {
        if let Some(lane) = self.lanes.get_mut(work.lane()) {
            lane.running -= 1;
            if lane.is_idle() {
                self.lanes.remove(work.lane());
            }
        }
        if let Some(Stage::Running { again, priority }) = self.stages.remove(&work) {
            self.running_rework -= usize::from(priority == Priority::Rework);
            if let Some(again) = again {
                self.add(work, again);
            }
        }
    }
}

/// Counts the running passes that have stalled.
#[derive(Default)]
struct Stalls {
    /// When each of the others will have.
    coming: BTreeSet<Alarm>,
    started: u64,
    stalled: usize,
}

impl Stalls {
    fn start(&mut self) -> Alarm {
        self.started += 1;
        let stall = (Instant::now() + STALLED_AFTER, self.started);
        self.coming.insert(stall);
        stall
    }

    fn end(&mut self, stall: Alarm) {
        if !self.coming.remove(&stall) {
            self.stalled -= 1;
        }
    }

    fn next(&self) -> Option<Instant> {
        self.coming.first().map(|&(at, _)| at)
    }

    fn update(&mut self) {
        while self.next().is_some_and(|at| at <= Instant::now()) {
            self.coming.pop_first();
            self.stalled += 1;
        }
    }
}

pub struct Queue<W> {
    name: &'static str,
    state: Mutex<State<W>>,
    changed: Notify,
    room_for_stalled: usize,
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
            started: 0,
            running_rework: 0,
            failures: HashMap::new(),
            throttle: Arc::default(),
        };
        Self { name, state: Mutex::new(state), changed: Notify::new(), room_for_stalled: 0 }
    }

    /// Lets so many stalled passes run on without holding a place, so that new work need not wait for their deadline.
    pub fn with_room_for_stalled(self, room_for_stalled: usize) -> Self {
        Self { room_for_stalled, ..self }
    }

    pub fn add_as(&self, work: W, priority: Priority) {
        self.state.lock().add(work, priority);
        self.changed.notify_one();
    }

    pub fn add(&self, work: W) {
        self.add_as(work, Priority::New);
    }

    /// For a pass over many items that nobody is waiting on.
    pub fn add_rework(&self, work: W) {
        self.add_as(work, Priority::Rework);
    }

    /// Of several timers for one item, the earliest counts.
    pub fn add_after(&self, work: W, wait: Duration) {
        self.state.lock().add_after(work, wait, Priority::Rework);
        self.changed.notify_one();
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.state.lock().stages.is_empty()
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
                state.running_rework = 0;
                for (work, stage) in std::mem::take(&mut state.stages) {
                    match stage {
                        Stage::Waiting { since, .. } if since.elapsed() >= RECENT => {}
                        Stage::Waiting { priority, .. } | Stage::Running { priority, .. } => state.add(work, priority),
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
        let mut stalls = Stalls::default();
        loop {
            // A backlog of passes that make no call would otherwise keep the thread to itself.
            tokio::task::coop::consume_budget().await;
            let next_alarm = self.state.lock().ring_alarms();
            let stretch = if self.state.lock().throttle.is_backing_off() { 0 } else { concurrency.stretch };
            stalls.update();
            while running.len() < total + stretch + stalls.stalled.min(self.room_for_stalled) {
                // The last places are kept for lanes that have few.
                let per_lane = if running.len() < per_lane + stretch { per_lane + stretch } else { per_lane };
                let Some((work, lane)) = self.state.lock().start_next(total + stretch, per_lane) else { break };
                let passing = throttle::within((concurrency.stretch > 0).then_some(lane), pass(work.clone()));
                let stall = (self.room_for_stalled > 0).then(|| stalls.start());
                running.push(async move { (work, stall, passing.await) });
            }
            let waiting = self.state.lock().stages.len() - running.len();
            waiting_gauge.set(waiting.try_into().unwrap_or(i64::MAX));
            let wake_at = next_alarm.into_iter().chain(stalls.next()).min();
            tokio::select! {
                Some((work, stall, result)) = running.next() => {
                    if let Some(stall) = stall {
                        stalls.end(stall);
                    }
                    self.finish(work, result);
                }
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(|| Instant::now() + LONGEST_WAIT)) => {}
            }
        }
    }

    fn finish(&self, work: W, result: Pass) {
        let mut state = self.state.lock();
        let failures = state.failures.remove(&work).unwrap_or(0);
        let is_routine = failures < ROUTINE_CONFLICTS
            && result.as_ref().is_err_and(|error| ErrorKind::of(error) == ErrorKind::Conflict);
        let wait = result.unwrap_or_else(|error| {
            if !is_routine {
                metrics::WORK_ERRORS.with_label_values(&[self.name]).inc();
                tracing::warn!(queue = self.name, ?work, error = format!("{error:#}"), "will retry");
            }
            state.failures.insert(work.clone(), failures + 1);
            let first =
                if ErrorKind::of(&error) == ErrorKind::Throttled { FIRST_RETRY_WHEN_THROTTLED } else { FIRST_RETRY };
            Some(first.saturating_mul(1 << failures.min(16)).min(LAST_RETRY))
        });
        if let Some(wait) = wait {
            state.add_after(work.clone(), wait, if is_routine { Priority::New } else { Priority::Rework });
        }
        state.finish(work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Error;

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
    async fn new_work_goes_before_rework_and_does_not_starve_it() {
        let queue = Queue::new("test");
        (0..20).for_each(|number| queue.add_rework(("r", number)));
        queue.add_rework(("n", 0));
        (0..20).for_each(|number| queue.add(("n", number)));
        let order: String = passes(&queue, 1, async |_| Ok(None)).await.into_iter().map(|(lane, _)| lane).collect();
        assert_eq!((order.matches('n').count(), order.matches('r').count()), (20, 20));
        assert!(order.starts_with("nnnn") && order.find('r') < order.rfind('n'), "{order}");
    }

    #[tokio::test(start_paused = true)]
    async fn rework_that_hangs_leaves_room_for_new_work() {
        let queue = Queue::new("test");
        ["a", "b", "c", "d", "e"].into_iter().for_each(|lane| queue.add_rework((lane, 0)));
        let later = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            queue.add(("new", 0));
        };
        let (started, ()) = tokio::join!(passes(&queue, 4, async |_| std::future::pending().await), later);
        assert_eq!(started.last(), Some(&("new", 1000)));
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_passes_give_up_their_places_as_far_as_there_is_room() {
        let queue = Queue::new("test").with_room_for_stalled(3);
        for lane in ["a", "b", "c", "d", "e", "f"] {
            queue.add((lane, 0));
        }
        let until_the_deadline = async |_| {
            tokio::time::sleep(Duration::from_secs(10)).await;
            Ok(None)
        };
        let times: Vec<_> = passes(&queue, 2, until_the_deadline).await.into_iter().map(|(_, at)| at).collect();
        assert_eq!(times, [0, 0, 1000, 1000, 2000, 10_000]);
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
