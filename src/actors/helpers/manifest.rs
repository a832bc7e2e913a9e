//! The helpers that the settings ask for. Errors never quote a value, since arguments can hold keys.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use strum::VariantNames;

use super::contract::Field;
use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::settings::context::ContextSettings;
use crate::settings::private::{self, Flaw, shell_word};
use crate::settings::{Home, plain_outside_quotes};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_HELPERS: usize = 32;
const MAX_ID_CHARS: usize = 32;
const DEFAULT_TIMEOUT_MS: u64 = 2500;
const TIMEOUTS_MS: RangeInclusive<u64> = 1..=60_000;
const DEFAULT_MAX_BYTES: u64 = 64 << 10;
const MAX_BYTES: RangeInclusive<u64> = 1..=256 << 10;
const MEMORY: &str = "memory";
const ROUTES_PER_TURN: &str = "5";

#[derive(Debug, PartialEq)]
pub struct Helper {
    pub id: String,
    pub(super) command: PathBuf,
    pub(super) args: Vec<OsString>,
    pub required: bool,
    pub(super) timeout: Duration,
    pub(super) max_bytes: u64,
    pub(super) input_fields: Vec<Field>,
}

/// The manifest's helpers, then Memory Forest's.
pub fn configured(home: &Home, settings: &ContextSettings) -> Result<Vec<Helper>, Problem> {
    let mut helpers = settings.manifest.as_deref().map_or(Ok(Vec::new()), load)?;
    if let Some(root) = &settings.forest {
        if helpers.iter().any(|helper| helper.id == MEMORY) {
            let message = format!("The helper `{MEMORY}` is in the manifest, and `[memory]` adds another.");
            return Err(Problem::new("invalid_manifest", message, "Remove one, or give the manifest's another id."));
        }
        helpers.push(memory(home, root)?);
    }
    Ok(helpers)
}

/// A process of its own is held to the same limits as any helper, and gives its memory back.
fn memory(home: &Home, root: &Path) -> Result<Helper, Problem> {
    let command = std::env::current_exe().map_err(|error| Flaw::Io(error).problem(Path::new("codex-bridge")))?;
    let fixed = ["memory", "route", "--show-root", "--limit", ROUTES_PER_TURN].map(OsString::from);
    let paths = ["--root".into(), root.into(), "--state".into(), home.state().into()];
    Ok(Helper {
        id: MEMORY.to_owned(),
        command,
        args: fixed.into_iter().chain(paths).collect(),
        required: false,
        timeout: Duration::from_millis(DEFAULT_TIMEOUT_MS),
        max_bytes: DEFAULT_MAX_BYTES,
        input_fields: vec![Field::Query],
    })
}

fn load(path: &Path) -> Result<Vec<Helper>, Problem> {
    let text = private::read_text(path, MAX_MANIFEST_BYTES).map_err(|flaw| match flaw {
        Flaw::Missing => {
            let fix =
                format!("Start from the example: `install -m 600 examples/helpers/manifest.json {}`", shell_word(path));
            Problem { fix, ..flaw.problem(path) }
        }
        _ => flaw.problem(path),
    })?;
    parse(&text).map_err(|fault| {
        Problem::new("invalid_manifest", format!("In {}, {fault}.", path.display()), "docs/helpers.md gives the form.")
    })
}

fn parse(text: &str) -> Result<Vec<Helper>, String> {
    let text = plain_outside_quotes(text);
    let entries = match serde_json::from_str(&text).map_err(|error| format!("the JSON is not valid: {error}"))? {
        Value::Array(entries) => entries,
        manifest => Entry::new(manifest)?.take("helpers", "a list")?.ok_or("`helpers` is missing")?,
    };
    if entries.len() > MAX_HELPERS {
        return Err(format!("there are more than {MAX_HELPERS} helpers"));
    }
    let mut names = HashSet::new();
    let read = |(entry, number): (Value, usize)| {
        let helper =
            Entry::new(entry).and_then(Entry::into_helper).map_err(|fault| format!("helper {number}: {fault}"))?;
        let is_new = names.insert(helper.section_name());
        is_new.then_some(helper).ok_or(format!("helper {number}: its `id` is taken by an earlier helper"))
    };
    entries.into_iter().zip(1..).map(read).collect()
}

/// A name without what people vary: letter case, spaces, `_` and `-`.
fn letters(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_lowercase()
}

struct Entry(Map<String, Value>);

