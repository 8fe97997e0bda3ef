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

#[derive(Clone, Copy)]
pub enum DataFormat {
    Json,
    Yaml,
}

impl Format {
    /// `None` if the output is for people.
    pub fn for_programs(output: Option<Self>) -> Option<DataFormat> {
        match output? {
            Self::Json => Some(DataFormat::Json),
            Self::Yaml => Some(DataFormat::Yaml),
            Self::Wide => None,
        }
    }
}

pub fn print_data(format: DataFormat, value: &impl Serialize) -> anyhow::Result<()> {
    match format {
        DataFormat::Json => print(&(serde_json::to_string_pretty(value)? + "\n")),
        DataFormat::Yaml => print(&format!("---\n{}", serde_saphyr::to_string(&serde_json::to_value(value)?)?)),
    }
    Ok(())
}

/// A table that can be printed in instalments.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn print_rows<R: Row>(&mut self, rows: &[R], is_wide: bool) {
        let columns: Vec<_> = R::COLUMNS.iter().filter(|column| is_wide || !column.is_wide).collect();
        let now = clock::now();
        let mut lines = Vec::new();
        let is_first_instalment = self.widths.is_empty();
        if is_first_instalment {
            lines.push(columns.iter().map(|column| column.name.to_uppercase()).collect());
        }
        for row in rows {
            lines.push(columns.iter().map(|column| table::cell(column, row, now)).collect());
        }
        self.print(&lines);
    }

    pub fn print(&mut self, lines: &[Vec<String>]) {
        for cells in lines {
            self.widths.resize(self.widths.len().max(cells.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(cells) {
                *width = cell.chars().count().max(*width);
            }
        }
        for cells in lines {
            let padded: String =
                cells.iter().zip(&self.widths).map(|(cell, &width)| format!("{cell:0$}   ", width.min(200))).collect();
            say(padded.trim_end());
        }
    }
}
