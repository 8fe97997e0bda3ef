//! What the command line says about one integration.

use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::runtime::clock::parse_duration;

pub struct Config {
    pub enabled: bool,
    pub standalone: bool,
    pub observe: bool,
    pub flags: Flags,
}

/// A parsed command line, from which each integration reads the flags that it declared.
#[derive(Clone)]
pub struct Flags(Arc<ArgMatches>);

impl Flags {
    /// The flags of `T`, for a row of the table to declare.
    pub fn declare<T: Args>() -> Vec<Arg> {
        let command = T::augment_args(Command::default());
        // Their place in the help is the real command's to give.
        command.get_arguments().map(|flag| flag.clone().display_order(None)).collect()
    }

    pub fn read<T: FromArgMatches>(&self) -> anyhow::Result<T> {
        Ok(T::from_arg_matches(&self.0)?)
    }

    /// `flag` as it would be typed, unless it has its default value.
    pub fn to_argument(&self, flag: &Arg) -> Option<String> {
        let id = flag.get_id().as_str();
        let name = flag.get_long()?;
        if matches!(flag.get_action(), ArgAction::SetTrue) {
            return self.0.get_flag(id).then(|| format!("--{name}"));
        }
        let values: Vec<_> = self.0.get_raw(id)?.collect();
        if flag.get_default_values() == values {
            return None;
        }
        Some(format!("--{name}={}", values.join(",".as_ref()).display()))
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone().into()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Adds no flag: a command takes those from the table.
impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// Parses a flag's duration.
pub fn at_least<const SECONDS: u64>(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text)?;
    if duration.as_secs() < SECONDS {
        return Err(format!("it must be at least {SECONDS}s"));
    }
    Ok(duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Args)]
    struct Example {
        #[arg(long)]
        switch: bool,
        #[arg(long, default_value = "usual")]
        place: String,
    }

    #[test]
    fn flags_are_passed_on_as_they_were_typed() {
        let declared = Flags::declare::<Example>();
        for (typed, expected) in
            [("", ""), ("--switch", "--switch"), ("--place usual", ""), ("--place x --switch", "--switch --place=x")]
        {
            let command = Command::new("test").no_binary_name(true).args(&declared);
            let flags = Flags::from_arg_matches(&command.get_matches_from(typed.split_whitespace())).unwrap();
            let arguments: Vec<_> = declared.iter().filter_map(|flag| flags.to_argument(flag)).collect();
            assert_eq!(arguments.join(" "), expected);
        }
    }
}
