//! The results as one SVG: each figure against its target, and below them the latency histograms.

use crate::latencies::Histogram;
use crate::report::{Figure, Report, Target};

const WIDTH: f64 = 900.0;
const ROW: f64 = 24.0;
const LABELS_END: f64 = 390.0;
/// The length of a bar that is exactly on target.
const ON_TARGET: f64 = 170.0;
const LONGEST_BAR: f64 = 1.9 * ON_TARGET;
/// The histograms share one logarithmic axis, in milliseconds.
const DECADES: [f64; 6] = [0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0];
const DECADE_WIDTH: f64 = 84.0;
const MET: &str = "#2b7bba";
const MISSED: &str = "#d1603d";
const GREY: &str = "#777";

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{content}</text>"#) + "\n"
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#) + "\n"
}

/// `None` for a figure with no target to scale it by.
fn bar(figure: &Figure) -> Option<impl FnOnce(f64) -> String> {
    let (sign, limit) = match figure.target {
        Target::AtMost(limit) if limit > 0.0 => ('≤', limit),
        Target::AtLeast(limit) => ('≥', limit),
        _ => return None,
    };
    let length = (figure.value / limit * ON_TARGET).min(LONGEST_BAR);
    let label = format!("{} (target {sign} {limit})", figure.shown(figure.value));
    Some(move |y: f64| {
        text(LABELS_END - 8.0, y, "end", &figure.measure)
            + &rectangle(LABELS_END, y - 12.0, length, 16.0, if figure.missed { MISSED } else { MET })
            + &rectangle(LABELS_END + ON_TARGET, y - 16.0, 1.5, ROW, "#000")
            + &text(LABELS_END + length.max(ON_TARGET) + 8.0, y, "start", &label)
    })
}

fn position(milliseconds: f64) -> f64 {
    LABELS_END + (milliseconds.log10() + 1.5).max(0.0) * DECADE_WIDTH
}

fn ridge(histogram: &Histogram, y: f64) -> String {
    let colour = if histogram.name.ends_with("bare writer") { GREY } else { MET };
    let bars = histogram.buckets.iter().map(|bucket| {
        let height = (bucket.count as f64 / histogram.tallest() as f64 * (ROW - 4.0)).max(1.0);
        let left = position(bucket.above_ms);
        rectangle(left, y + 4.0 - height, position(bucket.up_to_ms) - left, height, colour)
    });
    text(LABELS_END - 8.0, y, "end", &histogram.name) + &bars.collect::<String>()
}

pub fn svg(report: &Report) -> String {
    let mut y = 0.0;
    let mut next_row = || {
        y += ROW;
        y
    };
    let mut body = text(WIDTH / 2.0, next_row(), "middle", &format!("hubgate on {}", report.machine));
    body += &text(LABELS_END + ON_TARGET, next_row(), "middle", "target");
    body.extend(report.figures.iter().filter_map(bar).map(|draw| draw(next_row())));
    next_row();
    let top = next_row();
    for decade in DECADES {
        body += &text(position(decade), top, "middle", &format!("{decade} ms"));
        body += &rectangle(position(decade), top + 6.0, 0.5, ROW * report.histograms.len() as f64, GREY);
    }
    body.extend(report.histograms.iter().map(|histogram| ridge(histogram, next_row())));
    let height = next_row();
    let head = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">"#
    );
    format!("{head}\n{}{body}</svg>\n", rectangle(0.0, 0.0, WIDTH, height, "#fff"))
}
