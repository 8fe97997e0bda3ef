//! The results: each is printed as it comes, and all are kept for the JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::calls::Calls;
use crate::latencies::{Histogram, Latencies};
use crate::race::{Cost, Race};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Serialize)]
pub struct Figure {
    pub measure: String,
    pub value: f64,
    pub unit: &'static str,
    pub target: Target,
    pub missed: bool,
    pub detail: String,
}

impl Figure {
    /// With three or more significant digits, and its unit.
    pub fn shown(&self, value: f64) -> String {
        let decimals = if value == 0.0 { 0 } else { [10.0, 100.0].into_iter().filter(|&step| value < step).count() };
        format!("{value:.decimals$}{}", self.unit)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = match self.target {
            Target::None => String::new(),
            Target::AtMost(limit) => format!("at most {limit}{}", self.unit),
            Target::AtLeast(limit) => format!("at least {limit}{}", self.unit),
        };
        let missed = if self.missed { ", missed" } else { "" };
        write!(f, "| {} | {}{missed} | {target} | {} |", self.measure, self.shown(self.value), self.detail)
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub machine: String,
    pub figures: Vec<Figure>,
    pub costs: Vec<Cost>,
    /// Where the calls and the CPU of each contender went, as text.
    pub profiles: Vec<String>,
    pub histograms: Vec<Histogram>,
    /// hubgate's calls in the last round of each burst.
    calls: BTreeMap<&'static str, Calls>,
}

impl Report {
    pub fn on(machine: String) -> Self {
        Self { machine, ..Self::default() }
    }

    pub fn figure(&mut self, measure: &str, value: f64, unit: &'static str, target: Target, detail: &str) {
        let is_met = match target {
            Target::None => true,
            Target::AtMost(limit) => value <= limit,
            Target::AtLeast(limit) => value >= limit,
        };
        let figure = Figure { measure: measure.into(), value, unit, target, missed: !is_met, detail: detail.into() };
        println!("{figure}");
        self.figures.push(figure);
    }

    pub fn calls(&mut self, burst: &'static str, calls: Calls) {
        self.calls.insert(burst, calls);
    }

    /// One quantile of `times`, which `measure` names.
    pub fn quantile(&mut self, measure: &str, times: &Latencies, share: f64, target: Target) {
        let (median, slowest) = (times.quantile(0.5), times.quantile(1.0));
        let detail = format!("median {median:.2} ms, slowest {slowest:.0} ms of {}", times.count());
        self.figure(measure, times.quantile(share), " ms", target, &detail);
        let name = [", median", ", p99"].into_iter().fold(measure, str::trim_end_matches);
        self.histograms.push(times.histogram(name));
    }

    pub fn medians(&mut self, measure: &str, [hubgate, bare]: [Latencies; 2], target: Target) {
        let (ours, theirs) = (hubgate.quantile(0.5), bare.quantile(0.5));
        let detail = format!("{ours:.1} ms against {theirs:.1} ms, {} each", hubgate.count());
        self.figure(&format!("{measure}, median"), ours / theirs, " x", target, &detail);
        self.histograms.push(hubgate.histogram(&format!("{measure}: hubgate")));
        self.histograms.push(bare.histogram(&format!("{measure}: bare writer")));
    }

    /// The median of the ratios that the rounds gave, each of a figure of hubgate's to the one that it is compared with.
    pub fn ratios(&mut self, measure: &str, [ours, theirs]: [Vec<f64>; 2], unit: &str, target: Target) {
        let (ratio, range) = median_and_range(ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect());
        let [ours, theirs] =
            [ours, theirs].map(median_and_range).map(|(median, range)| format!("{median:.1}{unit} ({range})"));
        self.figure(measure, ratio, " x", target, &format!("{range}; {ours} against {theirs}"));
    }

    pub fn race(&mut self, measure: &str, race: &Race, target: Target) {
        let measure = format!("{measure}, {} at once", race.width);
        self.ratios(&measure, [&race.hubgate, &race.bare].map(|rounds| race.rates(rounds)), "/s", target);
        self.costs.push(race.cost(&measure));
    }
}

/// The median of some runs, and their range in words.
pub fn median_and_range(mut values: Vec<f64>) -> (f64, String) {
    values.sort_by(f64::total_cmp);
    let middle = (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0;
    (middle, format!("{:.2} to {:.2}", values[0], values[values.len() - 1]))
}
