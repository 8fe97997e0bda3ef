//! Reads a list of clusters from a CSV, as spreadsheets save it. Pure.

use std::collections::HashMap;
use std::fmt;

use csv::ReaderBuilder;

use crate::cli::spreadsheet::unguarded;
use crate::join::invitation::Invitation;
use crate::join::policy::{Fault, problem_with_label};
use crate::text::{clipped, quoted};

pub const MAX_BYTES: u64 = 8 << 20;
const MAX_CLUSTERS: usize = 20_000;
const MAX_COLUMNS: usize = 256;
/// Titles and empty rows may push the header down so far.
const MAX_HEADER_ROW: usize = 100;
/// Whoever writes one of these headings most likely means a setting.
const NOT_LABELS: [&str; 6] = ["expires", "namespace", "protocol", "replace", "server", "workspace"];
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone, Debug, PartialEq)]
enum Column {
    Cluster,
    ClientId,
    Ttl,
    Label(String),
    /// It has no heading, as spreadsheets leave those at the right.
    Unnamed,
}

impl Column {
    fn headed(heading: &str) -> Self {
        let heading = heading.to_lowercase();
        match heading.replace([' ', '_', '-'], "").as_str() {
            "" => Self::Unnamed,
            "cluster" => Self::Cluster,
            "clientid" => Self::ClientId,
            "ttl" => Self::Ttl,
            _ => Self::Label(heading),
        }
    }

    /// As a [`Fault`] of an invitation names it.
    fn field(&self) -> Option<String> {
        match self {
            Self::Cluster => Some(String::new()),
            Self::ClientId => Some("clientID".into()),
            Self::Ttl => Some("ttl".into()),
            Self::Label(key) => Some(format!("labels.{key}")),
            Self::Unnamed => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    /// From 1, as a spreadsheet numbers it.
    row: usize,
    /// From 0.
    column: usize,
    heading: String,
    problem: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}, column {}", self.row, letters(self.column))?;
        if !self.heading.is_empty() {
            write!(f, " ({})", clipped(&self.heading, 80))?;
        }
        write!(f, ": {}", self.problem)
    }
}

/// A for 0, Z for 25, AA for 26.
fn letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    before.chars().chain(('A'..='Z').nth(column % 26)).collect()
}

pub struct Entry {
    pub row: usize,
    pub invitation: Invitation,
}

pub struct Roster {
    headings: Vec<String>,
    columns: Vec<Column>,
    pub entries: Vec<Entry>,
    pub mistakes: Vec<Mistake>,
}

struct Row {
    number: usize,
    /// Without the spaces around them.
    cells: Vec<String>,
}

