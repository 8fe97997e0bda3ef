//! Random choices that follow from a seed alone, on every machine and with every version of our dependencies.

use crate::support::fleet::sha256;

pub struct Dice {
    seed: String,
    rolls: usize,
}

impl Dice {
    pub fn new(seed: &str) -> Self {
        Self { seed: seed.into(), rolls: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rolls += 1;
        let hash = sha256(&format!("{} {}", self.seed, self.rolls));
        usize::from_str_radix(&hash[..7], 16).unwrap() % limit
    }

    /// List a choice twice to make it twice as likely.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// `None` if there is nothing to pick.
    pub fn pick_among<T: Copy>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| self.pick(&choices))
    }
}
