//! Which item runs next: new work before background work, and each lane in turn.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use tokio::time::Instant;

use super::lane_activity::LaneActivity;
use super::work::{Priority, Work};

/// Background work goes first once in this many starts, so that a flood of new work cannot starve it.
const BACKGROUND_TURN: u64 = 8;

/// How many of `slots` background work may take. A quarter is kept for new work, in case background work hangs.
fn background_slots(slots: usize) -> usize {
    slots - slots / 4
}

enum Stage {
    Waiting {
        since: Instant,
        priority: Priority,
    },
    /// `again` is set if the item was added while it ran.
    Running {
        again: Option<Priority>,
        priority: Priority,
    },
}

struct Lane<W> {
    new: VecDeque<W>,
    /// Waiting background work. It may still list an item that has since been added as new work.
    background: VecDeque<W>,
    running: usize,
    running_background: usize,
}

impl<W> Lane<W> {
    fn waiting(&mut self, priority: Priority) -> &mut VecDeque<W> {
        match priority {
            Priority::New => &mut self.new,
            Priority::Background => &mut self.background,
        }
    }

    fn can_start(&self, priority: Priority, slots: usize) -> bool {
        let has_a_free_slot = self.running < slots;
        match priority {
            Priority::New => has_a_free_slot && !self.new.is_empty(),
            Priority::Background => {
                has_a_free_slot && self.running_background < background_slots(slots) && !self.background.is_empty()
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.new.is_empty() && self.background.is_empty()
    }
}

pub struct Schedule<W> {
    stages: HashMap<W, Stage>,
    lanes: BTreeMap<String, Lane<W>>,
    last_lane: String,
    started: u64,
    running_background: usize,
    pub activity: LaneActivity,
    /// The concurrency limit of the only active lane, if that is above the usual limit of a lane.
    pub sole_lane_limit: usize,
}

impl<W: Work> Schedule<W> {
    pub fn new() -> Self {
        Self {
            stages: HashMap::new(),
            lanes: BTreeMap::new(),
            last_lane: String::new(),
            started: 0,
            running_background: 0,
            activity: LaneActivity::default(),
            sole_lane_limit: 0,
        }
    }

    /// How many items are waiting or running.
    pub fn size(&self) -> usize {
        self.stages.len()
    }

    pub fn add(&mut self, work: W, wanted: Priority) {
        match self.stages.get_mut(&work) {
            Some(Stage::Running { again, .. }) => *again = (*again).max(Some(wanted)),
            Some(Stage::Waiting { since, priority }) if *priority >= wanted => *since = Instant::now(),
            _ => {
                self.lane_of(&work).waiting(wanted).push_back(work.clone());
                self.stages.insert(work, Stage::Waiting { since: Instant::now(), priority: wanted });
            }
        }
    }

    fn lane_of(&mut self, work: &W) -> &mut Lane<W> {
        self.lanes.entry(work.lane().into()).or_insert_with(|| Lane {
            new: VecDeque::new(),
            background: VecDeque::new(),
            running: 0,
            running_background: 0,
        })
    }

    /// Starts the next item. The caller enforces `total`; here it only bounds background work.
    pub fn start_next(&mut self, total: usize, per_lane: usize) -> Option<W> {
        let is_background_turn = self.started % BACKGROUND_TURN == BACKGROUND_TURN - 1;
        if is_background_turn && let Some(work) = self.start_background(total, per_lane) {
            return Some(work);
        }
        self.start(Priority::New, per_lane).or_else(|| self.start_background(total, per_lane))
    }

    fn start_background(&mut self, total: usize, per_lane: usize) -> Option<W> {
        if self.running_background >= background_slots(total) {
            return None;
        }
        self.start(Priority::Background, per_lane)
    }

    fn start(&mut self, wanted: Priority, per_lane: usize) -> Option<W> {
        loop {
            self.turn_to_next_lane(wanted, per_lane)?;
            let lane = self.lanes.get_mut(&self.last_lane)?;
            let work = lane.waiting(wanted).pop_front()?;
            let is_still_waiting =
                matches!(self.stages.get(&work), Some(Stage::Waiting { priority, .. }) if *priority == wanted);
            if is_still_waiting {
                lane.running += 1;
                lane.running_background += usize::from(wanted == Priority::Background);
                self.started += 1;
                self.running_background += usize::from(wanted == Priority::Background);
                self.stages.insert(work.clone(), Stage::Running { again: None, priority: wanted });
                return Some(work);
            }
            if lane.is_idle() {
                self.lanes.remove(&self.last_lane);
            }
        }
    }

    /// Moves `last_lane` on to the next lane that has `wanted` work and a free slot. `None` if there is none.
    fn turn_to_next_lane(&mut self, wanted: Priority, per_lane: usize) -> Option<()> {
        let last = self.last_lane.as_str();
        let after = self.lanes.range::<str, _>((Excluded(last), Unbounded));
        let up_to = self.lanes.range::<str, _>((Unbounded, Included(last)));
        let slots = |name| if self.activity.is_alone(name) { per_lane.max(self.sole_lane_limit) } else { per_lane };
        let (name, _) = after.chain(up_to).find(|(name, lane)| lane.can_start(wanted, slots(name)))?;
        self.last_lane.clone_from(name);
        Some(())
    }

    pub fn finish(&mut self, work: W) {
        let Some(Stage::Running { again, priority }) = self.stages.remove(&work) else { return };
        let was_background = usize::from(priority == Priority::Background);
        self.running_background -= was_background;
        if let Some(lane) = self.lanes.get_mut(work.lane()) {
            lane.running -= 1;
            lane.running_background -= was_background;
            if lane.is_idle() {
                self.lanes.remove(work.lane());
            }
        }
        if let Some(again) = again {
            self.add(work, again);
        }
    }

    /// Forgets what has been waiting for `age` or longer. What was running waits again, as its pass has been dropped.
    pub fn keep_recent(&mut self, age: Duration) {
        self.lanes.clear();
        self.running_background = 0;
        for (work, stage) in std::mem::take(&mut self.stages) {
            match stage {
                Stage::Waiting { since, .. } if since.elapsed() >= age => {}
                Stage::Waiting { priority, .. } | Stage::Running { priority, .. } => self.add(work, priority),
            }
        }
    }
}
