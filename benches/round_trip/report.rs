pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// A Markdown table with each figure as a multiple of the first.
pub fn table<'a>(title: &str, unit: &str, rows: impl IntoIterator<Item = (&'a str, f64)>) {
    let rows: Vec<_> = rows.into_iter().collect();
    println!("\n{title}\n\n| | {unit} | ratio |\n|---|--:|--:|");
    for (name, value) in &rows {
        println!("| {name} | {value:.1} | {:.2} |", value / rows[0].1);
    }
}