impl Roster {
    /// A row's cells go before what `template` has. It fails only if there is nothing to point at.
    pub fn read(bytes: &[u8], template: &Invitation) -> anyhow::Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let Some((separator, header)) = find_header(&text) else {
            anyhow::bail!(
                "none of its first {MAX_HEADER_ROW} rows has a cell \"cluster\", which heads the clusters' names; is it saved as CSV?"
            );
        };
        anyhow::ensure!(header.cells.len() <= MAX_COLUMNS, "it has more than {MAX_COLUMNS} columns");
        let mut roster = Self::headed(&header);
        for row in rows(&text, separator).filter(|row| row.number > header.number && !row.cells.is_empty()) {
            anyhow::ensure!(roster.entries.len() < MAX_CLUSTERS, "it has more than {MAX_CLUSTERS} clusters; split it");
            roster.add(&row, template);
        }
        anyhow::ensure!(
            !roster.entries.is_empty(),
            "it has no cluster below its header, which is row {}",
            header.number
        );
        roster.check_unique(&Column::Cluster, |invitation| &invitation.metadata.name);
        roster.check_unique(&Column::ClientId, |invitation| &invitation.spec.client_id);
        Ok(roster)
    }

    /// A column with a wrong heading is reported once, and its cells are then not read.
    fn headed(header: &Row) -> Self {
        let mut roster =
            Self { headings: header.cells.clone(), columns: Vec::new(), entries: Vec::new(), mistakes: Vec::new() };
        for (position, heading) in header.cells.iter().enumerate() {
            let column = Column::headed(heading);
            let problem = match (&column, roster.position_of(&column)) {
                (Column::Unnamed, _) => None,
                (_, Some(first)) => Some(format!("column {} has this heading too", letters(first))),
                (Column::Label(key), None) if NOT_LABELS.contains(&key.as_str()) => Some(
                    "a column cannot set this, and would become a label; use ttl or a flag, or give the label a prefix"
                        .into(),
                ),
                (Column::Label(key), None) => {
                    problem_with_label(key, "").map(|why| format!("it heads a label, but {why}"))
                }
                _ => None,
            };
            roster.columns.push(if problem.is_some() { Column::Unnamed } else { column });
            if let Some(problem) = problem {
                roster.point_at(header.number, position, problem);
            }
        }
        roster
    }

    fn add(&mut self, row: &Row, template: &Invitation) {
        let mut invitation = template.clone();
        for (position, cell) in row.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let cell = unguarded(cell);
            let spec = &mut invitation.spec;
            match self.columns.get(position).unwrap_or(&Column::Unnamed) {
                Column::Cluster => invitation.metadata.name = cell.into(),
                Column::ClientId if cell.contains(char::REPLACEMENT_CHARACTER) => {
                    self.point_at(row.number, position, "it is not UTF-8; save the file as CSV UTF-8".into());
                }
                Column::ClientId => spec.client_id = cell.into(),
                Column::Ttl => match clipped(cell, 80).parse() {
                    Ok(ttl) => spec.ttl = Some(ttl),
                    Err(problem) => self.point_at(row.number, position, problem),
                },
                Column::Label(key) => drop(spec.labels.insert(key.clone(), cell.into())),
                Column::Unnamed if self.headings.get(position).is_some_and(|heading| !heading.is_empty()) => {}
                Column::Unnamed => {
                    self.point_at(row.number, position, format!("{} stands under no heading", quoted(cell)));
                    // One is enough to show a row that has slipped.
                    break;
                }
            }
        }
        self.entries.push(Entry { row: row.number, invitation });
    }

    fn check_unique(&mut self, column: &Column, value_of: fn(&Invitation) -> &String) {
        let Some(position) = self.position_of(column) else { return };
        let mut first_rows = HashMap::new();
        let mut repeats = Vec::new();
        for Entry { row, invitation } in &self.entries {
            let value = value_of(invitation);
            let first = *first_rows.entry(value).or_insert(*row);
            if first != *row && !value.is_empty() {
                repeats.push((*row, format!("{} is in row {first} too", quoted(value))));
            }
        }
        for (row, problem) in repeats {
            self.point_at(row, position, problem);
        }
    }

    /// Records a fault of the invitation in `row`, at its own column or else at the cluster's name.
    pub fn report(&mut self, row: usize, fault: Fault) {
        let own = self.columns.iter().position(|column| column.field().as_ref() == Some(&fault.field));
        let position = own.or(self.position_of(&Column::Cluster)).unwrap_or_default();
        self.point_at(row, position, fault.problem);
    }

    pub fn label_keys(&self) -> Vec<&str> {
        self.columns
            .iter()
            .filter_map(|column| if let Column::Label(key) = column { Some(key.as_str()) } else { None })
            .collect()
    }

    fn position_of(&self, wanted: &Column) -> Option<usize> {
        self.columns.iter().position(|column| column == wanted)
    }

    fn point_at(&mut self, row: usize, column: usize, problem: String) {
        let heading = self.headings.get(column).cloned().unwrap_or_default();
        self.mistakes.push(Mistake { row, column, heading, problem });
    }
}

/// The first row with a cell "cluster", and the separator that gives it one.
fn find_header(text: &str) -> Option<(u8, Row)> {
    let is_header = |row: &Row| row.cells.iter().any(|cell| Column::headed(cell) == Column::Cluster);
    let mut candidates = Vec::new();
    for separator in SEPARATORS {
        let header = rows(text, separator).take_while(|row| row.number <= MAX_HEADER_ROW).find(is_header);
        candidates.extend(header.map(|header| (separator, header)));
    }
    candidates.into_iter().min_by_key(|(_, header)| header.number)
}

/// Each without the empty cells at its end.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut number = 0;
    // Text in memory, with rows of any length, cannot fail to read.
    reader.into_records().map_while(Result::ok).map(move |record| {
        // The reader passes over empty lines, but a spreadsheet numbers them.
        let start = record.position().and_then(|position| usize::try_from(position.byte()).ok()).unwrap_or_default();
        number += 1 + text.bytes().skip(start).take_while(|byte| *byte == b'\n').count();
        let mut cells: Vec<_> = record.iter().map(|cell| without_padding(cell).to_owned()).collect();
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        Row { number, cells }
    })
}

/// People who type a CSV put a space after each comma, even before a quote.
fn without_padding(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|_| cell.starts_with(' ')).map_or(trimmed, str::trim)
}

#[cfg(test)]
mod tests;
