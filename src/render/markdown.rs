//! Markdown to plain text with styled ranges.
//!
//! Code never overlaps another style and quotes never nest, which is what chat apps accept.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{literal, table};
use crate::model::reply::{Span, Style, StyledText};

const MAX_INDENT_LEVELS: usize = 8;
const MAX_LANGUAGE_BYTES: usize = 32;
const MAX_LINK_BYTES: usize = 2048;

pub fn parse(markdown: &str) -> Parser<'_> {
    let mut options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    options.set(Options::ENABLE_TABLES, table::are_affordable(markdown));
    Parser::new_ext(markdown, options)
}

pub fn render(markdown: &str) -> StyledText {
    let parser = parse(markdown);
    let mut definitions: Vec<_> = parser.reference_definitions().iter().map(|(_, found)| found.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    let mut definitions = definitions.into_iter().peekable();
    let mut writer = Writer::default();
    for (event, range) in parser.into_offset_iter() {
        while let Some(definition) = definitions.next_if(|definition| definition.start < range.start) {
            writer.line(&markdown[definition]);
        }
        writer.event(literal::keep_marks(event, markdown, range.clone()), &markdown[range]);
    }
    // `[ERROR]: ENOENT` is a link definition to the parser, and so yields no event.
    definitions.for_each(|definition| writer.line(&markdown[definition]));
    writer.out
}

#[derive(Default)]
struct Writer {
    out: StyledText,
    /// The styles in force, each once, with the number of open tags that ask for it.
    styles: Vec<(Style, usize)>,
    /// Indexes of the spans that reach the end of the text and so can grow.
    growing: Vec<usize>,
    /// Line ends owed before the next text.
    breaks: usize,
    /// A list marker was just written, so the item's first block stays on its line.
    after_marker: bool,
    list_depth: usize,
    links: Vec<Link>,
    code_block: Option<(Option<String>, String)>,
    table: Option<Vec<Vec<String>>>,
    verbatim_table: Option<String>,
}

enum Link {
    Styled(Style),
    /// The target is written out after the words that began at `start`.
    Spelled {
        target: String,
        start: usize,
    },
    Bare,
}

impl Writer {
    fn event(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Start(tag) => self.start(tag, source),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => self.inline_code(&code),
            Event::SoftBreak | Event::HardBreak => self.text("\n"),
            Event::Text(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Html(line) => self.line(line.trim_end_matches(['\r', '\n'])),
            Event::Rule => {
                self.gap(2);
                self.text("———");
                self.gap(2);
            }
            Event::TaskListMarker(done) => self.marker(if done { "☑ " } else { "☐ " }),
            _ => self.text(source),
        }
    }

    fn start(&mut self, tag: Tag<'_>, source: &str) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.gap(2),
            Tag::Heading { .. } => {
                self.gap(2);
                self.open(Style::Bold);
            }
            Tag::BlockQuote(_) => {
                self.gap(2);
                self.open(Style::Quote);
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info.trim() } else { "" };
                // Anything but a language's name is a first line of code, written on the fence.
                self.code_block = Some(match info.len() {
                    0 => (None, String::new()),
                    1..=MAX_LANGUAGE_BYTES if !info.contains(' ') => (Some(info.to_owned()), String::new()),
                    _ => (None, format!("{info}\n")),
                });
            }
            Tag::List(_) => {
                self.gap(if self.list_depth == 0 { 2 } else { 1 });
                self.list_depth += 1;
            }
            Tag::Item => self.item(source),
            Tag::Table(_) => {
                self.table = Some(Vec::new());
                self.verbatim_table = table::has_surplus_cells(source).then(|| source.trim_end().to_owned());
            }
            Tag::TableHead | Tag::TableRow => self.table.iter_mut().for_each(|rows| rows.push(Vec::new())),
            Tag::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|rows| rows.last_mut()) {
                    row.push(String::new());
                }
            }
            Tag::Emphasis => self.open(Style::Italic),
            Tag::Strong => self.open(Style::Bold),
            Tag::Strikethrough => self.open(Style::Strikethrough),
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => self.links.push(Link::Bare),
            Tag::Link { dest_url, .. } => self.start_link(&dest_url, is_web_address(&dest_url)),
            Tag::Image { dest_url, .. } => self.start_link(&dest_url, false),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.gap(2),
            TagEnd::Heading(_) => {
                self.close(&Style::Bold);
                self.gap(2);
            }
            TagEnd::BlockQuote(_) => self.close(&Style::Quote),
            TagEnd::CodeBlock => {
                let (language, code) = self.code_block.take().unwrap_or_default();
                self.block(code.strip_suffix('\n').unwrap_or(&code), language);
            }
            TagEnd::Item => self.after_marker = false,
            TagEnd::List(_) => {
                self.list_depth -= 1;
                self.gap(if self.list_depth == 0 { 2 } else { 1 });
            }
            TagEnd::Table => {
                let rows = self.table.take().unwrap_or_default();
                let text = self.verbatim_table.take().unwrap_or_else(|| table::lay_out(&rows));
                self.block(&text, None);
            }
            TagEnd::Emphasis => self.close(&Style::Italic),
            TagEnd::Strong => self.close(&Style::Bold),
            TagEnd::Strikethrough => self.close(&Style::Strikethrough),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => {}
        }
    }

    fn item(&mut self, source: &str) {
        self.gap(1);
        // The author's own numbers are kept, since the text around them may refer to them.
        let number: String = source.trim_start().chars().take_while(char::is_ascii_digit).collect();
        let marker = if number.is_empty() { "•".to_owned() } else { format!("{number}.") };
        let indent = "  ".repeat((self.list_depth - 1).min(MAX_INDENT_LEVELS));
        self.marker(&format!("{indent}{marker} "));
    }

    fn line(&mut self, line: &str) {
        self.gap(1);
        self.text(line);
        self.gap(1);
    }

    fn marker(&mut self, marker: &str) {
        self.text(marker);
        self.after_marker = true;
    }

    fn start_link(&mut self, target: &str, can_be_styled: bool) {
        let link = if can_be_styled && self.table.is_none() && self.links.is_empty() {
            let style = Style::Link { url: target.to_owned() };
            self.open(style.clone());
            Link::Styled(style)
        } else {
            Link::Spelled { target: target.to_owned(), start: self.out.text.len() }
        };
        self.links.push(link);
    }

    fn end_link(&mut self) {
        match self.links.pop() {
            Some(Link::Styled(style)) => {
                let has_words = self.growing.iter().any(|&index| self.out.spans[index].style == style);
                if let (false, Style::Link { url }) = (has_words, &style) {
                    self.text(url);
                }
                self.close(&style);
            }
            Some(Link::Spelled { target, start }) if !target.is_empty() && self.out.text[start..].trim() != target => {
                self.text(&format!(" ({target})"));
            }
            _ => {}
        }
    }

    fn inline_code(&mut self, code: &str) {
        let in_link = matches!(self.links.first(), Some(Link::Styled(_)));
        if self.table.is_some() || in_link {
            self.text(code);
        } else if self.styles.iter().any(|(style, _)| *style == Style::Quote) {
            // A code span would cut the quote in two.
            self.text(&format!("`{code}`"));
        } else {
            self.write(code, &[Style::Code]);
        }
    }

    fn block(&mut self, code: &str, language: Option<String>) {
        self.after_marker = false;
        let spacing = if self.list_depth == 0 { 2 } else { 1 };
        self.gap(spacing);
        self.growing.clear();
        self.write(code, &[Style::CodeBlock { language }]);
        self.gap(spacing);
    }

    fn text(&mut self, text: &str) {
        if let Some((_, code)) = &mut self.code_block {
            code.push_str(text);
        } else if let Some(cell) = self.table.as_mut().and_then(|rows| rows.last_mut()?.last_mut()) {
            cell.push_str(text);
        } else {
            let styles: Vec<Style> = self.styles.iter().map(|(style, _)| style.clone()).collect();
            self.write(text, &styles);
        }
    }

    fn write(&mut self, text: &str, styles: &[Style]) {
        if text.is_empty() {
            return;
        }
        let StyledText { text: out, spans } = &mut self.out;
        if !out.is_empty() {
            out.extend(std::iter::repeat_n('\n', self.breaks));
        }
        (self.breaks, self.after_marker) = (0, false);
        let start = out.len();
        out.push_str(text);
        let grown = styles.iter().map(|style| {
            let existing = self.growing.iter().copied().find(|&index| spans[index].style == *style);
            let index = existing.unwrap_or_else(|| {
                spans.push(Span { range: start..start, style: style.clone() });
                spans.len() - 1
            });
            spans[index].range.end = out.len();
            index
        });
        self.growing = grown.collect();
    }

    fn gap(&mut self, line_ends: usize) {
        if !self.after_marker {
            self.breaks = self.breaks.max(line_ends);
        }
        self.growing.retain(|&index| self.out.spans[index].style == Style::Quote);
    }

    fn open(&mut self, style: Style) {
        match self.styles.iter_mut().find(|(open, _)| *open == style) {
            Some((_, count)) => *count += 1,
            None => self.styles.push((style, 1)),
        }
    }

    fn close(&mut self, style: &Style) {
        self.styles.retain_mut(|(open, count)| {
            *count -= usize::from(open == style);
            *count > 0
        });
        self.growing.retain(|&index| self.styles.iter().any(|(open, _)| *open == self.out.spans[index].style));
    }
}

