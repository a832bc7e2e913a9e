//! Typed reading of the file and its overrides. Errors name the key and never quote a value,
//! which the libraries' own errors would.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use config::{ConfigError, Environment, File, FileFormat, Source as _, Value, ValueKind};
use secrecy::SecretString;
use strum::VariantNames;

use crate::model::problem::Problem;

const LONGEST_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);
/// A shorter one would also be masked in ordinary words.
pub const SHORTEST_SECRET: usize = 8;
/// The code for a required key that is not set, which `setup` can ask for.
pub const MISSING_SETTING: &str = "missing_setting";
const WHERE: &str = "in config.toml, or in the CODEX_BRIDGE__ variable that overrides it.";

fn problem(message: String, action: &str) -> Problem {
    Problem::new("invalid_settings", message, format!("{action} {WHERE}"))
}

pub struct Source(BTreeMap<String, BTreeMap<String, Value>>);

impl Source {
    pub fn new(text: &str, variables: impl Iterator<Item = (String, String)>) -> Result<Self, Problem> {
        let file = File::from_str(text, FileFormat::Toml).collect().map_err(|error| syntax_error(text, &error))?;
        let mut sections: BTreeMap<String, BTreeMap<String, Value>> = BTreeMap::new();
        for (name, table) in file {
            let name = name.to_lowercase();
            let table = table.into_table().map_err(|_| outside_a_section(&name))?;
            let section = sections.entry(name.clone()).or_default();
            for (key, value) in table {
                let key = key.to_lowercase();
                if section.insert(key.clone(), value).is_some() {
                    return Err(problem(format!("{name}.{key} is set twice."), "Keep one"));
                }
            }
        }
        let overrides = Environment::with_prefix("CODEX_BRIDGE").separator("__").source(Some(variables.collect()));
        for (path, value) in overrides.collect().unwrap_or_default() {
            let (name, key) = path.split_once('.').ok_or_else(|| outside_a_section(&path))?;
            sections.entry(name.to_owned()).or_default().insert(key.to_owned(), value);
        }
        Ok(Self(sections))
    }

    pub fn read_if_present<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&mut Section) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.optional_section(name).map(|section| section.read(read)).transpose()
    }

    fn optional_section(&mut self, name: &'static str) -> Option<Section> {
        self.0.remove(name).map(|values| Section { name, values, asked: Vec::new() })
    }

    pub fn section(&mut self, name: &'static str) -> Section {
        self.optional_section(name).unwrap_or(Section { name, values: BTreeMap::new(), asked: Vec::new() })
    }

    /// A section that nobody read is a typo, or a transport that would silently stay off.
    pub fn finish(self) -> Result<(), Problem> {
        match self.0.keys().next() {
            Some(name) => Err(problem(format!("[{name}] is not a known section."), "Correct or remove it")),
            None => Ok(()),
        }
    }
}

fn outside_a_section(key: &str) -> Problem {
    problem(format!("{key} is not inside a section."), "Put it under its section's heading")
}

fn syntax_error(text: &str, error: &ConfigError) -> Problem {
    let parse_error = match error {
        ConfigError::FileParse { cause, .. } => cause.downcast_ref::<toml::de::Error>(),
        _ => None,
    };
    let detail = parse_error.and_then(|error| {
        let line = text.get(..error.span()?.start)?.matches('\n').count() + 1;
        Some(format!(" at line {line}: {}", error.message()))
    });
    Problem::new(
        "invalid_settings",
        format!("config.toml is not valid TOML{}.", detail.unwrap_or_else(|| ": a number is out of range".into())),
        "Correct it; text goes between straight quotes, and a space copied from a web page may be a no-break one.",
    )
}

pub struct Section {
    name: &'static str,
    values: BTreeMap<String, Value>,
    asked: Vec<&'static str>,
}

