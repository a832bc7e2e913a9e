//! Memory Forest: private Markdown in layers, and routes into it. A route is never a body.

mod check;
mod document;
mod index;
mod layout;
mod starter;
mod walk;
mod words;

use std::path::Path;

pub use check::{Finding, check};
use index::{Hit, Index};
pub use layout::LAYERS;
use layout::Place;
use serde_json::{Value, json};
pub use starter::init;

use crate::model::problem::Problem;

/// The answer of `memory route`, in the helper contract. `state` is where the index may be kept.
pub fn route(root: &Path, state: &Path, query: &str, limit: usize) -> Result<Value, Problem> {
    let mut documents = Vec::new();
    walk::walk(root, |path, metadata| {
        if metadata.is_file() && Place::of(path).is_some() {
            documents.push((path.to_owned(), index::stamp(metadata)));
        }
    })?;
    let results = Index::with(root, state, |index| {
        index.follow(root, &documents)?;
        let _snapshot = index.snapshot()?;
        index.search(&words::of_query(query), limit)?.iter().map(|hit| describe(index, hit)).collect()
    });
    let results: Vec<Value> = results?;
    Ok(json!({
        "ok": true,
        "operation": "route",
        "schema_version": 1,
        "include_body": false,
        "count": results.len(),
        "results": results,
        "provenance": { "source": "memory-forest", "documents": documents.len() },
    }))
}

fn describe(index: &Index, Hit { path, score }: &Hit) -> rusqlite::Result<Value> {
    let mut parents = Vec::new();
    let mut above = Place::parent_of(path);
    while let Some(parent) = above {
        above = Place::parent_of(&parent);
        // A missing parent is for `memory check` to report.
        parents.extend(index.summary(&parent)?.map(|summary| json!({ "path": parent, "title": summary["title"] })));
    }
    parents.reverse();
    let mut result = index.summary(path)?.unwrap_or_default();
    result["route"] = json!(Place::of(path).map(|place| place.route(path)));
    result["score"] = json!((score * 1000.0).round() / 1000.0);
    result["parents"] = json!(parents);
    Ok(result)
}
