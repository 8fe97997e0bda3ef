use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::runner::Queue;
use super::work::{Concurrency, Pass, Work};
use crate::client::Error;

/// A lane, and a number within it.
type Item = (&'static str, u32);

impl Work for Item {
    fn lane(&self) -> &str {
        self.0
    }
}

const SECOND: Duration = Duration::from_secs(1);
const ONE_AT_A_TIME: Concurrency = Concurrency { total: 1, per_lane: 1 };

/// The passes that were started, in order: the lane of each, and its time since the queue began to run.
#[derive(Debug)]
struct Passes(Vec<(&'static str, Duration)>);

impl Passes {
    fn times_of(&self, lane: &str) -> Vec<Duration> {
        self.0.iter().filter(|(of, _)| *of == lane).map(|(_, at)| *at).collect()
    }

    fn count(&self, lane: &str) -> usize {
        self.times_of(lane).len()
    }

    fn count_among_first(&self, first: usize, lane: &str) -> usize {
        self.0[..first].iter().filter(|(of, _)| *of == lane).count()
    }

    fn count_before(&self, time: Duration) -> usize {
        self.0.iter().filter(|(_, at)| *at < time).count()
    }
}

/// Runs the queue for a minute of virtual time.
async fn run(queue: &Queue<Item>, concurrency: Concurrency, pass: impl AsyncFn(Item) -> Pass) -> Passes {
    let started = Mutex::new(Vec::new());
    let start = Instant::now();
    let running = queue.run(concurrency, |work| {
        started.lock().push((work.0, start.elapsed()));
        pass(work)
    });
    timeout(60 * SECOND, running).await.unwrap_err();
    Passes(started.into_inner())
}

fn add_many(queue: &Queue<Item>, lane: &'static str, count: u32) {
    for number in 0..count {
        queue.add((lane, number));
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_lane_does_not_wait_for_a_long_one_and_repeats_fold() {
    let queue = Queue::new("test");
    add_many(&queue, "long", 10);
    add_many(&queue, "long", 10);
    queue.add(("short", 0));
    let passes = run(&queue, ONE_AT_A_TIME, async |_| Ok(None)).await;
    assert_eq!(passes.count("long"), 10);
    assert_eq!(passes.count_among_first(2, "short"), 1, "{passes:?}");
}

#[tokio::test(start_paused = true)]
async fn new_work_goes_before_background_work_and_does_not_starve_it() {
    let queue = Queue::new("test");
    for number in 0..20 {
        queue.add_background(("background", number));
    }
    queue.add_background(("new", 0));
    add_many(&queue, "new", 20);
    let passes = run(&queue, ONE_AT_A_TIME, async |_| Ok(None)).await;
    assert_eq!(passes.count("new"), 20);
    assert_eq!(passes.count("background"), 20);
    assert_eq!(passes.count_among_first(4, "background"), 0, "{passes:?}");
    assert!((1..=5).contains(&passes.count_among_first(20, "background")), "{passes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_flood_does_not_starve_the_background_work_of_its_own_lane() {
    const BACKGROUND: u32 = u32::MAX;
    let queue = Queue::new("test");
    add_many(&queue, "flooded", 1000);
    queue.add_after(("flooded", BACKGROUND), SECOND);
    let has_run_background = AtomicBool::new(false);
    // Passes of unequal length free their slots one at a time.
    let pass = async |(_, number): Item| {
        has_run_background.fetch_or(number == BACKGROUND, Ordering::Relaxed);
        sleep(SECOND + Duration::from_micros(u64::from(number % 1000) * 1009)).await;
        Ok(None)
    };
    let passes = run(&queue, Concurrency { total: 16, per_lane: 4 }, pass).await;
    assert!(passes.count("flooded") < 1000, "the flood still lasts");
    assert!(has_run_background.into_inner());
}

#[tokio::test(start_paused = true)]
async fn background_work_that_hangs_leaves_room_for_new_work() {
    let queue = Queue::new("test");
    for lane in ["a", "b", "c", "d", "e"] {
        queue.add_background((lane, 0));
    }
    let later = async {
        sleep(SECOND).await;
        queue.add(("new", 0));
    };
    let (passes, ()) =
        tokio::join!(run(&queue, Concurrency { total: 4, per_lane: 1 }, async |_| pending().await), later);
    assert_eq!(passes.times_of("new"), [SECOND], "it starts as soon as it is added");
}

#[tokio::test(start_paused = true)]
async fn stalled_passes_give_up_their_slots_as_far_as_there_is_room() {
    const DEADLINE: Duration = Duration::from_secs(10);
    let queue = Queue::new("test").with_room_for_stalled(3);
    for lane in ["a", "b", "c", "d", "e", "f"] {
        queue.add((lane, 0));
    }
    let until_the_deadline = async |_| {
        sleep(DEADLINE).await;
        Ok(None)
    };
    let passes = run(&queue, Concurrency { total: 2, per_lane: 1 }, until_the_deadline).await;
    assert_eq!(passes.count_before(SECOND / 10), 2, "none has stalled yet");
    assert_eq!(passes.count_before(DEADLINE), 2 + 3);
    assert_eq!(passes.0.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn slow_passes_that_keep_moving_keep_their_slots() {
    let queue = Queue::new("test").with_room_for_stalled(3);
    for lane in ["a", "b", "c"] {
        queue.add((lane, 0));
    }
    let ten_calls = async |_| {
        for _ in 0..10 {
            sleep(SECOND / 2).await;
        }
        Ok(None)
    };
    let passes = run(&queue, Concurrency { total: 2, per_lane: 1 }, ten_calls).await;
    assert_eq!(passes.times_of("c"), [5 * SECOND]);
}

#[tokio::test(start_paused = true)]
async fn a_stuck_lane_leaves_room_for_others() {
    let queue = Queue::new("test");
    add_many(&queue, "stuck", 3);
    queue.add_after(("other", 0), SECOND);
    let passes = run(&queue, Concurrency { total: 2, per_lane: 1 }, async |_| pending().await).await;
    assert_eq!(passes.count("stuck"), 1);
    assert_eq!(passes.times_of("other"), [SECOND], "it starts as soon as it is due");
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_makes_no_call_lets_other_tasks_run() {
    let queue = Arc::new(Queue::new("test"));
    add_many(&queue, "a", 1000);
    let watched = queue.clone();
    let was_empty_when_another_task_ran = tokio::spawn(async move { watched.is_empty() });
    assert_eq!(run(&queue, ONE_AT_A_TIME, async |_| Ok(None)).await.count("a"), 1000);
    assert!(!was_empty_when_another_task_ran.await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn throttled_work_backs_off_whatever_context_its_error_has() {
    let queue = Queue::new("test");
    queue.add(("a", 0));
    let throttled = async |_| Err(Error::Api { code: 429, message: "slow down".into() }).context("cannot write");
    let times = run(&queue, ONE_AT_A_TIME, throttled).await.times_of("a");
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(waits.len() >= 3, "it is tried again and again: {waits:?}");
    assert!(waits[0] >= SECOND, "{waits:?}");
    assert!(waits.is_sorted_by(|earlier, later| earlier < later), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_burst_leaves_slots_to_other_lanes() {
    let queue = Queue::new("test");
    add_many(&queue, "a", 100);
    add_many(&queue, "b", 100);
    for number in 0..100 {
        queue.add_after(("late", number), SECOND);
    }
    let passes = run(&queue, Concurrency { total: 16, per_lane: 4 }, async |_| pending().await).await;
    assert_eq!([passes.count("a"), passes.count("b")], [4, 4]);
    assert!(passes.count("late") > 0);
}

#[tokio::test(start_paused = true)]
async fn a_lane_is_wide_only_while_no_other_has_had_a_caller_for_a_minute() {
    let queue = Queue::new("test").with_sole_lane_limit(8);
    let concurrency = Concurrency { total: 16, per_lane: 2 };
    let takes_a_second = async |_| {
        sleep(SECOND).await;
        Ok(None)
    };
    let flood = |from: u32| (from..from + 1000).for_each(|number| queue.add_awaited(("flood", number)));
    let started_in =
        |passes: &Passes, lane, second| passes.times_of(lane).iter().filter(|at| at.as_secs() == second).count();
    flood(0);
    add_many(&queue, "upkeep", 4);
    let bystander = async {
        sleep(10 * SECOND + SECOND / 2).await;
        queue.add_awaited(("bystander", 0));
        flood(1000);
    };
    let (passes, ()) = tokio::join!(run(&queue, concurrency, takes_a_second), bystander);
    assert_eq!(started_in(&passes, "upkeep", 0), 2);
    assert_eq!([0, 10, 11, 59].map(|second| started_in(&passes, "flood", second)), [8, 8, 2, 2]);

    queue.add_awaited(("flood", 2000));
    timeout(Duration::ZERO, queue.stand_by()).await.unwrap_err();
    let passes = run(&queue, concurrency, takes_a_second).await;
    assert_eq!([9, 12].map(|second| started_in(&passes, "flood", second)), [2, 8]);
}