impl Section {
    /// Runs `read`, then refuses any key that it did not ask for.
    pub fn read<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T, Problem>) -> Result<T, Problem> {
        let result = read(&mut self);
        let resembles = |key: &str| self.asked.iter().find(|known| strsim::damerau_levenshtein(key, known) <= 2);
        // A misspelt key explains a missing one, so it is named first.
        for key in self.values.keys() {
            let unknown = format!("{}.{key} is not a known setting.", self.name);
            match resembles(key) {
                Some(known) => return Err(problem(format!("{unknown} Did you mean {known}?"), "Correct it")),
                None if result.is_ok() => return Err(problem(unknown, "Correct or remove it")),
                None => {}
            }
        }
        result
    }

    pub fn invalid(&self, key: &str, expected: &str) -> Problem {
        problem(format!("{}.{key} must be {expected}.", self.name), "Correct it")
    }

    pub fn missing(&self, key: &str) -> Problem {
        Problem::new(MISSING_SETTING, format!("{}.{key} is required.", self.name), format!("Set it {WHERE}"))
    }

    fn take(&mut self, key: &'static str) -> Option<ValueKind> {
        self.asked.push(key);
        self.values.remove(key).map(|value| value.kind)
    }

    /// Only a quoted value counts, since TOML would turn `5.10` into `5.1`.
    pub fn text(&mut self, key: &'static str) -> Result<Option<String>, Problem> {
        match self.take(key) {
            None => Ok(None),
            Some(ValueKind::String(text)) if !text.trim().is_empty() => Ok(Some(text.trim().to_owned())),
            Some(_) => Err(self.invalid(key, "one piece of text in quotes, and not empty")),
        }
    }

    /// A required credential.
    pub fn secret(&mut self, key: &'static str) -> Result<SecretString, Problem> {
        match self.text(key)?.ok_or_else(|| self.missing(key))? {
            text if text.len() >= SHORTEST_SECRET && text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(text.into())
            }
            _ => Err(self.invalid(key, &format!("{SHORTEST_SECRET} or more ASCII characters, without spaces"))),
        }
    }

    /// A provider's opaque id. A list of them is refused, as it would match nobody.
    pub fn id(&mut self, key: &'static str) -> Result<Option<String>, Problem> {
        match self.text(key)? {
            Some(text) if text.contains(|c: char| !c.is_ascii_graphic() || c == ',') => {
                Err(self.invalid(key, "exactly one id"))
            }
            id => Ok(id),
        }
    }

    /// A single value, quoted or not, in any letter case.
    fn converted<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let text = match self.take(key) {
            None => return Ok(None),
            Some(ValueKind::Array(_) | ValueKind::Table(_) | ValueKind::Float(_)) => None,
            Some(single) => Some(single.to_string().trim().to_lowercase()),
        };
        text.and_then(|text| convert(&text)).map(Some).ok_or_else(|| self.invalid(key, expected))
    }

    pub fn parsed<T: FromStr>(&mut self, key: &'static str, expected: &str) -> Result<Option<T>, Problem> {
        self.converted(key, expected, |text| text.parse().ok())
    }

    pub fn choice<T: FromStr + VariantNames>(&mut self, key: &'static str) -> Result<Option<T>, Problem> {
        let expected = format!("one of: {}", T::VARIANTS.join(", "));
        self.converted(key, &expected, |text| text.replace('_', "-").parse().ok())
    }

    pub fn duration(&mut self, key: &'static str) -> Result<Option<Duration>, Problem> {
        self.converted(key, r#"a duration with its unit, such as "90s", "15m" or "2h", of at most a year"#, |text| {
            let span: jiff::Span = text.parse().ok()?;
            let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
            Duration::try_from(signed).ok().filter(|duration| !duration.is_zero() && *duration <= LONGEST_DURATION)
        })
    }

    /// An array, or text with commas, which is all that a variable can hold.
    pub fn list(&mut self, key: &'static str) -> Result<Vec<String>, Problem> {
        let items: Vec<String> = match self.take(key) {
            None => Vec::new(),
            Some(ValueKind::Array(items)) => items.iter().map(Value::to_string).collect(),
            Some(ValueKind::String(text)) => text.split(',').map(str::to_owned).collect(),
            Some(_) => return Err(self.invalid(key, "a list of names")),
        };
        Ok(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
    }

    pub fn api_base(&mut self, default: &str) -> Result<String, Problem> {
        self.base("api_base", default)
    }

    /// Credentials travel to this address, so plain HTTP is allowed on loopback only.
    pub fn base(&mut self, key: &'static str, default: &str) -> Result<String, Problem> {
        let text = self.text(key)?.unwrap_or_else(|| default.to_owned());
        let url = url::Url::parse(&text).ok().filter(|url| {
            let loopback = match url.host() {
                Some(url::Host::Ipv4(address)) => address.is_loopback(),
                Some(url::Host::Ipv6(address)) => address.is_loopback(),
                host => host == Some(url::Host::Domain("localhost")),
            };
            let bare = url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
            bare && (url.scheme() == "https" || (url.scheme() == "http" && loopback))
        });
        let url = url.ok_or_else(|| self.invalid(key, "an https address, or an http one on loopback"))?;
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }
}
