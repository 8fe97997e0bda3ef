//! How many calls each lane of a queue has in flight. More at once lets the API server and etcd work in batches,
//! but every other caller waits behind them. So a lane may have as many as were answered a moment ago, which
//! keeps a call about that quick, and hardly any while an urgent lane with little to do is calling.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{MutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// A lane that wants no more than this many is light, and has them all.
const FEW: usize = 8;
/// Each takes a connection with its buffers, and more make a burst little faster.
const MOST: usize = 96;
const WHILE_MAKING_WAY: usize = 4;
const ANSWER_WITHIN: Duration = Duration::from_millis(150);
/// Outlasts a light lane's call, and those that its agent makes afterwards.
const MAKE_WAY_FOR: Duration = Duration::from_millis(500);
const BACK_OFF_FOR: Duration = Duration::from_secs(2);

tokio::task_local! {
    static CURRENT: Option<Arc<Lane>>;
}

/// Something that holds until a time.
#[derive(Default)]
struct Spell(Mutex<Option<Instant>>);

impl Spell {
    fn start(&self, lasting: Duration) {
        *self.0.lock() = Some(Instant::now() + lasting);
    }

    fn holds(&self) -> bool {
        self.0.lock().is_some_and(|until| Instant::now() < until)
    }
}

/// What the lanes of one queue share.
#[derive(Default)]
pub struct Throttle {
    making_way: Spell,
    backing_off: Spell,
}

impl Throttle {
    pub fn lane(self: &Arc<Self>, is_urgent: bool) -> Arc<Lane> {
        let (free, flow) = (Semaphore::new(FEW).into(), Flow { places: FEW, wanted: 0, answers: VecDeque::new() });
        Arc::new(Lane { throttle: self.clone(), is_urgent, free, flow: flow.into(), head: Default::default() })
    }

    pub fn is_backing_off(&self) -> bool {
        self.backing_off.holds()
    }
}

struct Flow {
    places: usize,
    /// The calls that are in flight or waiting.
    wanted: usize,
    answers: VecDeque<Instant>,
}

pub struct Lane {
    throttle: Arc<Throttle>,
    is_urgent: bool,
    free: Arc<Semaphore>,
    flow: Mutex<Flow>,
    head: tokio::sync::Mutex<()>,
}

/// Runs `pass` with its calls in `lane`, if it has one.
pub fn within<T>(lane: Option<Arc<Lane>>, pass: impl Future<Output = T>) -> impl Future<Output = T> {
    CURRENT.scope(lane, pass)
}

/// Locks what all lanes need. Each has one pass in line at a time, so that nobody waits behind a whole burst.
pub async fn lock_in_turn<T>(shared: &tokio::sync::Mutex<T>) -> MutexGuard<'_, T> {
    let Ok(Some(lane)) = CURRENT.try_get() else { return shared.lock().await };
    let _head = lane.head.lock().await;
    shared.lock().await
}

/// One call's place in its lane, until it is dropped.
pub struct Place {
    lane: Arc<Lane>,
    has_right_of_way: bool,
    permit: Option<OwnedSemaphorePermit>,
}

impl Place {
    /// Waits its turn. A call outside a throttled pass needs no place.
    pub async fn take() -> Option<Self> {
        let lane = CURRENT.try_get().ok()??;
        let has_right_of_way = {
            let mut flow = lane.flow.lock();
            flow.wanted += 1;
            lane.is_urgent && flow.wanted <= FEW
        };
        let mut place = Self { lane, has_right_of_way, permit: None };
        place.claim_way();
        place.permit = place.lane.free.clone().acquire_owned().await.ok();
        Some(place)
    }

    fn claim_way(&self) {
        if self.has_right_of_way {
            self.lane.throttle.making_way.start(MAKE_WAY_FOR);
        }
    }

