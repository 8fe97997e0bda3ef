//! What commands print. Lines are made safe for a terminal here, as callers chose much of their text.

use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::text;

static HAS_READER: AtomicBool = AtomicBool::new(true);

/// Prints our own text unescaped. A closed standard output is no error, so a write to the hub still finishes.
pub fn print(text: &str) {
    let _ = Printer.write(text.as_bytes());
}

/// [`print`] for a library that writes piece by piece. It never fails.
pub struct Printer;

impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if std::io::stdout().write_all(bytes).is_err() {
            HAS_READER.store(false, Ordering::Relaxed);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Whether everything printed so far has arrived.
pub fn has_reader() -> bool {
    HAS_READER.load(Ordering::Relaxed)
}

pub fn say(line: impl AsRef<str>) {
    print(&(text::printable(line.as_ref()) + "\n"));
}

pub fn say_all(lines: &[String]) {
    for line in lines {
        say(line);
    }
}

/// Like [`say`], on standard error.
pub fn note(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line.as_ref()));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Wide,
}

/// The formats of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ListFormat {
    Csv,
    Json,
    Yaml,
    Wide,
}

/// Says which kinds the user may not list, so that an answer is not taken for the whole truth.
pub fn note_left_out(forbidden: &[String]) {
    for why in forbidden {
        note(format!("Left out: {why}"));
    }
}

/// A progress bar on standard error. It shows only on a terminal, and for more than one step.
pub fn progress_bar(steps: usize) -> anyhow::Result<ProgressBar> {
    if steps <= 1 {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}")?;
    Ok(ProgressBar::new(steps as u64).with_style(style))
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::new(Printer);
    serde_json::to_writer_pretty(&mut out, value)?;
    Ok(writeln!(out)?)
}

pub fn print_yaml(value: &impl Serialize) -> anyhow::Result<()> {
    print(&format!("---\n{}", serde_saphyr::to_string(&serde_json::to_value(value)?)?));
    Ok(())
}
