//! What commands print. Lines are made safe for a terminal here, as callers chose much of their text.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ValueEnum;
use serde::Serialize;

use crate::api::rows::Row;
use crate::api::table;
use crate::runtime::clock;
use crate::text;

static HAS_READER: AtomicBool = AtomicBool::new(true);

/// Text of our own making. A reader that has gone away is no reason to abandon a write to the hub.
pub fn print(text: &str) {
    if std::io::stdout().write_all(text.as_bytes()).is_err() {
        HAS_READER.store(false, Ordering::Relaxed);
    }
}

/// Whether everything printed so far has arrived.
pub fn has_reader() -> bool {
    HAS_READER.load(Ordering::Relaxed)
}

pub fn say(line: impl AsRef<str>) {
    print(&(text::printable(line.as_ref()) + "\n"));
}

/// Like [`say`], on standard error.
pub fn note(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line.as_ref()));
}

/// `word` as a shell reads it back.
pub fn shell_word(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/@=".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Wide,
}

/// Prints `value` if `format` is one for programs, and says whether it was.
pub fn print_data(format: Option<Format>, value: &impl Serialize) -> anyhow::Result<bool> {
    match format {
        Some(Format::Json) => print(&(serde_json::to_string_pretty(value)? + "\n")),
        Some(Format::Yaml) => print(&format!("---\n{}", serde_saphyr::to_string(&serde_json::to_value(value)?)?)),
        Some(Format::Wide) | None => return Ok(false),
    }
    Ok(true)
}

/// A table that can be printed in instalments.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn print_rows<R: Row>(&mut self, rows: &[R], is_wide: bool) {
        let (columns, now) = (|| R::COLUMNS.iter().filter(|column| is_wide || !column.is_wide), clock::now());
        let header = self.widths.is_empty().then(|| columns().map(|column| column.name.to_uppercase()).collect());
        let lines = rows.iter().map(|row| columns().map(|column| table::cell(column, row, now)).collect());
        self.print(&header.into_iter().chain(lines).collect::<Vec<_>>());
    }

    pub fn print(&mut self, lines: &[Vec<String>]) {
        for cells in lines {
            self.widths.resize(self.widths.len().max(cells.len()), 0);
            self.widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        for cells in lines {
            let padded: String =
                cells.iter().zip(&self.widths).map(|(cell, &width)| format!("{cell:0$}   ", width.min(200))).collect();
            say(padded.trim_end());
        }
    }
}
