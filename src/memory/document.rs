//! What routing and checking need from one Markdown document.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::layout::Place;
use crate::render::excerpt;

const MAX_SOURCES: usize = 8;
const DAILY: &str = "05 daily/";

#[derive(Debug, Default, PartialEq)]
pub struct Document {
    /// The first level-one heading.
    pub title: Option<String>,
    /// The targets of its wikilinks.
    pub links: Vec<String>,
    /// Its text without the wikilinks, which are about other documents.
    pub prose: String,
}

impl Document {
    pub fn parse(markdown: &str) -> Self {
        let mut document = Self::default();
        let (mut title_from, mut in_link) = (None, false);
        for event in Parser::new_ext(markdown.trim_start_matches('\u{feff}'), Options::ENABLE_WIKILINKS) {
            match event {
                Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) => title_from = Some(document.prose.len()),
                Event::End(TagEnd::Heading(_)) => {
                    let heading = title_from.take().map(|from| excerpt(&document.prose[from..]));
                    document.title = document.title.or(heading.filter(|title| !title.is_empty()));
                    document.prose.push('\n');
                }
                Event::Start(Tag::Link { link_type: LinkType::WikiLink { .. }, dest_url, .. }) => {
                    // In a table, the bar before the link's text is escaped.
                    document.links.push(dest_url.trim_end_matches('\\').trim().to_owned());
                    document.drop_label();
                    in_link = true;
                }
                Event::End(TagEnd::Link) => in_link = false,
                Event::Text(text) | Event::Code(text) | Event::Html(text) if !in_link => document.prose.push_str(&text),
                Event::End(TagEnd::Emphasis | TagEnd::Strong) | Event::Start(Tag::Emphasis | Tag::Strong) => {}
                _ => document.prose.push('\n'),
            }
        }
        document
    }

    /// A label such as "Parent:" stands in every document, and would make its word worthless.
    fn drop_label(&mut self) {
        let before =
            self.prose.trim_end().strip_suffix(':').map(|text| text.trim_end().trim_end_matches(char::is_alphabetic));
        if let Some(before) = before.filter(|text| text.ends_with('\n')) {
            self.prose.truncate(before.len());
        }
    }

    /// The daily records that it names or links to, the latest first.
    pub fn sources(&self) -> Vec<String> {
        let days = self.links.iter().chain([&self.prose]).flat_map(|text| text.split(DAILY).skip(1));
        let paths = days.filter_map(|rest| Some(format!("{DAILY}{}.md", rest.get(.."2027-01-31".len())?)));
        let sources: BTreeSet<String> = paths.filter(|path| Place::of(path).is_some()).collect();
        sources.into_iter().rev().take(MAX_SOURCES).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_to_a_daily_record_is_provenance_too() {
        let document = Document::parse("05 daily/2026-07-14.md, 05 daily/soon, [[../../../05 daily/2026-07-15]]");
        assert_eq!(document.sources(), ["05 daily/2026-07-15.md", "05 daily/2026-07-14.md"]);
    }

    #[test]
    fn a_document_as_people_save_it_reads_the_same() {
        let clean = "# The *shed*\n\n**Parent:** [[03 mtm/home/garden|up]] `[[code]]`\n\n# Provenance\n\n`05 daily/2026-07-14.md`\n";
        let document = Document::parse(clean);
        assert_eq!(document.title.as_deref(), Some("The shed"));
        assert!(!document.prose.contains("Parent"));
        assert_eq!(document.links, ["03 mtm/home/garden"]);
        assert_eq!(document.sources(), ["05 daily/2026-07-14.md"]);
        assert_eq!(Document::parse(&format!("\u{feff}{}", clean.replace('\n', "  \r\n"))), document);
    }
}
