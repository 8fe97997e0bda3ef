//! What the operator's verbs share: finding what is meant, and doing it to many at once.

pub mod inbox;
pub mod targets;

use futures::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};

use super::connection::Connection;
use super::{note, say};
use crate::client::{Client, ErrorKind};
use crate::integrations::ocm::choice::{MIN_KEY_DIGITS, Picks};

const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Writing {
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Check everything, your rights included, and change nothing
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_default_value = true, value_name = "BOOL")]
    pub dry_run: std::primitive::bool,
    #[command(flatten)]
    connection: Connection,
}

impl Writing {
    pub async fn open(&self) -> anyhow::Result<Client> {
        Ok(self.connection.open().await?.dry_run(self.dry_run))
    }

    /// Marks a line that reports a write.
    pub fn done(&self, line: String) -> String {
        if self.dry_run { line + " (dry run)" } else { line }
    }
}

/// Tells an OCM cluster's CSRs apart.
#[derive(clap::Args)]
pub struct Picking {
    /// OCM: only the CSRs with one of these subject common names
    #[arg(long, value_delimiter = ',', value_name = "CN,...")]
    requesters: Vec<String>,
    /// OCM: only the CSRs whose key has this fingerprint, or its first 16 digits
    #[arg(long, value_parser = fingerprint, value_name = "FINGERPRINT")]
    key: Option<String>,
}

impl Picking {
    pub fn picks(&self, any_caller: bool) -> Picks {
        Picks { requesters: self.requesters.clone(), key: self.key.clone(), any_caller }
    }
}

fn fingerprint(text: &str) -> Result<String, String> {
    let digits = text.to_lowercase().trim_start_matches("sha256:").to_owned();
    let is_valid = digits.len() >= MIN_KEY_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_valid.then_some(digits).ok_or_else(|| format!("it must be at least {MIN_KEY_DIGITS} hex digits"))
}

/// What one target's turn has to say, whether or not it succeeds.
pub type Lines = Vec<String>;

/// Acts on every target. One failure stops no other, and fails the command at the end.
pub async fn for_each<T>(targets: &[T], act: impl AsyncFn(&T, &mut Lines) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}")?;
    let progress = if targets.len() > 1 {
        ProgressBar::new(targets.len() as u64).with_style(style)
    } else {
        ProgressBar::hidden()
    };
    let turn = async |target| {
        let mut lines = Lines::new();
        let result = act(target, &mut lines).await;
        (lines, result)
    };
    let (mut turns, mut errors) = (futures::stream::iter(targets).map(turn).buffer_unordered(AT_ONCE), Vec::new());
    while let Some((lines, result)) = turns.next().await {
        progress.suspend(|| lines.iter().for_each(say));
        progress.inc(1);
        errors.extend(result.err());
    }
    progress.finish_and_clear();
    match errors.len() {
        0 => Ok(()),
        1 if targets.len() == 1 => Err(errors.remove(0)),
        failed => {
            errors.iter().for_each(|error| note(format!("{error:#}")));
            anyhow::bail!("{failed} of {} failed", targets.len())
        }
    }
}

/// Other controllers write to the same objects, so a conflict only means: read again.
pub async fn despite_conflicts(
    lines: &mut Lines,
    attempt: impl AsyncFn(&mut Lines) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut result = Ok(());
    for _ in 0..10 {
        lines.clear();
        result = attempt(lines).await;
        if !result.as_ref().is_err_and(|error| ErrorKind::of(error) == ErrorKind::Conflict) {
            break;
        }
    }
    result
}
