//! How many calls each lane of a queue has in flight. More at once lets the API server and etcd work in batches,
//! but every other caller waits behind them. So a lane may have as many as were answered a moment ago, which
//! keeps a call about that quick, and only a few while a lane with little to do is calling.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// A lane can always have this many. One that wants no more is light.
const FEW: usize = 8;
const ANSWER_WITHIN: Duration = Duration::from_millis(250);
/// Outlasts a light lane's call, and those that its agent makes afterwards.
const YIELD_FOR: Duration = Duration::from_millis(500);
const BACK_OFF_FOR: Duration = Duration::from_secs(2);

tokio::task_local! {
    static CURRENT: Option<Arc<Lane>>;
}

/// Until when all lanes of one queue keep to a few calls.
#[derive(Clone, Default)]
pub(super) struct Throttle(Arc<Mutex<Option<Instant>>>);

impl Throttle {
    pub fn lane(&self) -> Arc<Lane> {
        let flow = Flow { places: FEW, wanted: 0, answers: VecDeque::new() };
        Arc::new(Lane { throttle: self.clone(), free: Semaphore::new(FEW).into(), flow: flow.into() })
    }

    fn narrow_for(&self, time: Duration) {
        let mut until = self.0.lock();
        *until = until.max(Some(Instant::now() + time));
    }

    fn is_narrow(&self) -> bool {
        self.0.lock().is_some_and(|until| Instant::now() < until)
    }
}

struct Flow {
    places: usize,
    /// The calls that are in flight or waiting.
    wanted: usize,
    answers: VecDeque<Instant>,
}

pub(super) struct Lane {
    throttle: Throttle,
    free: Arc<Semaphore>,
    flow: Mutex<Flow>,
}

/// Runs `pass` with its calls in `lane`, if it has one.
pub(super) fn within<T>(lane: Option<Arc<Lane>>, pass: impl Future<Output = T>) -> impl Future<Output = T> {
    CURRENT.scope(lane, pass)
}

/// One call's place in its lane, until it is dropped.
pub(super) struct Place {
    lane: Arc<Lane>,
    is_light: bool,
    permit: Option<OwnedSemaphorePermit>,
}

impl Place {
    /// Waits its turn. A call outside a throttled pass needs no place.
    pub async fn take() -> Option<Self> {
        let lane = CURRENT.try_get().ok()??;
        let is_light = {
            let mut flow = lane.flow.lock();
            flow.wanted += 1;
            flow.wanted <= FEW
        };
        if is_light {
            lane.throttle.narrow_for(YIELD_FOR);
        }
        let mut place = Self { lane, is_light, permit: None };
        place.permit = place.lane.free.clone().acquire_owned().await.ok();
        Some(place)
    }

    /// The server has answered 429.
    pub fn back_off(&self) {
        self.lane.throttle.narrow_for(BACK_OFF_FOR);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (Lane { throttle, free, flow }, now) = (&*self.lane, Instant::now());
        let mut flow = flow.lock();
        flow.wanted -= 1;
        let Some(permit) = self.permit.take() else { return };
        if self.is_light {
            throttle.narrow_for(YIELD_FOR);
        }
        flow.answers.push_back(now);
        while flow.answers.pop_front_if(|&mut answered| now - answered > ANSWER_WITHIN).is_some() {}
        let limit = if throttle.is_narrow() { FEW } else { flow.answers.len().max(FEW) };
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
        async fn flooded<T>(&self, throttle: &Throttle, lanes: usize, observer: impl Future<Output = T>) -> T {
            let caller = async |_| {
                loop {
                    self.call().await
                }
            };
            let floods = join_all((0..lanes).map(|_| within(Some(throttle.lane()), join_all((0..200).map(caller)))));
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
    async fn a_burst_is_as_wide_as_the_server_answers_in_a_quarter_of_a_second() {
        for (case, each_ms, seats, lanes, expected) in [
            ("a quick server", 1, 1000, 1, 200..=200),
            ("an ordinary one", 5, 1000, 1, 48..=52),
            ("two bursts share it", 5, 1000, 2, 46..=54),
            ("a slow one", 100, 1000, 1, 8..=8),
            ("one that throttles", 5, 20, 1, 8..=8),
        ] {
            let server = Server::new(each_ms, seats);
            let width = server.flooded(&Throttle::default(), lanes, server.usual_width()).await;
            assert!(expected.contains(&width), "{case}: {width}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_makes_way_for_a_light_lane_and_widens_again() {
        let (server, throttle) = (Server::new(5, 1000), Throttle::default());
        let observer = async {
            let mut waits = Vec::new();
            for _ in 0..3 {
                let started = Instant::now();
                within(Some(throttle.lane()), server.call()).await;
                waits.push(started.elapsed().as_millis());
            }
            (waits, server.usual_width().await)
        };
        let (waits, width) = server.flooded(&throttle, 1, observer).await;
        assert!(waits[0] > 200 && waits[1..].iter().all(|&wait| wait <= 45), "{waits:?}");
        assert!(width >= 48, "{width}");
    }

    #[tokio::test(start_paused = true)]
    async fn calls_that_are_given_up_leave_no_trace() {
        let lane = Throttle::default().lane();
        let hang = async |_| {
            let _place = Place::take().await;
            std::future::pending::<()>().await
        };
        timeout(ANSWER_WITHIN, within(Some(lane.clone()), join_all((0..3 * FEW).map(hang)))).await.unwrap_err();
        assert_eq!((lane.flow.lock().wanted, lane.free.available_permits()), (0, FEW));
    }
}
