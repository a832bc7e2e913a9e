//! Imports run one way, as `docs/architecture.md` says.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use testkit::codex::repository;

type Module = Vec<String>;

fn sources(folder: &Path, module: &[String]) -> Vec<(Module, String)> {
    let of_entry = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let child = if name == "mod" { module.to_vec() } else { [module, &[name]].concat() };
        match path.extension() {
            _ if path.is_dir() => sources(&path, &child),
            Some(extension) if extension == "rs" => vec![(child, fs::read_to_string(path).unwrap())],
            _ => Vec::new(),
        }
    };
    fs::read_dir(folder).unwrap().flat_map(of_entry).collect()
}

/// What `module` names through `crate::` or `super::` outside its tests, in a `use` or in place.
fn paths_in(module: &[String], source: &str) -> Vec<Module> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let is_of_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let starts = code.match_indices("crate::").chain(code.match_indices("super::")).map(|(at, _)| at);
    let mut paths = Vec::new();
    for rest in starts.filter(|at| !code[..*at].ends_with(is_of_path)).map(|at| &code[at..]) {
        let (head, rest) = rest.split_at(rest.find(|c| !is_of_path(c)).unwrap());
        let tails = rest.strip_prefix('{').map_or("", |group| group.split('}').next().unwrap());
        for tail in tails.split(',') {
            let mut path = module.to_vec();
            for name in format!("{head}{}", tail.trim()).split("::") {
                match name {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    name => path.push(name.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// Each import, between the two sibling modules at which its ends part.
fn imports() -> BTreeSet<(Module, Module)> {
    let sources = sources(&repository().join("src"), &[]);
    let modules: BTreeSet<&[String]> = sources.iter().map(|(module, _)| &module[..]).collect();
    let between = |from: &Module, to: Module| {
        let parting = from.iter().zip(&to).position(|(one, other)| one != other)?;
        modules.contains(&to[..=parting]).then(|| (from[..=parting].to_vec(), to[..=parting].to_vec()))
    };
    let paths = sources.iter().flat_map(|(from, source)| paths_in(from, source).into_iter().map(move |to| (from, to)));
    paths.filter_map(|(from, to)| between(from, to)).collect()
}

#[test]
fn each_layer_imports_only_those_after_it() {
    let manual = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let order = manual.lines().find_map(|line| line.strip_prefix("Imports run one way: ")).unwrap();
    let layer = |module: &Module| {
        let found = order.split('→').position(|layer| layer.contains(&format!("`{}`", module[0])));
        found.unwrap_or_else(|| panic!("docs/architecture.md gives {} no layer", module[0]))
    };
    let mut imports = imports();
    imports.retain(|(from, _)| from.len() == 1);
    assert!(imports.len() > 30, "the imports were not found");
    imports.retain(|(from, to)| layer(from) >= layer(to));
    assert_eq!(imports, BTreeSet::new());
}

#[test]
fn no_two_modules_import_each_other_however_indirectly() {
    let mut imports = imports();
    assert!(imports.len() > 100, "the imports were not found");
    // An import is part of no cycle if nothing leads to its start, or on from its end.
    while let Some(loose) = imports.iter().find(|(from, to)| {
        imports.iter().all(|(_, before)| before != from) || imports.iter().all(|(after, _)| after != to)
    }) {
        imports.remove(&loose.clone());
    }
    let cycles = imports.iter().map(|(from, to)| format!("{} -> {}\n", from.join("::"), to.join("::")));
    assert!(imports.is_empty(), "{}", cycles.collect::<String>());
}
