//! Text as searchable words. Documents and messages go through the same folding.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const COMMON_WORDS: &str = include_str!("common_words.txt");
const MAX_QUERY_CHARS: usize = 8000;

/// Lower case, without accents, and with the letters that keyboards lack spelled out.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let bare: String = text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc().collect();
    let spellings = [('ß', "ss"), ('œ', "oe"), ('æ', "ae"), ('ø', "o"), ('ł', "l"), ('đ', "d"), ('ı', "i")];
    spellings.into_iter().fold(bare.to_lowercase(), |text, (letter, plain)| text.replace(letter, plain))
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

fn is_hangul(c: char) -> bool {
    matches!(c, '\u{ac00}'..='\u{d7af}')
}

fn is_hiragana(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{309f}')
}

/// Scripts in which spaces do not mark where a word ends: CJK, Thai, Lao, Myanmar and Khmer.
fn is_unspaced(c: char) -> bool {
    is_ideograph(c)
        || is_hangul(c)
        || matches!(c, '\u{3005}'..='\u{30ff}' | '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// Unspaced text gives each pair of neighbours, and each character that can be a word alone.
fn split(text: &str, mut emit: impl FnMut(&[char])) {
    let chars: Vec<char> = fold(text).chars().collect();
    let words = chars.split(|c| !c.is_alphanumeric() && !is_combining_mark(*c));
    for run in words.flat_map(|word| word.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b))) {
        if is_unspaced(run[0]) {
            run.windows(2).for_each(&mut emit);
            // A Korean word of one syllable takes its particles behind it.
            let singles = run.chunks(1).enumerate();
            singles.filter(|(at, c)| is_ideograph(c[0]) || (*at == 0 && is_hangul(c[0]))).for_each(|(_, c)| emit(c));
        } else if run.len() > 1 {
            emit(run);
        }
    }
}

/// The words with spaces between them, for FTS5's plainest tokenizer.
pub fn of_document(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    split(text, |word| spaced.extend(word.iter().chain(&[' '])));
    spaced
}

/// The distinct words of a message that say what it is about.
pub fn of_query(message: &str) -> Vec<String> {
    let mut seen: HashSet<String> = COMMON_WORDS.split_whitespace().map(str::to_owned).collect();
    let mut words = Vec::new();
    split(&message.chars().take(MAX_QUERY_CHARS).collect::<String>(), |word| {
        let word = String::from_iter(word);
        if seen.insert(word.clone()) {
            words.push(word);
        }
    });
    // Beside other words, hiragana is mostly grammar.
    let is_grammar = |word: &String| word.chars().all(is_hiragana);
    if !words.iter().all(is_grammar) {
        words.retain(|word| !is_grammar(word));
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn accents_case_width_and_composition_do_not_matter() {
        assert_eq!(of_document("CRÈME bru\u{302}le\u{301}e, Straße ＷｉＦｉ"), "creme brulee strasse wifi ");
        assert_eq!(of_query("Where is the ｶｰﾄﾞ for my 猫?"), ["カー", "ード", "猫"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_word_is_never_query_syntax_and_is_found_in_its_own_text(text in "(\\PC|[\"*:^() ]){0,40}") {
            let document = of_document(&text);
            for word in of_query(&text) {
                prop_assert!(!word.contains(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()));
                prop_assert!(document.split(' ').any(|indexed| indexed == word));
            }
        }
    }
}
