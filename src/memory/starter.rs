//! A new, empty forest.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::layout::{IDENTITY, LAYERS, METADATA, ROOT_MAP};
use crate::model::ids::random_hex;
use crate::model::problem::Problem;
use crate::settings::private;

const ROOT_MAP_TEXT: &str = include_str!("../../memory-forest/XLTM.md");

pub fn init(root: &Path) -> Result<(), Problem> {
    if fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_some()) {
        let fix = "Choose a new folder with --output. `codex-bridge memory check` examines an existing forest.";
        return Err(Problem::new("would_overwrite", format!("{} is not empty.", root.display()), fix));
    }
    let layers = LAYERS.into_iter().chain([METADATA]).map(|name| root.join(name));
    for folder in std::iter::once(root.to_owned()).chain(layers) {
        private::ensure_folder(&folder).map_err(|flaw| flaw.problem(&folder))?;
    }
    let identity = json!({
        "forest_id": random_hex::<16>(),
        "layers": LAYERS,
        "layout": "layer/domain/branch/leaf",
        "schema_version": 1,
    });
    [(ROOT_MAP, ROOT_MAP_TEXT), (IDENTITY, &format!("{identity:#}\n"))].into_iter().try_for_each(|(name, text)| {
        let path = root.join(name);
        private::write(&path, text).map_err(|flaw| flaw.problem(&path))
    })
}
