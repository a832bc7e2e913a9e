use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use crate::model::problem::Problem;

const MASK: &str = "[secret]";

/// The bridge's own secrets, for keeping them out of prompts, replies, logs and reports.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Arc<[SecretString]>);

impl Secrets {
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut forms: Vec<SecretString> = Vec::new();
        for secret in secrets {
            // A model may escape these for Markdown, and rendering would undo that.
            for escaped in [&['_'][..], &['-'], &['_', '-']] {
                let form = escaped
                    .iter()
                    .fold(secret.expose_secret().to_owned(), |form, c| form.replace(*c, &format!("\\{c}")));
                if form != secret.expose_secret() {
                    forms.push(form.into());
                }
            }
            forms.push(secret);
        }
        // One secret can contain another.
        forms.sort_by_key(|form| std::cmp::Reverse(form.expose_secret().len()));
        Self(forms.into())
    }

    pub fn appear_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret.expose_secret()))
    }

    pub fn mask(&self, text: &str) -> String {
        let present = self.0.iter().map(ExposeSecret::expose_secret).filter(|secret| text.contains(secret));
        present.fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    pub fn mask_problem(&self, problem: &Problem) -> Problem {
        Problem::new(&problem.code, self.mask(&problem.message), self.mask(&problem.fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_whole_and_when_escaped() {
        let secrets = Secrets::new(["ab_c-d".into(), "12:ab_c-d".into()]);
        assert_eq!(secrets.mask(r"12:ab_c-d, ab\_c-d, ab\_c\-d, abcd"), "[secret], [secret], [secret], abcd");
    }
}
