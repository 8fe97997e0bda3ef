//! The CPU time and memory of this process and of those that it started, from the kernel.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;

const CLIENT: &str = "client";
const MILLISECONDS_A_TICK: u64 = 10;

/// The sum of the ticks at `positions` among the words of `line`.
fn time_at(line: &str, positions: &[usize]) -> Option<Duration> {
    let ticks = positions.iter().map(|&position| line.split_whitespace().nth(position)?.parse::<u64>().ok());
    Some(Duration::from_millis(MILLISECONDS_A_TICK * ticks.sum::<Option<u64>>()?))
}

/// A `field` of the kernel's status of a process, such as `VmRSS:`.
pub fn mebibytes(process: u32, field: &str) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"));
    Ok(kibibytes.context("no memory figure")?.parse::<f64>()? / 1024.0)
}

pub struct Process {
    program: String,
    parent: u32,
    pub cpu: Duration,
}

impl Process {
    pub fn read(id: u32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (program, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Self {
            program: program.into(),
            parent: fields.split(' ').nth(1)?.parse().ok()?,
            cpu: time_at(fields, &[11, 12])?,
        })
    }
}

/// By program, with the time that the machine was idle or its host had taken a core away.
#[derive(Default)]
pub struct Cpu(BTreeMap<String, Duration>);

impl Cpu {
    fn so_far() -> anyhow::Result<Self> {
        let (own, machine) = (std::process::id(), std::fs::read_to_string("/proc/stat")?);
        let mut used = BTreeMap::new();
        for (name, time) in [
            (CLIENT, Process::read(own).map(|client| client.cpu)),
            ("(idle)", time_at(&machine, &[4, 5])),
            ("(stolen)", time_at(&machine, &[8])),
        ] {
            used.insert(name.to_owned(), time.with_context(|| format!("no CPU time for {name}"))?);
        }
        let all = std::fs::read_dir("/proc")?
            .filter_map(|entry| Process::read(entry.ok()?.file_name().to_str()?.parse().ok()?));
        for child in all.filter(|process| process.parent == own) {
            *used.entry(child.program).or_default() += child.cpu;
        }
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

    /// The same, to print.
    pub fn table(&self, work: &str, count: usize) -> String {
        let rows = self.each(count).into_iter().map(|(program, time)| format!("{program:>16} {time:7.1}\n"));
        format!("{work}: ms of CPU\n{}", rows.collect::<String>())
    }
}
