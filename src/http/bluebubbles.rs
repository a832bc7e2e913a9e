//! The operator's routes into the bound iMessage chat.

use actix::Addr;
use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Payload};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::operator::{json_body, ok};
use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::store::SeenMessage;
use crate::actors::transports::bluebubbles::{Action, BlueBubbles, ListSeen, Operate, Outcome};
use crate::model::problem::Problem;

routes!(Routes: list_seen, operate);

/// Each action, with the fields that follow the chat in an example of its body.
const ACTIONS: [(&str, &str); 10] = [
    ("text", r#","text":"Hello""#),
    ("reply", r#","message_guid":"…","text":"Hello""#),
    ("attachment", r#","path":"…""#),
    ("voice", r#","path":"…""#),
    ("reaction", r#","message_guid":"…","reaction":"like""#),
    ("read", ""),
    ("played", r#","message_guid":"…""#),
    ("typing", ""),
    ("download", r#","attachment_guid":"…""#),
    ("transcribe", r#","attachment_guid":"…""#),
];

#[derive(Serialize, ToSchema)]
struct Seen {
    messages: Vec<SeenMessage>,
}

fn transport(service: &Addresses) -> Result<&Addr<BlueBubbles>, Problem> {
    let off = || Problem::new("not_found", "BlueBubbles is off.", "Add its section to config.toml.");
    service.bluebubbles.as_ref().ok_or_else(off)
}

/// The latest messages on which the operator may act
#[utoipa::path(get, path = "/bluebubbles/messages", responses((status = OK, description = "Newest first", body = Seen)))]
async fn list_seen(service: Data<Addresses>) -> Result<HttpResponse, Problem> {
    Ok(ok(Seen { messages: transport(&service)?.send(ListSeen).await?? }))
}

/// Act in the bound iMessage chat; whatever would show there needs full mode
#[utoipa::path(post, path = "/bluebubbles/{action}", responses((status = OK, description = "Done", body = Outcome)))]
async fn operate(service: Data<Addresses>, name: Path<String>, payload: Payload) -> Result<HttpResponse, Problem> {
    #[derive(Deserialize)]
    struct Request {
        chat_guid: String,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }
    let unknown = || Problem::new("not_found", "There is no such action.", "docs/bluebubbles.md lists them.");
    let (name, fields) = ACTIONS.into_iter().find(|(known, _)| *known == *name).ok_or_else(unknown)?;
    let transport = transport(&service)?;
    let example = format!(r#"{{"chat_guid":"any;-;+12025550123"{fields}}}"#);
    let Request { chat_guid, rest } = json_body(payload, &example).await?;
    let action: Action = serde_json::from_value(json!({ name: rest })).map_err(|_| {
        let message = "The body lacks a field, or has one that is unknown or of the wrong type.";
        Problem::new("invalid_request", message, format!("Send JSON such as {example}."))
    })?;
    Ok(ok(transport.send(Operate { chat_guid, action }).await??))
}

/// If `path` is that of [`operate`], a path and an operation for each action, with its own fields.
pub fn spell_out(path: &str, operation: &Value) -> Option<Vec<(String, Value)>> {
    let (prefix, actions) = (path.strip_suffix("{action}")?, json!(Action::schema()));
    let variants =
        actions["oneOf"].as_array()?.iter().filter_map(|variant| variant["properties"].as_object()).flatten();
    let describe = |(name, fields): (&String, &Value)| {
        let (mut operation, mut schema) = (operation.clone(), fields.clone());
        schema["properties"]["chat_guid"] = json!({ "type": "string" });
        schema["additionalProperties"] = json!(false);
        schema["required"] =
            fields["required"].as_array().into_iter().flatten().cloned().chain([json!("chat_guid")]).collect();
        operation["requestBody"] = json!({ "required": true, "content": { "application/json": { "schema": schema } } });
        (format!("{prefix}{name}"), operation)
    };
    Some(variants.map(describe).collect())
}
