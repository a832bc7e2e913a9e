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
    let configured = of_text(&plain_outside_quotes(&text.unwrap_or_default()), variables(), home);
    Secrets::new(configured.into_iter().chain(home.tokens()))
}

/// A secret that a variable overrides is still in the file.
fn of_text(text: &str, overrides: impl Iterator<Item = (String, String)>, home: &Home) -> Vec<SecretString> {
    let readings = [Settings::parse(text, std::iter::empty(), home), Settings::parse(text, overrides, home)];
    if readings.iter().all(Result::is_err) {
        return text.lines().flat_map(|line| doubtful_values(line, home)).map(Into::into).collect();
    }
    readings.iter().flatten().flat_map(Settings::configured_secrets).collect()
}

/// The mistake may be in a key's name, so any value may be a credential. Those of `[codex]` and
/// paths are not, and masking them would spoil answers and take `HOME` from Codex.
fn doubtful_values<'a>(line: &'a str, home: &Home) -> Vec<&'a str> {
    let Some((_, value)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) else {
        return Vec::new();
    };
    let pieces = value.split(QUOTES).flat_map(|piece| piece.split(" #")).map(str::trim);
    let is_doubtful = |piece: &&str| piece.len() >= SHORTEST_SECRET && !Home::expand(piece).exists();
    // A remark or an invisible character may stand beside the credential.
    let with_words = |piece: &'a str| piece.split(|c: char| !c.is_ascii_graphic()).chain([piece]);
    let mut doubtful: Vec<&str> = pieces.filter(is_doubtful).flat_map(with_words).filter(is_doubtful).collect();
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
        Secrets::new(of_text(settings, std::iter::empty(), &Home::at("/bridge".into()))).mask(text)
    }

    #[test]
    fn sound_settings_mask_only_their_secrets() {
        assert_eq!(masked(SOUND, "55:hunter2hunter2 5550100001"), "[secret] 5550100001");
    }

    #[test]
    fn an_overridden_secret_is_masked_with_its_replacement() {
        let variable = ("CODEX_BRIDGE__TELEGRAM__BOT_TOKEN".to_owned(), "66:another_token".to_owned());
        let secrets = Secrets::new(of_text(SOUND, [variable].into_iter(), &Home::at("/bridge".into())));
        assert_eq!(secrets.mask("55:hunter2hunter2 66:another_token"), "[secret] [secret]");
    }

    #[test]
    fn broken_settings_mask_whatever_may_be_one() {
        for (line, secret) in [
            ("bot_tokne = '55:hunter2hunter2'", "55:hunter2hunter2"),
            ("bot_token = 55:hunter2hunter2 # mine", "55:hunter2hunter2"),
            ("bot_token = 55:hunter2hunter2 (old bot)", "55:hunter2hunter2"),
            ("bot_tokne = '\u{200b}55:hunter2hunter2'", "55:hunter2hunter2"),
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
