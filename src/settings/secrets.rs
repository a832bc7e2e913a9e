use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use crate::model::problem::Problem;

const MASK: &str = "[secret]";

/// The bridge's own secrets, for keeping them out of prompts, replies, logs and reports.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Arc<[SecretString]>);

impl Secrets {
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut secrets: Vec<SecretString> = secrets.into_iter().collect();
        // One secret can contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self(secrets.into())
    }

    pub fn appear_in(&self, text: &str) -> bool {
        let mut secrets = self.0.iter().map(ExposeSecret::expose_secret);
        secrets.any(|secret| text.contains(secret) || find_escaped(text, secret).is_some())
    }

    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                text = text.replace(secret, MASK);
            }
            let (mut masked, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = find_escaped(rest, secret) {
                masked.extend([before, MASK]);
                rest = after;
            }
            if !masked.is_empty() {
                text = masked + rest;
            }
        }
        text
    }

    pub fn mask_problem(&self, problem: &Problem) -> Problem {
        Problem::new(&problem.code, self.mask(&problem.message), self.mask(&problem.fix))
    }
}

/// What stands before and after `secret`, any of whose signs may be escaped for Markdown: the model
/// does that, and so do our own notices, and rendering would undo it.
fn find_escaped<'a>(text: &'a str, secret: &str) -> Option<(&'a str, &'a str)> {
    let first = secret.chars().next().filter(|_| text.contains('\\'))?;
    text.match_indices(first).find_map(|(start, _)| {
        let after = secret.chars().skip(1).try_fold(&text[start + first.len_utf8()..], |rest, c| {
            let escaped = rest.strip_prefix('\\').filter(|_| c.is_ascii_punctuation());
            escaped.and_then(|rest| rest.strip_prefix(c)).or_else(|| rest.strip_prefix(c))
        })?;
        Some((&text[..start], after))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_whole_and_when_escaped() {
        let secrets = Secrets::new(["ab_c-d".into(), "12:ab_c-d".into()]);
        assert_eq!(secrets.mask(r"12:ab_c-d, ab\_c-d, ab\_c\-d, abcd"), "[secret], [secret], [secret], abcd");
        assert_eq!(Secrets::new([r#"a"b\c"#.into()]).mask(r#"a"b\c = "a\"b\\c""#), r#"[secret] = "[secret]""#);
    }
}
