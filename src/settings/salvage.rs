//! The secrets to mask for a command that needs no settings. Codex can still read the file, and a
//! mistake in it must not unmask them.

use std::fs::File;

use secrecy::SecretString;

use super::source::SHORTEST_SECRET;
use super::{Home, MAX_CONFIG_BYTES, Secrets, Settings, plain_outside_quotes, private, variables};

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

pub fn secrets_in(home: &Home) -> Secrets {
    // Also from a file that the service would refuse for its mode.
    let text = File::open(home.config()).ok().and_then(|file| private::text_of(file, MAX_CONFIG_BYTES).ok());
    Secrets::new(of_text(&plain_outside_quotes(&text.unwrap_or_default()), home).into_iter().chain(home.tokens()))
}

fn of_text(text: &str, home: &Home) -> Vec<SecretString> {
    match Settings::parse(text, variables(), home) {
        Ok(settings) => settings.configured_secrets(),
        Err(_) => text.lines().flat_map(|line| doubtful_values(line, home)).map(Into::into).collect(),
    }
}

/// The mistake may be in a key's name, so any value may be a credential. Those of `[codex]` and
/// paths are not, and masking them would spoil answers and take `HOME` from Codex.
fn doubtful_values<'a>(line: &'a str, home: &Home) -> Vec<&'a str> {
    let Some((_, value)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) else {
        return Vec::new();
    };
    let pieces = value.split(QUOTES).flat_map(|piece| piece.split(" #")).map(str::trim);
    let mut doubtful: Vec<&str> =
        pieces.filter(|piece| piece.len() >= SHORTEST_SECRET && !Home::expand(piece).exists()).collect();
    if !doubtful.is_empty() && Settings::parse(&format!("[codex]\n{line}"), std::iter::empty(), home).is_ok() {
        doubtful.clear();
    }
    doubtful
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SOUND: &str = "[codex]\nsandbox = 'workspace-write'\n[telegram]\nbot_token = \"55:hunter2hunter2\"\nowner_id = 5550100001\nchat_id = 1\n";

    fn masked(settings: &str, text: &str) -> String {
        Secrets::new(of_text(settings, &Home::at("/bridge".into()))).mask(text)
    }

    #[test]
    fn sound_settings_mask_only_their_secrets() {
        assert_eq!(masked(SOUND, "55:hunter2hunter2 5550100001"), "[secret] 5550100001");
    }

    #[test]
    fn broken_settings_mask_whatever_may_be_one() {
        for (line, secret) in [
            ("bot_tokne = '55:hunter2hunter2'", "55:hunter2hunter2"),
            ("bot_token = 55:hunter2hunter2 # mine", "55:hunter2hunter2"),
            ("slack = { bot_token = 'xoxb-hunter2' }", "xoxb-hunter2"),
            ("password = “two words here”", "two words here"),
        ] {
            let settings = format!("[codex]\nsandbox = 'workspace-write'\ncdw = '/usr/bin'\n{line}");
            assert_eq!(
                masked(&settings, &format!("{secret} workspace-write /usr/bin")),
                "[secret] workspace-write /usr/bin"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_typo_in_a_name_unmasks_the_token(at in 0..SOUND.find(" = \"").unwrap(), typo in "[\"'\\[\\] .x]{1,2}") {
            let settings = format!("{}{typo}{}", &SOUND[..at], &SOUND[at..]);
            prop_assert_eq!(masked(&settings, "55:hunter2hunter2"), "[secret]");
        }
    }
}
