//! The bar chart in `docs/performance.md`.

use std::fmt::Write;

const LABELS_WIDTH: f64 = 230.0;
const LONGEST_BAR: f64 = 420.0;
const ROW_HEIGHT: usize = 26;

/// Writes `target/round-trip.svg`, with each time as a multiple of the first.
pub fn save(rows: &[(&str, f64)]) {
    let (slowest, height) = (rows.iter().map(|row| row.1).fold(0.0, f64::max), ROW_HEIGHT * rows.len() + 16);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" rx="8" fill="#fff"/>
"##
    );
    for (index, (name, time)) in rows.iter().enumerate() {
        let (top, width, ratio) = (12 + ROW_HEIGHT * index, LONGEST_BAR * time / slowest, time / rows[0].1);
        let colour = if name.starts_with("Bridge") { "#4253d8" } else { "#98a0b3" };
        let (label, baseline, bar_end) = (name.replace('`', ""), top + 14, LABELS_WIDTH + width + 6.0);
        writeln!(
            svg,
            r#"<text x="12" y="{baseline}">{label}</text><rect x="{LABELS_WIDTH}" y="{top}" width="{width:.0}" height="18" rx="3" fill="{colour}"/><text x="{bar_end:.0}" y="{baseline}">{ratio:.2}×</text>"#
        )
        .unwrap();
    }
    std::fs::write(testkit::codex::repository().join("target/round-trip.svg"), svg + "</svg>\n").unwrap();
}