    /// The server has answered 429.
    pub fn back_off(&self) {
        self.lane.throttle.backing_off.start(BACK_OFF_FOR);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.claim_way();
        let (Lane { throttle, free, flow, .. }, now) = (&*self.lane, Instant::now());
        let mut flow = flow.lock();
        flow.wanted -= 1;
        let Some(permit) = self.permit.take() else { return };
        flow.answers.push_back(now);
        while flow.answers.pop_front_if(|&mut answered| now - answered > ANSWER_WITHIN).is_some() {}
        let is_narrow = flow.wanted > FEW && (throttle.making_way.holds() || throttle.is_backing_off());
        let limit = if is_narrow { WHILE_MAKING_WAY } else { flow.answers.len().clamp(FEW, MOST) };
        permit.forget();
        flow.places -= 1;
        flow.places -= free.forget_permits(flow.places.saturating_sub(limit));
        // One more at most, so that the width doubles with each round of answers and does not leap.
        let more = limit.saturating_sub(flow.places).min(2);
        flow.places += more;
        free.add_permits(more);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;
    use tokio::time::{sleep, timeout};

    use super::*;

    /// Answers one call after another, and refuses any beyond `seats`.
    struct Server {
        each: Duration,
        seats: usize,
        turn: tokio::sync::Mutex<()>,
        in_flight: Cell<usize>,
    }

    impl Server {
        fn new(each_ms: u64, seats: usize) -> Self {
            Self { each: Duration::from_millis(each_ms), seats, turn: Default::default(), in_flight: Cell::new(0) }
        }

        async fn call(&self) {
            let place = Place::take().await.unwrap();
            if self.in_flight.get() >= self.seats {
                place.back_off();
                return sleep(self.each).await;
            }
            self.in_flight.update(|count| count + 1);
            let _turn = self.turn.lock().await;
            sleep(self.each).await;
            self.in_flight.update(|count| count - 1);
        }

        /// Runs `lanes` lanes that each want 200 calls at once, until `observer` has had its say on them.
        async fn flooded<T>(&self, throttle: &Arc<Throttle>, lanes: usize, observer: impl Future<Output = T>) -> T {
            let caller = async |_| {
                loop {
                    self.call().await
                }
            };
            let floods =
                join_all((0..lanes).map(|_| within(Some(throttle.lane(true)), join_all((0..200).map(caller)))));
            let warm = async {
                sleep(Duration::from_secs(10)).await;
                observer.await
            };
            tokio::select! {
                _ = floods => unreachable!(),
                seen = warm => seen,
            }
        }

        async fn usual_width(&self) -> usize {
            let mut seen = Vec::new();
            for _ in 0..101 {
                sleep(Duration::from_millis(53)).await;
                seen.push(self.in_flight.get());
            }
            *seen.select_nth_unstable(50).1
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_as_wide_as_the_server_can_answer_quickly() {
        for (case, each_ms, seats, lanes, expected) in [
            ("a quick server", 1, 1000, 1, 96..=96),
            ("an ordinary one", 5, 1000, 1, 28..=32),
            ("two bursts share it", 5, 1000, 2, 28..=40),
            ("a slow one", 100, 1000, 1, 8..=8),
            ("one that throttles", 5, 20, 1, 4..=4),
        ] {
            let server = Server::new(each_ms, seats);
            let width = server.flooded(&Arc::default(), lanes, server.usual_width()).await;
            assert!(expected.contains(&width), "{case}: {width}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_makes_way_for_a_light_lane_that_is_urgent_and_widens_again() {
        for (is_urgent, later_waits_ms) in [(true, 0..=25), (false, 140..=170)] {
            let (server, throttle) = (Server::new(5, 1000), Arc::<Throttle>::default());
            let observer = async {
                let mut waits = Vec::new();
                for _ in 0..3 {
                    let started = Instant::now();
                    within(Some(throttle.lane(is_urgent)), server.call()).await;
                    waits.push(started.elapsed().as_millis());
                }
                (waits, server.usual_width().await)
            };
            let (waits, width) = server.flooded(&throttle, 1, observer).await;
            assert!(waits[0] >= 140 && waits[1..].iter().all(|wait| later_waits_ms.contains(wait)), "{waits:?}");
            assert!(width >= 28, "{width}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_waits_for_a_shared_lock_behind_a_whole_burst() {
        let (throttle, order) = (Arc::<Throttle>::default(), tokio::sync::Mutex::new(String::new()));
        let pass = async |name| {
            let mut order = lock_in_turn(&order).await;
            sleep(ANSWER_WITHIN).await;
            order.push(name);
        };
        let lane = |names: &'static str| within(Some(throttle.lane(true)), join_all(names.chars().map(&pass)));
        join_all([lane("aaaaaa"), lane("b")]).await;
        assert_eq!(order.into_inner(), "aabaaaa");
    }

    #[tokio::test(start_paused = true)]
    async fn calls_that_are_given_up_lose_no_place() {
        let lane = Arc::<Throttle>::default().lane(true);
        let hang = async |_| {
            let _place = Place::take().await;
            std::future::pending::<()>().await
        };
        timeout(ANSWER_WITHIN, within(Some(lane.clone()), join_all((0..3 * FEW).map(hang)))).await.unwrap_err();
        let flow = lane.flow.lock();
        assert_eq!((flow.wanted, lane.free.available_permits()), (0, flow.places));
        assert!(flow.places >= WHILE_MAKING_WAY);
    }
}
