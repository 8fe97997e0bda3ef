//! The CPU time of this process and of those that it started, from the kernel.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;

const TICK: Duration = Duration::from_millis(10);
const CLIENT: &str = "client";

/// The process's program, and the time that it has run for.
pub fn of_process(id: u32) -> anyhow::Result<(String, Duration)> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (program, fields) = stat.split_once('(').and_then(|(_, rest)| rest.rsplit_once(") ")).context("no program")?;
    let user_and_system = fields.split(' ').skip(11).take(2).map(str::parse::<u32>);
    Ok((program.into(), TICK * user_and_system.sum::<Result<u32, _>>()?))
}

/// By program, with the time that the machine was idle or its host had taken a core away.
#[derive(Default)]
pub struct Cpu(BTreeMap<String, Duration>);

impl Cpu {
    fn so_far() -> anyhow::Result<Self> {
        let own = std::process::id();
        let mut used = BTreeMap::from([(CLIENT.into(), of_process(own)?.1)]);
        for child in std::fs::read_to_string(format!("/proc/{own}/task/{own}/children"))?.split_whitespace() {
            let (program, time) = of_process(child.parse()?)?;
            *used.entry(program).or_default() += time;
        }
        let machine = std::fs::read_to_string("/proc/stat")?;
        let ticks =
            |field| machine.split_whitespace().nth(field).context("no CPU figure")?.parse::<u32>().context("no number");
        used.extend([("(idle)".into(), TICK * ticks(4)? + TICK * ticks(5)?), ("(stolen)".into(), TICK * ticks(8)?)]);
        Ok(Self(used))
    }

    /// Adds what is used while `work` runs.
    pub async fn count<T>(&mut self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let (before, result, after) = (Self::so_far()?, work.await?, Self::so_far()?);
        for (program, time) in after.0 {
            let used = time.saturating_sub(before.0.get(&program).copied().unwrap_or_default());
            *self.0.entry(program).or_default() += used;
        }
        Ok(result)
    }

    /// In milliseconds for each of `count` pieces of work, without the programs that did nothing.
    pub fn each(&self, count: usize) -> BTreeMap<String, f64> {
        let busy = self.0.iter().filter(|(_, time)| !time.is_zero());
        busy.map(|(program, time)| (program.clone(), time.as_secs_f64() * 1e3 / count as f64)).collect()
    }
}
