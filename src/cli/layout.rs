//! How a command prints a list. A row is kept only as the text that is printed of it, as a hub may have very many.

use std::io::{BufWriter, Write};

use serde::{Serialize, Serializer};

use super::output::{ListFormat, Printer, note, print, print_json, say};
use super::spreadsheet;
use crate::api::rows::{Column, Field};
use crate::api::table;
use crate::runtime::clock;

/// It separates the cells of a table's row, which have no control characters.
const SEPARATOR: &str = "\t";
/// The most that a column is padded to.
const WIDEST_COLUMN: usize = 200;

/// How the rows of a list are shown.
pub struct Layout<R: 'static> {
    pub columns: &'static [Column<R>],
    /// The columns of a CSV, where nothing is shortened.
    pub fields: &'static [Field<R>],
    /// What to say instead of a table that has no rows.
    pub if_empty: &'static str,
}

/// One row: the cells of a table, a line of CSV, or else JSON, as which it serializes.
pub struct Rendered(Box<str>);

impl Serialize for Rendered {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(&mut serde_json::Deserializer::from_str(&self.0), serializer)
    }
}

impl<R> Layout<R> {
    /// This layout for a user whose lists were partly `forbidden`, and who must not be told that there is nothing.
    pub fn given(&self, forbidden: &[String]) -> Self {
        let if_empty = if forbidden.is_empty() { self.if_empty } else { "None among what you may list." };
        Self { columns: self.columns, fields: self.fields, if_empty }
    }

    pub fn print(&self, format: Option<ListFormat>, rows: &[R]) -> anyhow::Result<()>
    where
        R: Serialize,
    {
        let rows: Vec<_> = rows.iter().map(|row| self.render(format, row, row)).collect::<Result<_, _>>()?;
        self.print_rendered(format, &rows, &rows)
    }

    /// `data` is the same row for JSON and YAML.
    pub fn render(&self, format: Option<ListFormat>, row: &R, data: &impl Serialize) -> anyhow::Result<Rendered> {
        let now = clock::now();
        let text = match format {
            Some(ListFormat::Csv) => spreadsheet::line(self.fields.iter().map(|(_, value)| value(row)))?,
            Some(ListFormat::Json | ListFormat::Yaml) => serde_json::to_string(data)?,
            Some(ListFormat::Wide) | None => self.cells(format, |column| table::cell(column, row, now)),
        };
        // A copy has no spare capacity.
        Ok(Rendered(text.as_str().into()))
    }

    /// Prints `rows` as a table or CSV, or else `document`, which has the same rows for JSON and YAML.
    pub fn print_rendered(
        &self,
        format: Option<ListFormat>,
        rows: &[Rendered],
        document: &impl Serialize,
    ) -> anyhow::Result<()> {
        match format {
            Some(ListFormat::Csv) => {
                print(&spreadsheet::line(self.fields.iter().map(|&(name, _)| name.into()))?);
                rows.iter().for_each(|row| print(&row.0));
            }
            Some(ListFormat::Json) => print_json(document)?,
            Some(ListFormat::Yaml) => {
                let mut out = BufWriter::new(Printer);
                writeln!(out, "---")?;
                serde_saphyr::to_io_writer(&mut out, document)?;
            }
            Some(ListFormat::Wide) | None if rows.is_empty() => note(self.if_empty),
            Some(ListFormat::Wide) | None => Table::default().print_rows(self, format, rows),
        }
        Ok(())
    }

    fn cells(&self, format: Option<ListFormat>, cell: impl Fn(&Column<R>) -> String) -> String {
        let shown = self.columns.iter().filter(|column| format == Some(ListFormat::Wide) || !column.is_wide);
        shown.map(cell).collect::<Vec<_>>().join(SEPARATOR)
    }
}

/// A table that can be printed in instalments.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn print_rows<R>(&mut self, layout: &Layout<R>, format: Option<ListFormat>, rows: &[Rendered]) {
        let head = layout.cells(format, |column| column.name.to_uppercase());
        let is_first_instalment = self.widths.is_empty();
        self.widths.resize(head.split(SEPARATOR).count(), 0);
        let lines = || is_first_instalment.then_some(head.as_str()).into_iter().chain(rows.iter().map(|row| &*row.0));
        for line in lines() {
            for (width, cell) in self.widths.iter_mut().zip(line.split(SEPARATOR)) {
                *width = cell.chars().count().min(WIDEST_COLUMN).max(*width);
            }
        }
        for line in lines() {
            let cells = line.split(SEPARATOR).zip(&self.widths);
            say(cells.map(|(cell, &width)| format!("{cell:width$}   ")).collect::<String>().trim_end());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_rendered_row_is_the_same_data_in_json_and_in_yaml() {
        let layout = Layout::<Value> { columns: &[], fields: &[], if_empty: "" };
        let rows = [
            json!({ "labels": {}, "exports": [], "at": null, "note": "yes\n\t- 0417" }),
            json!({ "a": [{ "b": "1" }] }),
        ];
        for rows in [&rows[..], &[]] {
            let rendered: Vec<_> =
                rows.iter().map(|row| layout.render(Some(ListFormat::Yaml), row, row).unwrap()).collect();
            assert_eq!(serde_json::to_value(&rendered).unwrap(), json!(rows));
            let yaml = serde_saphyr::to_string(&rendered).unwrap();
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), json!(rows), "{yaml}");
        }
    }
}
