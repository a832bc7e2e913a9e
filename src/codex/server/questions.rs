//! Codex's questions and MCP forms as fields. `None` is one that must not, or cannot, go to a chat.

use serde_json::Value;

use crate::model::question::{Bounds, Choice, Field, FieldKind, MAX_FIELDS};

/// MCP has no mark for a secret, so a form is judged by its words.
const SECRET_WORDS: &[&str] = &[
    "password",
    "passphrase",
    "passcode",
    "secret",
    "token",
    "credential",
    "credentials",
    "pin",
    "otp",
    "totp",
    "2fa",
    "cvv",
    "cvc",
    "apikey",
    "api key",
    "private key",
    "access key",
    "card number",
    "verification code",
    "security code",
];

fn speaks_of_a_secret(text: &str) -> bool {
    let mut words = String::from(" ");
    let mut was_lowercase = false;
    for c in text.chars() {
        if was_lowercase && c.is_uppercase() {
            words.push(' ');
        }
        was_lowercase = c.is_lowercase();
        words.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    words.push(' ');
    SECRET_WORDS.iter().any(|word| words.contains(&format!(" {word} ")))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn of_user_input(params: &Value) -> Option<Vec<Field>> {
    let field = |question: &Value| {
        let choice = |option: &Value| {
            let label = text(&option["label"])?;
            Some(Choice { value: label.clone(), label, note: text(&option["description"]) })
        };
        let options: Vec<Choice> = question["options"].as_array().into_iter().flatten().filter_map(choice).collect();
        let is_open = options.is_empty() || question["isOther"] == true;
        let kind = if is_open { FieldKind::Text(Bounds::default()) } else { FieldKind::OneOption };
        let (id, label) = (text(&question["id"])?, text(&question["question"])?);
        (question["isSecret"] != true).then_some(Field { id, label, is_required: true, options, kind })
    };
    let questions = params["questions"].as_array().filter(|all| (1..=MAX_FIELDS).contains(&all.len()))?;
    questions.iter().map(field).collect()
}

pub fn of_form(params: &Value) -> Option<Vec<Field>> {
    let schema = &params["requestedSchema"];
    let properties =
        schema["properties"].as_object().filter(|all| params["mode"] == "form" && all.len() <= MAX_FIELDS)?;
    let is_about_a_secret = params["message"].as_str().is_some_and(speaks_of_a_secret);
    let field = |(id, property): (&String, &Value)| {
        let bounds = |min: &str, max: &str| Bounds { min: property[min].as_f64(), max: property[max].as_f64() };
        let options = options_of(property.get("items").unwrap_or(property));
        let kind = match (property["type"].as_str()?, options.is_empty()) {
            ("string", true) => FieldKind::Text(bounds("minLength", "maxLength")),
            ("string", false) => FieldKind::OneOption,
            ("array", false) => FieldKind::SomeOptions(bounds("minItems", "maxItems")),
            ("integer", _) => FieldKind::Integer(bounds("minimum", "maximum")),
            ("number", _) => FieldKind::Number(bounds("minimum", "maximum")),
            ("boolean", _) => FieldKind::YesOrNo,
            _ => return None,
        };
        let name = text(&property["title"]).unwrap_or_else(|| id.clone());
        let label = text(&property["description"]).map_or(name.clone(), |more| format!("{name}: {more}"));
        let is_typed = options.is_empty() && kind != FieldKind::YesOrNo;
        let is_secret = is_about_a_secret || speaks_of_a_secret(&format!("{id} {label} {}", property["format"]));
        let is_required = schema["required"].as_array().is_some_and(|required| required.iter().any(|name| name == id));
        (!(is_typed && is_secret)).then(|| Field { id: id.clone(), label, is_required, options, kind })
    };
    properties.iter().map(field).collect()
}

/// MCP gives options as `enum` with optional `enumNames`, or as titled constants.
fn options_of(property: &Value) -> Vec<Choice> {
    let choice = |value: &Value, label: &Value| {
        let value = text(value)?;
        Some(Choice { label: text(label).unwrap_or_else(|| value.clone()), value, note: None })
    };
    let list = |key: &str| property[key].as_array().into_iter().flatten();
    let plain = list("enum").enumerate().filter_map(|(index, value)| choice(value, &property["enumNames"][index]));
    plain.chain(list("oneOf").chain(list("anyOf")).filter_map(|it| choice(&it["const"], &it["title"]))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_and_nested_forms_are_not_put_to_a_chat() {
        let string = json!({ "type": "string" });
        for (message, name, property, fits) in [
            ("Who?", "spinner", &string, true),
            ("Who?", "apiKey", &string, false),
            ("Who?", "DB_PASSWORD", &string, false),
            ("Enter your PIN.", "value", &json!({ "type": "integer" }), false),
            ("Who?", "value", &json!({ "type": "string", "format": "password" }), false),
            ("Revoke the token?", "sure", &json!({ "type": "boolean" }), true),
            ("Who?", "address", &json!({ "type": "object" }), false),
        ] {
            let form =
                json!({ "mode": "form", "message": message, "requestedSchema": { "properties": { name: property } } });
            assert_eq!(of_form(&form).is_some(), fits, "{form}");
        }
        assert!(of_form(&json!({ "mode": "url", "url": "https://example.com" })).is_none());
        assert!(
            of_user_input(&json!({ "questions": [{ "id": "a", "question": "Key?", "isSecret": true }] })).is_none()
        );
    }

    #[test]
    fn ten_fields_fit_and_eleven_do_not() {
        for count in [10, 11] {
            let properties: Value = (0..count).map(|id| (id.to_string(), json!({ "type": "boolean" }))).collect();
            let form = json!({ "mode": "form", "requestedSchema": { "properties": properties } });
            let questions = json!({ "questions": vec![json!({ "id": "a", "question": "Which?" }); count] });
            assert_eq!([of_form(&form).is_some(), of_user_input(&questions).is_some()], [count == 10; 2]);
        }
    }
}