/// Other schemes can mention people or open apps, and file paths are no links at all.
fn is_web_address(target: &str) -> bool {
    target.len() <= MAX_LINK_BYTES
        && url::Url::parse(target).is_ok_and(|url| {
            // Chat apps drop or refuse a link to a host such as `localhost`.
            matches!(url.scheme(), "http" | "https") && url.domain().is_some_and(|host| host.contains('.'))
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn styled(markdown: &str) -> Vec<(String, Style)> {
        let StyledText { text, spans } = render(markdown);
        spans.into_iter().map(|span| (text[span.range].to_owned(), span.style)).collect()
    }

    #[test]
    fn blocks_read_well_as_plain_text() {
        for (markdown, expected) in [
            ("# Title\none\ntwo\n\nthree", "Title\n\none\ntwo\n\nthree"),
            ("- a\n  - b\n- [x] c\n\nend", "• a\n  • b\n• ☑ c\n\nend"),
            ("1. a\n\n5. b", "1. a\n\n5. b"),
            ("1. run\n   ```\n   ls\n   ```\n2. done", "1. run\nls\n2. done"),
            ("Vec<String> & <b>x</b>", "Vec<String> & <b>x</b>"),
            ("<div>\nhi\n</div>\n\nafter", "<div>\nhi\n</div>\n\nafter"),
            ("| a | 名前 |\n|---|---|\n| `xyz` | b |", "a   | 名前\n----+-----\nxyz | b"),
            ("[main.rs](/src/main.rs:3)", "main.rs (/src/main.rs:3)"),
            ("[you](tg://user?id=1)", "you (tg://user?id=1)"),
            ("[app](http://localhost:3000)", "app (http://localhost:3000)"),
            ("![plot](https://example.com/a.png)", "plot (https://example.com/a.png)"),
            ("[](https://example.com/a)", "https://example.com/a"),
            ("> use `x`", "use `x`"),
            ("```sudo rm -rf build\nls\n```", "sudo rm -rf build\nls"),
            ("1\\. a \\*b\\* c\\_d", "1. a *b* c_d"),
        ] {
            assert_eq!(render(markdown).text, expected, "{markdown:?}");
        }
    }

    #[test]
    fn what_only_looks_like_markdown_is_kept() {
        for text in [
            "pkg/__init__.py and __main__",
            "2*3*4 and 2**3**4",
            "rm build/*.o src/*.c",
            r"C:\Users\me\.ssh and \d+\.\d+",
            "It said:\n\n[ERROR]: ENOENT\n\nSo:\n\n[1]: https://example.com",
            "| a | b |\n|---|---|\n| `ps | grep x` | second |",
        ] {
            assert_eq!(render(text).text, text);
        }
    }

    #[test]
    fn styles_cover_their_words() {
        let link = Style::Link { url: "https://example.com".into() };
        let rust = Style::CodeBlock { language: Some("rust".into()) };
        assert_eq!(
            styled("**a `b` c** [`d`](https://example.com)\n\n> e\n>\n> > f\n\n```rust\n  g *h*\n```"),
            [
                ("a ".into(), Style::Bold),
                ("b".into(), Style::Code),
                (" c".into(), Style::Bold),
                ("d".into(), link),
                ("e\n\nf".into(), Style::Quote),
                ("  g *h*".into(), rust),
            ]
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn words_survive_and_code_overlaps_nothing(
            parts in prop::collection::vec(
                prop::sample::select(vec![
                    "word", "🚀", " ", "\n", "\n\n", "*", "**", "~~", "`", "\n```\n", "> ", "- ", "1. ", "# ", "|",
                    "[word](https://example.com)", "<b>", "\\",
                ]),
                0..40,
            ),
        ) {
            let markdown = parts.concat();
            let StyledText { text, spans } = render(&markdown);
            let languages = spans.iter().any(|span| matches!(span.style, Style::CodeBlock { .. }));
            // A fence's own line and a table's surplus cells are not shown.
            if !languages && !markdown.contains("```") && !markdown.contains("~~~") {
                prop_assert_eq!(text.matches("word").count(), markdown.matches("word").count());
            }
            prop_assert!(spans.is_sorted_by_key(|span| span.range.start));
            for (index, span) in spans.iter().enumerate() {
                prop_assert!(text.get(span.range.clone()).is_some_and(|words| !words.is_empty()));
                let is_code = |span: &Span| matches!(span.style, Style::Code | Style::CodeBlock { .. });
                for later in spans[index + 1..].iter().filter(|later| later.range.start < span.range.end) {
                    prop_assert!(!is_code(span) && !is_code(later) && later.style != span.style);
                }
            }
        }
    }
}
