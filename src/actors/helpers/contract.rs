//! What a helper is told, what it must answer, and the section that its answer becomes.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::Helper;
use super::process::{self, Ended};
use crate::model::message::Content;
use crate::model::problem::Problem;
use crate::prompt::Untrusted;
use crate::settings::Secrets;

const MAX_QUERY_CHARS: usize = 4000;
const MAX_COMPLAINT_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "camelCase", ascii_case_insensitive)]
pub enum Field {
    Query,
    Now,
    TimeZone,
    Transport,
}

/// Asks every helper for its section. It fails if a required helper does.
pub struct Gather {
    pub query: String,
    pub transport: String,
}

impl Gather {
    pub fn about(messages: &[Content], transport: &str) -> Self {
        let words: Vec<&str> = messages.iter().filter_map(Content::words).collect();
        Self { query: words.join("\n"), transport: transport.to_owned() }
    }
}

pub struct Report {
    /// After a failure, a short note that the helper is unavailable.
    pub section: Untrusted,
    pub problem: Option<Problem>,
}

/// Our words for what went wrong, and the helper's own, which the model is not given.
#[derive(Debug, PartialEq)]
struct Failure {
    cause: String,
    complaint: String,
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        Self { cause: cause.to_owned(), complaint: String::new() }
    }
}

impl Helper {
    pub(super) fn section_name(&self) -> String {
        format!("helper_{}", self.id.replace('-', "_"))
    }

    pub async fn consult(&self, request: &Gather, secrets: &Secrets) -> Report {
        let now = Timestamp::now();
        let outcome = match process::run(self, self.input(request, now, secrets).as_bytes()).await {
            Ok(ended) => read_answer(&ended),
            Err(cause) => Err(cause.as_str().into()),
        };
        let (text, problem) = match outcome {
            Ok(text) => (text, None),
            Err(failure) => (format!("Unavailable: it {}.", failure.cause), Some(self.explain(&failure, secrets))),
        };
        let origin = format!(
            "The local helper `{}` gave this at {now:.3}, for the one owner message that follows. \
             For any later message it is out of date.",
            self.id
        );
        Report { section: Untrusted { name: self.section_name(), origin, text }, problem }
    }

    fn input(&self, request: &Gather, now: Timestamp, secrets: &Secrets) -> String {
        let value = |field: &Field| match field {
            Field::Query => json!(secrets.mask(&request.query).chars().take(MAX_QUERY_CHARS).collect::<String>()),
            Field::Now => json!(format!("{:.0}", now.display_with_offset(TimeZone::system().to_offset(now)))),
            Field::TimeZone => json!(TimeZone::system().iana_name()),
            Field::Transport => json!(request.transport),
        };
        format!("{}\n", Value::from_iter(self.input_fields.iter().map(|field| (field.to_string(), value(field)))))
    }

    fn explain(&self, Failure { cause, complaint }: &Failure, secrets: &Secrets) -> Problem {
        let Self { id, required, .. } = self;
        let kind = if *required { "required" } else { "optional" };
        let mut message = format!("The {kind} helper {id} {cause}.");
        let said = secrets.mask(complaint).split_whitespace().collect::<Vec<_>>().join(" ");
        // A stack trace ends with its cause.
        let said = &said[said.ceil_char_boundary(said.len().saturating_sub(MAX_COMPLAINT_BYTES))..];
        if !said.is_empty() {
            message += &format!(" It said: {said}");
        }
        Problem::new("helper_failed", message, format!("Mend it, and try it with `codex-bridge helpers test {id}`."))
    }
}

fn read_answer(Ended { status, output, errors }: &Ended) -> Result<String, Failure> {
    let answer = serde_json::from_slice::<Map<String, Value>>(output.strip_prefix(b"\xef\xbb\xbf").unwrap_or(output));
    let stated = answer.as_ref().ok().and_then(|answer| answer.get("error").or(answer.get("message"))?.as_str());
    let errors = String::from_utf8_lossy(errors);
    let complaint = stated.unwrap_or(&errors).to_owned();
    let cause = match answer {
        _ if !status.success() => format!("failed ({status})"),
        Err(error) if error.is_data() => "printed JSON that is not an object".to_owned(),
        Err(error) => format!("printed no valid JSON ({error})"),
        Ok(answer) if answer.get("ok") == Some(&json!(false)) => "reported a failure".to_owned(),
        Ok(answer) => match write_out(answer) {
            Some(text) => return Ok(text),
            None => "answered without `provenance`".to_owned(),
        },
    };
    Err(Failure { cause, complaint })
}

/// The provenance, any other fields as JSON, then `text` as it is.
fn write_out(mut answer: Map<String, Value>) -> Option<String> {
    let provenance = match answer.remove("provenance")? {
        Value::String(source) if !source.trim().is_empty() => source,
        Value::Array(sources) if !sources.is_empty() => json!(sources).to_string(),
        Value::Object(source) if !source.is_empty() => json!(source).to_string(),
        _ => return None,
    };
    let text = answer.get("text").and_then(Value::as_str).map(|text| text.trim_end().replace("\r\n", "\n"));
    answer.retain(|key, value| key != "ok" && !(key == "text" && value.is_string()));
    let fields = (!answer.is_empty()).then(|| json!(answer).to_string());
    Some([Some(format!("Provenance: {provenance}")), fields, text].into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;

    use super::*;

    fn answer(output: &[u8]) -> Result<String, Failure> {
        read_answer(&Ended { status: ExitStatus::default(), output: output.to_vec(), errors: Vec::new() })
    }

    #[test]
    fn an_answer_keeps_all_its_fields() {
        let output = "\u{feff}{\"ok\":true,\"provenance\":{\"source\":\"a\"},\"text\":\"b\\r\\nc\",\"count\":2}\r\n";
        assert_eq!(answer(output.as_bytes()).unwrap(), "Provenance: {\"source\":\"a\"}\n{\"count\":2}\nb\nc");
    }

    #[test]
    fn rubbish_is_named_and_never_quoted() {
        for (output, cause) in [
            (&b""[..], "printed no valid JSON"),
            (b"{\"provenance\":\"rubbish\xff\"}", "printed no valid JSON"),
            (b"{\"provenance\":\"a\"} rubbish", "printed no valid JSON"),
            (b"\"rubbish\"", "not an object"),
            (b"{\"text\":\"rubbish\"}", "without `provenance`"),
            (b"{\"provenance\":{}}", "without `provenance`"),
            (b"{\"ok\":false,\"provenance\":\"a\",\"error\":\"rubbish\"}", "reported a failure"),
        ] {
            let failure = answer(output).unwrap_err();
            assert!(failure.cause.contains(cause) && !failure.cause.contains("rubbish"), "{failure:?}");
        }
    }
}
