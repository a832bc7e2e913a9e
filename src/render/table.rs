//! Tables as aligned text, since chat apps have none.

use unicode_width::UnicodeWidthStr;

/// A wider cell overflows its column instead of padding every other row.
const MAX_COLUMN_WIDTH: usize = 40;
/// Cells that a text may have beyond one for every two bytes.
const SPARE_CELLS: usize = 2000;

/// The parser fills each short row up to its table's width, so a few kilobytes can stand for
/// millions of cells. The tables of such a text stay as they were written.
pub fn are_affordable(markdown: &str) -> bool {
    let (mut columns, mut cells) = (0, 0);
    for line in markdown.lines().flat_map(|line| line.split('\r')) {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line.contains('|') && line.chars().all(|c| "|-:>".contains(c) || c.is_whitespace()) {
            columns = columns.max(line.split('|').filter(|cell| cell.contains('-')).count());
        }
        cells += columns;
    }
    cells <= markdown.len() / 2 + SPARE_CELLS
}

/// The parser drops the cells that a row has beyond the header's, as when code in it holds a `|`.
pub fn has_surplus_cells(source: &str) -> bool {
    let cells = |row: &str| row.replace("\\|", "").trim_matches(['|', ' ', '\t', '\r', '>']).matches('|').count();
    let header = source.lines().nth(1).map_or(0, cells);
    source.lines().any(|row| cells(row) > header)
}

pub fn lay_out(rows: &[Vec<String>]) -> String {
    let columns = rows.first().map_or(0, Vec::len);
    let widths: Vec<usize> = (0..columns)
        .map(|column| {
            let widest = rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
            widest.unwrap_or(0).min(MAX_COLUMN_WIDTH)
        })
        .collect();
    let line = |row: &Vec<String>| {
        let padded =
            row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width())));
        padded.collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join("-+-");
    lines.insert(lines.len().min(1), rule);
    lines.join("\n")
}
