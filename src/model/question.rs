//! A question from Codex as fields, and the owner's typed answer as their values.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// More would be a form, which a chat cannot show well.
pub const MAX_FIELDS: usize = 10;
/// Leaves out a field that is not required.
pub const SKIP: &str = "-";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Field {
    pub id: String,
    pub label: String,
    pub is_required: bool,
    pub options: Vec<Choice>,
    #[serde(flatten)]
    pub kind: FieldKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    pub value: String,
    pub label: String,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FieldKind {
    /// Any options are only suggestions. The bounds are on its length.
    Text(Bounds),
    OneOption,
    /// The bounds are on how many.
    SomeOptions(Bounds),
    Integer(Bounds),
    Number(Bounds),
    YesOrNo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bounds {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Bounds {
    fn hold(self, value: f64) -> bool {
        value.is_finite() && self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max)
    }

    fn describe(self, unit: &str) -> String {
        match (self.min, self.max) {
            (Some(min), Some(max)) => format!(", {min} to {max}{unit}"),
            (Some(min), None) => format!(", at least {min}{unit}"),
            (None, Some(max)) => format!(", at most {max}{unit}"),
            (None, None) => String::new(),
        }
    }
}

impl Field {
    pub fn expects(&self) -> String {
        match self.kind {
            FieldKind::Text(_) if !self.options.is_empty() => "an option's number, or your own words".to_owned(),
            FieldKind::Text(bounds) => format!("text{}", bounds.describe(" characters")),
            FieldKind::OneOption => "an option or its number".to_owned(),
            FieldKind::SomeOptions(bounds) => format!("options with commas between them{}", bounds.describe("")),
            FieldKind::Integer(bounds) => format!("a whole number{}", bounds.describe("")),
            FieldKind::Number(bounds) => format!("a number{}", bounds.describe("")),
            FieldKind::YesOrNo => "yes or no".to_owned(),
        }
    }

    /// The answers that one press can give: each one's label, and what would be typed for it.
    pub fn shortcuts(&self) -> Vec<(&str, String)> {
        match self.kind {
            FieldKind::YesOrNo => vec![("Yes", "yes".to_owned()), ("No", "no".to_owned())],
            FieldKind::OneOption | FieldKind::Text(_) => {
                let typed = |option: &Choice, number: usize| {
                    let names = [number.to_string(), option.label.clone(), option.value.clone()];
                    names.into_iter().find(|name| self.read(name).is_some_and(|value| value == option.value))
                };
                let options = self.options.iter().zip(1..);
                options.filter_map(|(option, number)| Some((option.label.as_str(), typed(option, number)?))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A label outranks a position, since labels can be numbers.
    fn option(&self, typed: &str) -> Option<&str> {
        let plain = |text: &str| text.trim().trim_end_matches('.').to_lowercase();
        let typed = plain(typed);
        let by_name = self.options.iter().find(|option| plain(&option.label) == typed || plain(&option.value) == typed);
        let by_position = || self.options.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
        by_name.or_else(by_position).map(|option| option.value.as_str())
    }

    fn read(&self, typed: &str) -> Option<Value> {
        // A phone turns a double space into a full stop.
        let word = typed.trim_end_matches(['.', '!']).to_lowercase();
        match self.kind {
            FieldKind::Text(bounds) => {
                let text = self.option(typed).unwrap_or(typed);
                bounds.hold(text.chars().count() as f64).then(|| json!(text))
            }
            FieldKind::OneOption => self.option(typed).map(Value::from),
            FieldKind::SomeOptions(bounds) => {
                let chosen: Vec<&str> = typed.split(',').map(|part| self.option(part)).collect::<Option<_>>()?;
                bounds.hold(chosen.len() as f64).then(|| json!(chosen))
            }
            FieldKind::Integer(bounds) => {
                word.parse::<i64>().ok().filter(|it| bounds.hold(*it as f64)).map(Value::from)
            }
            FieldKind::Number(bounds) => word.parse::<f64>().ok().filter(|it| bounds.hold(*it)).map(Value::from),
            FieldKind::YesOrNo => match word.as_str() {
                "yes" | "y" | "true" => Some(json!(true)),
                "no" | "n" | "false" => Some(json!(false)),
                _ => None,
            },
        }
    }
}

/// The values by field id, or what is wrong. Several fields take a line each.
pub fn read_answer(fields: &[Field], text: &str) -> Result<Map<String, Value>, String> {
    let parts: Vec<&str> = if fields.len() == 1 { vec![text] } else { text.lines().collect() };
    let parts: Vec<&str> = parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect();
    if parts.len() != fields.len() {
        return Err(format!("It takes {} line(s), one for each question, and got {}.", fields.len(), parts.len()));
    }
    let given = fields.iter().zip(parts).filter(|(field, part)| field.is_required || *part != SKIP);
    given
        .map(|(field, part)| match field.read(part) {
            Some(value) => Ok((field.id.clone(), value)),
            None => Err(format!("“{}” takes {}.", field.label, field.expects())),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ONE_TO_NINE: Bounds = Bounds { min: Some(1.0), max: Some(9.0) };

    fn field(kind: FieldKind, labels: &[&str]) -> Field {
        let choice = |label: &&str| Choice { value: format!("v{label}"), label: label.to_string(), note: None };
        Field {
            id: "id".into(),
            label: "Q".into(),
            is_required: true,
            options: labels.iter().map(choice).collect(),
            kind,
        }
    }

    #[test]
    fn each_kind_takes_what_people_type() {
        for (kind, typed, expected) in [
            (FieldKind::OneOption, " RED. ", Some(json!("vRed"))),
            (FieldKind::OneOption, "2", Some(json!("vBlue"))),
            (FieldKind::OneOption, "1", Some(json!("v1"))),
            (FieldKind::OneOption, "0", None),
            (FieldKind::Text(Bounds::default()), "Green,\nplease.", Some(json!("Green,\nplease."))),
            (FieldKind::SomeOptions(ONE_TO_NINE), "red, 2", Some(json!(["vRed", "vBlue"]))),
            (FieldKind::Integer(ONE_TO_NINE), "4.", Some(json!(4))),
            (FieldKind::Integer(ONE_TO_NINE), "10", None),
            (FieldKind::Number(Bounds::default()), "NaN", None),
            (FieldKind::YesOrNo, "Yes!", Some(json!(true))),
            (FieldKind::YesOrNo, "maybe", None),
        ] {
            let answer = read_answer(&[field(kind, &["Red", "Blue", "1"])], typed);
            assert_eq!(answer.ok().map(|values| values["id"].clone()), expected, "{typed:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_shortcut_gives_its_own_option_even_among_numbers(labels in prop::collection::hash_set("[1-4a]", 1..5)) {
            let fields = [field(FieldKind::OneOption, &Vec::from_iter(labels.iter().map(String::as_str)))];
            prop_assert_eq!(fields[0].shortcuts().len(), labels.len());
            for (label, typed) in fields[0].shortcuts() {
                prop_assert_eq!(&read_answer(&fields, &typed).unwrap()["id"], &json!(format!("v{label}")));
            }
        }

        #[test]
        fn an_accepted_answer_has_every_required_value_in_bounds(text in "([-0-9a ]{0,2}\r?\n){0,3}") {
            let required = field(FieldKind::Integer(ONE_TO_NINE), &[]);
            let optional = Field { id: "other".into(), is_required: false, ..required.clone() };
            if let Ok(values) = read_answer(&[required, optional], &text) {
                prop_assert!(values.contains_key("id"));
                prop_assert!(values.values().all(|value| (1..=9).contains(&value.as_i64().unwrap())));
            }
        }
    }
}
