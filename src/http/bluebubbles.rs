//! The operator's routes into the bound iMessage chat.

use actix::Addr;
use actix_web::HttpResponse;
use actix_web::web::{self, Data, Payload};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::operator::{json_body, ok};
use crate::actors::Addresses;
use crate::actors::transports::bluebubbles::{Action, BlueBubbles, ListSeen, Operate};
use crate::model::problem::Problem;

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

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/bluebubbles/messages").get(list_seen));
    for (name, fields) in ACTIONS {
        let resource = web::resource(format!("/bluebubbles/{name}"));
        routes.service(resource.post(move |service, payload| operate(service, name, fields, payload)));
    }
}

fn transport(service: &Addresses) -> Result<&Addr<BlueBubbles>, Problem> {
    let off = || Problem::new("not_found", "BlueBubbles is off.", "Add its section to config.toml.");
    service.bluebubbles.as_ref().ok_or_else(off)
}

async fn list_seen(service: Data<Addresses>) -> Result<HttpResponse, Problem> {
    Ok(ok(json!({ "messages": transport(&service)?.send(ListSeen).await?? })))
}

async fn operate(
    service: Data<Addresses>,
    name: &str,
    fields: &str,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    #[derive(Deserialize)]
    struct Request {
        chat_guid: String,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }
    let transport = transport(&service)?;
    let example = format!(r#"{{"chat_guid":"any;-;+12025550123"{fields}}}"#);
    let Request { chat_guid, rest } = json_body(payload, &example).await?;
    let action: Action = serde_json::from_value(json!({ name: rest })).map_err(|_| {
        let message = "The body lacks a field, or has one that is unknown or of the wrong type.";
        Problem::new("invalid_request", message, format!("Send JSON such as {example}."))
    })?;
    Ok(ok(transport.send(Operate { chat_guid, action }).await??))
}
