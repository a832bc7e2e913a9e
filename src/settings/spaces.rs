//! Text that is copied from a web page, or typed in another script, has spaces that TOML and JSON refuse.

/// `text` with plain spaces wherever it is not between quotes.
pub fn plain_outside_quotes(text: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let plain = |c: char| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        match (quote, c) {
            (_, '\n') => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, _) if c.is_whitespace() && !c.is_ascii() => return ' ',
            _ if was_escaped => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if c == open => quote = None,
            _ => {}
        }
        c
    };
    text.chars().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn only_the_spaces_around_a_value_change(value in "[a'\"\\\\\u{a0}\u{3000} ]{0,8}") {
            let quoted = serde_json::json!(value);
            let text = format!("# it's\n\u{3000}key\u{a0}=\u{202f}{quoted}\u{a0}\n");
            prop_assert_eq!(plain_outside_quotes(&text), format!("# it's\n key = {quoted} \n"));
        }
    }
}
