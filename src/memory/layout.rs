//! Where a document belongs. Its path alone decides its layer and its parent.

use serde_json::{Value, json};

/// A layer's number is its position.
pub const LAYERS: [&str; 7] = ["00 life_archive", "01 xltm", "02 ltm", "03 mtm", "04 stm", "05 daily", "06 istm"];
pub const ROOT_MAP: &str = "01 xltm/XLTM.md";
pub const METADATA: &str = ".memory-forest";
pub const IDENTITY: &str = ".memory-forest/forest.json";

#[derive(Debug, PartialEq)]
pub struct Place<'a> {
    layer: usize,
    tree: Option<&'a str>,
    branch: Option<&'a str>,
    leaf: Option<&'a str>,
}

pub fn layer_of(path: &str) -> Option<usize> {
    let folder = path.split('/').next()?;
    LAYERS.iter().position(|layer| *layer == folder)
}

/// Raw events belong in a forest, but are never routed to.
pub fn is_event_log(path: &str) -> bool {
    path.strip_prefix("06 istm/").is_some_and(|name| name.ends_with(".jsonl") && is_name(name))
}

/// The path that a link in the document `from` names. It starts at the root if it starts with a
/// layer, and otherwise beside the document. `None` if it leaves the forest.
pub fn link_target(from: &str, link: &str) -> Option<String> {
    let link = link.split('#').next()?.trim();
    let mut names: Vec<&str> = if layer_of(link).is_some() { Vec::new() } else { from.split('/').collect() };
    names.pop();
    for name in link.split('/').filter(|name| *name != ".") {
        if name == ".." {
            names.pop()?;
        } else {
            names.push(name);
        }
    }
    Some(names.join("/"))
}

/// Editors and file managers start the names of their own files with a dot.
fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(|c: char| c.is_control() || c == '\\' || c == '/')
}

impl<'a> Place<'a> {
    /// `None` for a stray. `path` is relative to the root.
    pub fn of(path: &'a str) -> Option<Self> {
        let layer = layer_of(path)?;
        let names: Vec<&str> = path.strip_suffix(".md")?.split('/').skip(1).collect();
        let (tree, branch, leaf) = match (layer, &names[..]) {
            (1, ["XLTM"]) => (None, None, None),
            (2, [name]) => (Some(name.strip_suffix("_LTM").filter(|tree| is_name(tree))?), None, None),
            (3, &[tree, branch]) => (Some(tree), Some(branch), None),
            (0 | 4, &[tree, branch, leaf]) => (Some(tree), Some(branch), Some(leaf)),
            (0, &[tree, leaf]) => (Some(tree), None, Some(leaf)),
            (0, &[leaf]) => (None, None, Some(leaf)),
            (5, &[day]) if day.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == day) => {
                (None, None, Some(day))
            }
            _ => return None,
        };
        names.into_iter().all(is_name).then_some(Self { layer, tree, branch, leaf })
    }

    pub fn parent_of(path: &'a str) -> Option<String> {
        let Self { layer, tree, branch, .. } = Self::of(path)?;
        match layer {
            2 => Some(ROOT_MAP.to_owned()),
            3 => Some(format!("02 ltm/{}_LTM.md", tree?)),
            4 => Some(format!("03 mtm/{}/{}.md", tree?, branch?)),
            _ => None,
        }
    }

    /// From the tree down to the document's own name.
    pub fn names(&self) -> Vec<&'a str> {
        [self.tree, self.branch, self.leaf].into_iter().flatten().collect()
    }

    /// The fields by which other Memory Forest tools know a route.
    pub fn route(&self, path: &str) -> Value {
        let layer = &LAYERS[self.layer]["00 ".len()..];
        let leaf = path.rsplit('/').next().and_then(|name| name.strip_suffix(".md"));
        // The root map and a branch are already named by what comes before.
        let last = leaf.filter(|_| path != ROOT_MAP && leaf != self.branch);
        let key: Vec<&str> = [Some(layer), self.tree, self.branch, last].into_iter().flatten().collect();
        json!({
            "path": path,
            "route_key": key.join("/"),
            "layer": { "directory": LAYERS[self.layer], "name": layer, "number": self.layer },
            "domain": self.tree,
            "branch": self.branch,
            "leaf": leaf,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn strays_have_no_place() {
        for stray in [
            "README.md",
            "01 xltm/other.md",
            "02 ltm/home.md",
            "02 ltm/_LTM.md",
            "03 mtm/garden.md",
            "03 mtm/home/._garden.md",
            "04 stm/home/garden/tomatoes.md~",
            "04 stm/home/../tomatoes.md",
            "05 daily/2026-02-30.md",
            "05 daily/20260203.md",
            "06 istm/events.md",
        ] {
            assert_eq!(Place::of(stray), None, "{stray}");
        }
    }

    #[test]
    fn each_layer_has_the_route_key_that_other_tools_give_it() {
        for (path, key, leaf) in [
            ("00 life_archive/home/flat.md", "life_archive/home/flat", "flat"),
            (ROOT_MAP, "xltm", "XLTM"),
            ("02 ltm/home_LTM.md", "ltm/home/home_LTM", "home_LTM"),
            ("03 mtm/home/garden.md", "mtm/home/garden", "garden"),
            ("05 daily/2027-01-31.md", "daily/2027-01-31", "2027-01-31"),
        ] {
            let route = Place::of(path).unwrap().route(path);
            assert_eq!([&route["route_key"], &route["leaf"]], [key, leaf]);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn every_leaf_climbs_one_layer_at_a_time_to_the_root_map(names in prop::array::uniform3("[a_é語 ][a_LTM.]{0,6}")) {
            let leaf = format!("04 stm/{}.md", names.join("/"));
            let chain: Vec<_> = std::iter::successors(Some(leaf), |path| Place::parent_of(path)).collect();
            prop_assert_eq!(chain.iter().filter_map(|path| layer_of(path)).collect::<Vec<_>>(), [4, 3, 2, 1]);
        }
    }
}
