//! The manual's commands, settings, routes and links, against the product.

use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser as _};
use codex_bridge::cli::Cli;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use testkit::codex::repository;

use crate::bridge;

#[derive(Default)]
struct Page {
    path: PathBuf,
    spans: Vec<String>,
    /// Each with its language.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let (source, mut text) = (fs::read_to_string(path).unwrap(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let CodeBlockKind::Fenced(language) = kind else { panic!("{path:?} has an indented block") };
                    page.blocks.push((language.into_string(), String::new()));
                    text.clear();
                }
                Event::Text(part) => text.push_str(&part),
                Event::Code(span) => {
                    text.push_str(&span);
                    page.spans.push(span.into_string());
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor_of(&text)),
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1.clone_from(&text),
                _ => {}
            }
        }
        page
    }

    fn blocks_in(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(language, _)| language == wanted).map(|(_, text)| text.as_str())
    }
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

fn pages() -> Vec<Page> {
    let inside = |folder: &str| fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let paths = inside(".").chain(inside("docs")).chain(inside("skills").map(|skill| skill.join("SKILL.md")));
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(|path| Page::read(&path)).collect()
}

/// The last call of the bridge in a line of shell, up to a pipe, a redirection or a comment.
fn call_in(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&line.replace("<(", "").replace([')', '[', ']'], "")).unwrap();
    let start = words.iter().rposition(|word| word == "codex-bridge")?;
    Some(words[start..].iter().take_while(|word| !["|", "<", ">"].contains(&word.as_str())).cloned().collect())
}

#[test]
fn every_command_in_the_manual_parses() {
    let mut count = 0;
    for page in pages() {
        let shell = page.blocks_in("sh").collect::<String>().replace("\\\n", "");
        let named = page.spans.iter().filter(|span| span.starts_with("codex-bridge ") && !span.contains('…'));
        // A sentence may name a command without its arguments.
        for (line, is_whole) in shell.lines().map(|line| (line, true)).chain(named.map(|span| (span.as_str(), false))) {
            let Some(words) = call_in(line) else { continue };
            count += 1;
            let Err(error) = Cli::try_parse_from(words) else { continue };
            let is_fine = match error.kind() {
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => true,
                ErrorKind::MissingRequiredArgument | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => !is_whole,
                _ => false,
            };
            assert!(is_fine, "{:?}: {line}\n{error}", page.path);
        }
    }
    assert!(count > 60, "{count}");
}

#[test]
fn the_manual_lists_every_subcommand() {
    let spans = Page::read(&repository().join("docs/commands.md")).spans;
    for name in Cli::command().get_subcommands().map(clap::Command::get_name) {
        assert!(spans.iter().any(|span| span.split(' ').next() == Some(name)), "{name}");
    }
}

#[test]
fn every_settings_snippet_in_the_manual_loads() {
    let (bridge, mut count) = (bridge(), 0);
    for page in pages() {
        let mut settings = String::new();
        for snippet in page.blocks_in("toml") {
            // One that names no section adds to the one before.
            if snippet.starts_with('[') {
                settings.clear();
            }
            settings += &snippet.replace("paste the output of: openssl rand -hex 32", &"5e".repeat(32));
            fs::write(bridge.home().join("config.toml"), &settings).unwrap();
            let ran = bridge.cli(&["setup", "--yes"]);
            assert_eq!(ran.code, Some(0), "{:?}:\n{settings}{}", page.path, ran.stderr);
            count += 1;
        }
    }
    assert!(count > 5, "{count}");
}

#[test]
fn every_route_in_the_manual_is_described() {
    let (mut bridge, mut count) = (bridge(), 0);
    bridge.launch();
    let description = bridge.get("/openapi.json");
    for page in pages() {
        let routes = page.spans.iter().filter(|span| !span.contains('<')).filter_map(|span| span.split_once(' '));
        for (method, path) in routes.filter(|(method, _)| ["GET", "POST"].contains(method)) {
            let operation = &description["paths"][path.split('?').next().unwrap()][method.to_lowercase()];
            assert!(operation["summary"].is_string(), "{:?}: {method} {path}", page.path);
            count += 1;
        }
    }
    assert!(count > 30, "{count}");
}

#[test]
fn every_relative_link_in_the_manual_leads_somewhere() {
    let mut count = 0;
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || Page::read(&target).anchors.iter().any(|it| it == anchor);
            assert!(target.exists() && has_anchor(), "{:?}: {link}", page.path);
            count += 1;
        }
    }
    assert!(count > 100, "{count}");
}