impl Entry {
    fn new(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err("an object in braces is expected".to_owned()),
        }
    }

    fn take<T: DeserializeOwned>(&mut self, key: &str, expected: &str) -> Result<Option<T>, String> {
        let names: Vec<String> = self.0.keys().filter(|name| letters(name) == letters(key)).cloned().collect();
        if names.len() > 1 {
            return Err(format!("`{key}` is set twice"));
        }
        let value = names.first().and_then(|name| self.0.remove(name)).unwrap_or_default();
        serde_json::from_value(value).or(Err(format!("`{key}` must be {expected}")))
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        Ok(self.take::<String>(key, "text")?.map(|text| text.trim().to_owned()))
    }

    fn number(&mut self, key: &str, range: RangeInclusive<u64>, default: u64) -> Result<u64, String> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        let number = match self.take(key, &expected)? {
            None => Some(default),
            Some(Value::String(text)) => text.trim().parse().ok(),
            Some(number) => number.to_string().trim_end_matches(".0").parse().ok(),
        };
        number.filter(|number| range.contains(number)).ok_or(format!("`{key}` must be {expected}"))
    }

    fn input_fields(&mut self) -> Result<Vec<Field>, String> {
        let expected = format!("a list of any of: {}", Field::VARIANTS.join(", "));
        let names: Vec<String> = self.take("inputFields", &expected)?.unwrap_or_default();
        names.iter().map(|name| letters(name).parse().or(Err(format!("`inputFields` must be {expected}")))).collect()
    }

    fn into_helper(mut self) -> Result<Helper, String> {
        if self.text("transport")?.is_some_and(|transport| !transport.eq_ignore_ascii_case("command")) {
            return Err("`transport` must be \"command\"".to_owned());
        }
        let args: Vec<String> = self.take("args", "a list of texts")?.unwrap_or_default();
        let helper = Helper {
            id: self.text("id")?.unwrap_or_default().to_lowercase(),
            command: self.text("command")?.unwrap_or_default().into(),
            args: args.into_iter().map(OsString::from).collect(),
            required: self.take("required", "true or false, without quotes")?.unwrap_or(false),
            timeout: Duration::from_millis(self.number("timeoutMs", TIMEOUTS_MS, DEFAULT_TIMEOUT_MS)?),
            max_bytes: self.number("maxBytes", MAX_BYTES, DEFAULT_MAX_BYTES)?,
            input_fields: self.input_fields()?,
        };
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if let Some(unknown) = self.0.keys().next() {
            Err(format!("`{}` is not a known field", excerpt(unknown)))
        } else if helper.id.len() > MAX_ID_CHARS || !helper.id.split(['-', '_']).all(is_word) {
            Err(format!("`id` must be up to {MAX_ID_CHARS} ASCII letters and digits, with single `-` or `_` between"))
        } else if !helper.command.is_absolute() {
            Err("`command` must be an absolute path; neither `~` nor PATH is looked up".to_owned())
        } else {
            Ok(helper)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CLEAN: &str = r#"{"helpers":[{"id":"mail","command":"/bin/mail","args":["hunter2"],"timeoutMs":9,"inputFields":["timeZone"]}]}"#;

    #[test]
    fn the_defaults_are_optional_blind_and_bounded() {
        let [helper] = &parse(r#"[{"id":"a","command":"/a"}]"#).unwrap()[..] else { panic!("one helper") };
        assert_eq!((helper.required, helper.timeout.as_millis(), helper.max_bytes), (false, 2500, 65_536));
        assert_eq!(helper.input_fields, []);
        assert_eq!(parse(include_str!("../../../examples/helpers/manifest.json")).unwrap().len(), 2);
        assert_eq!(parse(include_str!("../../../examples/helpers/manifest.macos.json")).unwrap().len(), 4);
    }

    #[test]
    fn case_and_spaces_mean_the_same() {
        let messy = r#"[{"ID":" Mail ","Transport":"Command","command":"/bin/mail ","args":["hunter2"],
            "required":null,"timeout_ms":9,"input_fields":["time_zone"]}]"#;
        assert_eq!(parse(messy), parse(CLEAN));
        for number in [":9.0", ":\u{a0}\" 9\""] {
            assert_eq!(parse(&CLEAN.replace(":9", number)), parse(CLEAN), "{number}");
        }
    }

    #[test]
    fn errors_name_the_field_and_never_the_value() {
        for (from, to, named) in [
            ("/bin/mail", "~/hunter2", "helper 1: `command` must be an absolute path"),
            (r#"["hunter2"]"#, r#""hunter2""#, "`args` must be a list"),
            ("\"mail\"", "\"a__b\"", "`id` must be"),
            ("\"id\"", "\"name\"", "`name` is not a known field"),
            (":9", ":0", "`timeoutMs` must be a whole number from 1 to 60000"),
            (":9", ":9,\"timeout_ms\":9", "`timeoutMs` is set twice"),
            (":9", ":9,\"maxBytes\":999999", "`maxBytes`"),
            (":9", ":9,\"transport\":\"http\"", "`transport`"),
            ("timeZone", "hunter2", "any of: query, now, timeZone, transport"),
            ("}]", r#"},{"id":"MAIL","command":"/a"}]"#, "helper 2: its `id` is taken"),
            ("}]", "},]", "trailing comma at line 1"),
            ("helpers", "helper", "`helpers` is missing"),
        ] {
            let error = parse(&CLEAN.replace(from, to)).unwrap_err();
            assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_damaged_manifest_never_shows_an_argument(at in 0..CLEAN.len(), damage in "[\"{}\\[\\]:,\\\\]{1,2}") {
            let error = parse(&format!("{}{damage}{}", &CLEAN[..at], &CLEAN[at..])).err().unwrap_or_default();
            prop_assert!(!error.contains("hunter2"), "{}", error);
        }
    }
}
