//! The same burst by hubgate and by the bare writer: how long each took, and where the CPU went.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::cpu::Cpu;

/// One writer's rounds.
#[derive(Default)]
pub struct Rounds {
    times: Vec<Duration>,
    cpu: Cpu,
}

impl Rounds {
    /// `burst` returns its own time.
    pub async fn run(&mut self, burst: impl Future<Output = anyhow::Result<Duration>>) -> anyhow::Result<()> {
        self.times.push(self.cpu.count(burst).await?);
        Ok(())
    }
}

pub struct Race {
    pub count: usize,
    pub width: usize,
    pub hubgate: Rounds,
    pub bare: Rounds,
}

impl Race {
    pub fn new(count: usize, width: usize) -> Self {
        Self { count, width, hubgate: Rounds::default(), bare: Rounds::default() }
    }

    pub fn rates(&self, rounds: &Rounds) -> Vec<f64> {
        rounds.times.iter().map(|time| self.count as f64 / time.as_secs_f64()).collect()
    }

    pub fn cost(&self, measure: &str) -> Cost {
        let each = |rounds: &Rounds| rounds.cpu.each(self.count * rounds.times.len());
        Cost { measure: measure.into(), hubgate: each(&self.hubgate), bare: each(&self.bare) }
    }
}

/// Milliseconds of CPU for each piece of a burst, by program.
#[derive(Serialize)]
pub struct Cost {
    measure: String,
    hubgate: BTreeMap<String, f64>,
    bare: BTreeMap<String, f64>,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: ms of CPU each, for what is measured and for what it is compared with", self.measure)?;
        self.hubgate.iter().try_for_each(|(program, ours)| {
            writeln!(f, "{program:>16} {ours:7.2} {:7.2}", self.bare.get(program).unwrap_or(&0.0))
        })
    }
}
