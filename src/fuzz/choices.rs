//! Turns a fuzzer's bytes into choices, so that every input is a case that reaches a decision.

use std::time::Duration;

use jiff::SignedDuration;

use crate::runtime::clock::Timestamp;

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const SILENT_AFTER: Duration = Duration::from_secs(3600);

/// Once the bytes run out, each choice is its first, which is the plain case.
pub struct Choices<'a>(std::slice::Iter<'a, u8>);

impl<'a> Choices<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(input.iter())
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub fn flag(&mut self) -> bool {
        self.pick(&[false, true])
    }

    /// For what ends a decision early, and would hide the rest if it were common.
    pub fn rarely(&mut self) -> bool {
        self.byte() >= 240
    }

    /// Mostly one of `usual`, so that names meet; otherwise any text.
    pub fn text(&mut self, usual: &[&str]) -> String {
        if !self.rarely() {
            return self.pick(usual).into();
        }
        let length = self.byte();
        let bytes: Vec<_> = self.0.by_ref().take(length.into()).copied().collect();
        String::from_utf8_lossy(&bytes).into()
    }

    pub fn texts(&mut self, usual: &[&str]) -> Vec<String> {
        (0..self.pick(&[1, 2, 0])).map(|_| self.text(usual)).collect()
    }

    /// Around the edges of silence and of the present.
    pub fn time(&mut self) -> Timestamp {
        NOW - SignedDuration::from_secs(self.pick(&[0, 1, 3599, 3600, 86_400, -1]))
    }

    fn byte(&mut self) -> u8 {
        self.0.next().copied().unwrap_or_default()
    }
}

pub fn is_recent(time: Timestamp) -> bool {
    time + SILENT_AFTER > NOW
}
