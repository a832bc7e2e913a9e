//! A `.env` file, read as the Node programs that used it do. Rust's dotenv crates expand `$`, and
//! so would cut a password short without a word.

use std::path::{Path, PathBuf};

use crate::cli::input::read_file;
use crate::model::problem::Problem;
use crate::settings::private::Flaw;

pub struct EnvFile {
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// Names in capitals, in the file's order. An empty value counts as none.
    pub variables: Vec<(String, String)>,
    pub unreadable_lines: Vec<usize>,
}

impl EnvFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let text = read_file(path, "Give the path of the old bridge's .env.")?;
        let absolute = std::path::absolute(path).map_err(|error| Flaw::Io(error).problem(path))?;
        Ok(Self { folder: absolute.parent().unwrap_or(&absolute).to_owned(), ..Self::parse(&text) })
    }

    fn parse(text: &str) -> Self {
        let (mut variables, mut unreadable_lines) = (Vec::new(), Vec::new());
        let (mut rest, mut number) = (text, 1);
        while !rest.is_empty() {
            let line = rest.split('\n').next().unwrap_or_default();
            let mut length = line.len();
            let assignment = line.split_once('=').and_then(|(name, _)| {
                let after = &rest[name.len() + 1..];
                Some((name_in(name)?, value_at(after)?, name.len() + 1))
            });
            match assignment {
                Some((name, (value, taken), start)) => {
                    variables.extend((!value.is_empty()).then(|| (name, value.to_owned())));
                    length = start + taken;
                }
                None if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
                None => unreadable_lines.push(number),
            }
            number += rest[..length].matches('\n').count() + 1;
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        Self { folder: PathBuf::new(), variables, unreadable_lines }
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

fn name_in(text: &str) -> Option<String> {
    let name = text.trim().strip_prefix("export ").unwrap_or(text).trim();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| name.to_uppercase())
}

/// The value that `text` begins with, and the length up to the end of its last line.
fn value_at(text: &str) -> Option<(&str, usize)> {
    let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length);
    let is_comment = |rest: &str| rest.trim().is_empty() || rest.trim_start().starts_with('#');
    let line = &text[..line_end(0)];
    let Some(opening) = line.trim_start().chars().next().filter(|first| "\"'`“‘".contains(*first)) else {
        // A `#` within a word belongs to it, as in a password.
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        return Some((line[..comment.map_or(line.len(), |(at, _)| at)].trim(), line.len()));
    };
    let closing = match opening {
        '“' => '”',
        '‘' => '’',
        straight => straight,
    };
    let start = line.len() - line.trim_start().len() + opening.len_utf8();
    let ends = text[start..].match_indices(closing).map(|(at, _)| (start + at, start + at + closing.len_utf8()));
    // Past its own line, only the next mark can close it, so that a forgotten one swallows nothing.
    let mut is_within_reach = true;
    let mut candidates = ends.take_while(|(end, _)| std::mem::replace(&mut is_within_reach, *end < line.len()));
    let (end, after) = candidates.find(|(_, after)| is_comment(&text[*after..line_end(*after)]))?;
    Some((text[start..end].trim(), line_end(after)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_are_taken_as_they_stand() {
        for (line, value) in [
            ("A=ab$cd9${HOME}", "ab$cd9${HOME}"),
            ("A=\"ab$cd\\n\"", "ab$cd\\n"),
            ("export a = +0044 20 ", "+0044 20"),
            ("A=pass#word== # note", "pass#word=="),
            ("A='it's # mine' # note", "it's # mine"),
            ("\tA=“Мост 橋”", "Мост 橋"),
            ("A=\"one\nB=two\"", "one\nB=two"),
        ] {
            let file = EnvFile::parse(&format!("# x=1\n\nEMPTY= # note\n{line}\nZ=z"));
            assert_eq!(file.variables, [("A".into(), value.into()), ("Z".into(), "z".into())], "{line}");
            assert!(file.unreadable_lines.is_empty(), "{line}");
        }
    }

    #[test]
    fn an_unreadable_line_costs_no_other() {
        let file = EnvFile::parse("K='a\nb'\nA=\"open\nB=\"b\"\njust words\nC=c");
        assert_eq!((file.variables.len(), file.unreadable_lines), (3, vec![3, 5]));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_value_survives_between_any_lines(noise in "[A=#$\" é“\n]{0,20}", value in "[a$+0#=é\\\\]{1,12}") {
            let file = EnvFile::parse(&format!("X={value}\nY='{value}'\n{noise}"));
            prop_assert_eq!(file.values("X").chain(file.values("Y")).collect::<Vec<_>>(), [&value, &value]);
        }
    }
}
