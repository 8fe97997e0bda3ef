//! Writes CSV in which text stays text, however a spreadsheet would like to read it.

use csv::{QuoteStyle, WriterBuilder};

use crate::text::printable;

/// What spreadsheets themselves put before a cell that is not to be interpreted.
const GUARD: char = '\'';

/// One line of CSV, with its end.
pub fn line(cells: impl Iterator<Item = String>) -> anyhow::Result<String> {
    // Quotes keep a semicolon from starting a new cell where that is the separator.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(cells.map(|cell| guarded(&printable(&cell))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn guarded(text: &str) -> String {
    if would_be_interpreted(text) { format!("{GUARD}{text}") } else { text.into() }
}

/// The text of a cell that may have come from [`line`].
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix(GUARD).filter(|text| would_be_interpreted(text)).unwrap_or(cell)
}

/// Whether `cell` is in the notation that spreadsheets give a long number, as in `3.52099E+14`.
pub fn is_rounded_number(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once("E+").or(cell.split_once("e+")) else { return false };
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    mantissa.splitn(2, ['.', ',']).all(is_digits) && is_digits(exponent)
}

/// Whether `cell` is what a spreadsheet shows for a formula that has failed, as `#N/A` is.
pub fn is_formula_error(cell: &str) -> bool {
    cell == "#N/A" || (cell.starts_with('#') && cell.ends_with(['!', '?']))
}

/// Whether a spreadsheet would read `text` as a formula, a number, a date or a truth value.
fn would_be_interpreted(text: &str) -> bool {
    let text = text.trim().trim_start_matches(GUARD);
    let is_formula = text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = text.contains(|letter: char| letter.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_digit() || ".,:/+-eE%$() ".contains(letter));
    is_formula || is_number || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_reads_back() {
        for (text, cell) in [
            ("store-17", r#""store-17""#),
            ("", r#""""#),
            ("a;b,\"c\"", r#""a;b,""c""""#),
            ("=HYPERLINK(1)", r#""'=HYPERLINK(1)""#),
            (" @SUM(A1)", r#""' @SUM(A1)""#),
            ("-x", r#""'-x""#),
            ("'=1", r#""''=1""#),
            ("'tis", r#""'tis""#),
            ("0417", r#""'0417""#),
            ("12e4", r#""'12e4""#),
            ("3-4", r#""'3-4""#),
            ("TRUE", r#""'TRUE""#),
            ("2027-03-01T14:00:00Z", r#""2027-03-01T14:00:00Z""#),
        ] {
            assert_eq!(line([text.into()].into_iter()).unwrap(), format!("{cell}\n"));
            assert_eq!(unguarded(&guarded(text)), text);
        }
    }

    #[test]
    fn a_line_break_starts_no_row() {
        assert_eq!(line(["a\r\n=1".into()].into_iter()).unwrap(), "\"a\\r\\n=1\"\n");
    }
}
