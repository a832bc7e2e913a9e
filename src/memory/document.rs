//! What routing and checking need from one Markdown document.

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

    /// The daily records that it names as its provenance.
    pub fn sources(&self) -> Vec<String> {
        let length = DAILY.len() + "2027-01-31.md".len();
        let named = self.prose.match_indices(DAILY).filter_map(|(at, _)| self.prose.get(at..at + length));
        let mut sources: Vec<&str> = named.filter(|path| Place::of(path).is_some()).collect();
        sources.sort_unstable_by(|a, b| b.cmp(a));
        sources.dedup();
        sources.into_iter().take(MAX_SOURCES).map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
