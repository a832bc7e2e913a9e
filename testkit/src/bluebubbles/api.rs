//! The fake's side of the REST API.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{Call, Edition, OWNER, PASSWORD, Sent, State, messages, post_webhook, rules};
use crate::fake::{Faults, Refusal};
use crate::{Observed, files};

pub fn routes(routes: &mut web::ServiceConfig, state: Arc<Observed<State>>, faults: Faults) {
    routes
        .route("/api/v1/{path:.*}", web::to(move |request, body| handle(state.clone(), faults.clone(), request, body)));
}

struct Request {
    route: String,
    /// From the path.
    guid: String,
    query: HashMap<String, String>,
    params: Value,
    upload: Option<Vec<u8>>,
}

fn decoded(query: &str) -> HashMap<String, String> {
    web::Query::from_query(query).map(web::Query::into_inner).unwrap()
}

impl Request {
    async fn read(request: &HttpRequest, body: &web::Bytes) -> Self {
        let mut path: Vec<&str> = request.uri().path().split('/').skip(3).collect();
        let mut guid = String::new();
        if let [_, second, ..] = &mut path[..]
            && !["info", "query", "text", "attachment", "react"].contains(second)
        {
            guid = decoded(&format!("guid={second}")).remove("guid").unwrap();
            *second = ":guid";
        }
        let (mut params, mut upload) = (serde_json::from_slice(body).unwrap_or(json!({})), None);
        for part in files::parts(request, body).await.unwrap_or_default() {
            upload = upload.or(part.file_name.as_ref().map(|_| part.bytes.clone()));
            params[part.field] = json!(part.file_name.unwrap_or_else(|| String::from_utf8(part.bytes).unwrap()));
        }
        let route = format!("{} /{}", request.method(), path.join("/"));
        Self { route, guid, query: decoded(request.query_string()), params, upload }
    }
}

fn success(data: Value) -> HttpResponse {
    HttpResponse::Ok().json(json!({ "status": 200, "message": "Success", "data": data }))
}

fn failure(status: u16, reason: &str) -> HttpResponse {
    let body = json!({ "status": status, "message": "Failed", "error": { "type": "Error", "message": reason } });
    HttpResponse::build(StatusCode::from_u16(status).unwrap()).json(body)
}

async fn handle(state: Arc<Observed<State>>, faults: Faults, http: HttpRequest, body: web::Bytes) -> HttpResponse {
    let request = Request::read(&http, &body).await;
    let Request { route, params, .. } = &request;
    if request.query.get("password").is_none_or(|password| password != PASSWORD) {
        return failure(401, "Unauthorized");
    }
    let admitted = state.change(|state| {
        state.calls.push(Call { route: route.clone(), params: params.clone() });
        rules::check(route, params).inspect_err(|rule| state.violations.push(format!("{route}: {rule}")))?;
        Ok::<_, String>(faults.take(route))
    });
    // Quoting the address shows whether the bridge would pass its password on.
    let refusal = |Refusal { status, reason, .. }| failure(status, &format!("{reason}: {}", http.query_string()));
    match admitted {
        Ok(fault) => fault.answer(&http, refusal, answer(state, &request)).await,
        Err(rule) => failure(400, &rule),
    }
}

async fn answer(state: Arc<Observed<State>>, request: &Request) -> HttpResponse {
    let mut events = Vec::new();
    let response = state.change(|state| perform(state, request, &mut events));
    if !events.is_empty() {
        // Before the response: the order that is hardest on the bridge.
        let post = move || events.iter().for_each(|message| _ = post_webhook(&state, "new-message", message));
        web::block(post).await.unwrap();
    }
    response
}

fn perform(state: &mut State, request: &Request, events: &mut Vec<Value>) -> HttpResponse {
    let Request { route, guid, query, params, .. } = request;
    let has_private_api = state.edition != Edition::Standard;
    if rules::needs_private_api(route, params) && !has_private_api {
        return failure(500, "iMessage Private API is not enabled!");
    }
    let names_the_chat = params["chatGuid"].as_str().unwrap_or(guid) == state.chat_guid();
    match route.as_str() {
        "GET /server/info" => success(
            json!({ "server_version": "1.9.9", "private_api": has_private_api, "helper_connected": has_private_api }),
        ),
        "GET /message/:guid" => match state.messages.iter().find(|message| message["guid"] == *guid) {
            Some(message) => {
                let with: Vec<&str> = query.get("with").into_iter().flat_map(|with| with.split(',')).collect();
                success(messages::only_with(message, &with))
            }
            None => failure(404, "Message does not exist!"),
        },
        "GET /attachment/:guid/download" => match state.files.get(guid) {
            Some(bytes) => HttpResponse::Ok().body(bytes.clone()),
            None => failure(404, "Attachment does not exist!"),
        },
        "POST /message/text" | "POST /message/attachment" => {
            if !params["chatGuid"].as_str().unwrap().ends_with(&format!(";-;{OWNER}")) {
                state.violations.push(format!("a message went to {}", params["chatGuid"]));
            }
            let message = send(state, request, events);
            // Under the chat's other GUID it is delivered, but never confirmed.
            if names_the_chat { success(message) } else { failure(500, "Message send timeout") }
        }
        "GET /webhook" => success(json!(state.webhooks)),
        "POST /webhook" => {
            state.last_id += 1;
            let webhook = json!({ "id": state.last_id, "url": params["url"], "events": params["events"] });
            state.webhooks.push(webhook.clone());
            success(webhook)
        }
        "DELETE /webhook/:guid" => {
            state.webhooks.retain(|webhook| webhook["id"].as_u64() != guid.parse().ok());
            HttpResponse::Ok().json(json!({ "status": 200, "message": "Successfully deleted webhook!" }))
        }
        "POST /message/query" if params["chatGuid"].is_null() => success(json!(state.query(params))),
        _ if !names_the_chat => failure(404, "Chat does not exist!"),
        "GET /chat/:guid" => success(json!({ "guid": guid, "style": 45, "chatIdentifier": OWNER })),
        "POST /message/query" => success(json!(state.query(params))),
        "POST /chat/:guid/played" if state.edition != Edition::Fork => HttpResponse::NotFound().body("Not Found"),
        _ => HttpResponse::Ok().json(json!({ "status": 200, "message": "Success" })),
    }
}

fn send(state: &mut State, Request { params, upload, .. }: &Request, events: &mut Vec<Value>) -> Value {
    let text = params["message"].as_str();
    let mut message = state.new_message(text.unwrap_or_default().trim());
    message["isFromMe"] = json!(true);
    if let Some(bytes) = upload {
        let name = params["name"].as_str().unwrap();
        let name = if params["isAudioMessage"] == "true" { name.replace(".mp3", ".caf") } else { name.to_owned() };
        message["attachments"] = json!([state.new_attachment(&name, "application/octet-stream", bytes)]);
    }
    state.sent.push(Sent {
        guid: message["guid"].as_str().unwrap().to_owned(),
        text: text.unwrap_or("[file]").to_owned(),
        file: upload.clone(),
        params: params.clone(),
        at: Instant::now(),
    });
    events.extend(state.store_with_twin(&message));
    // Our own message is posted twice, once with its `tempGuid`.
    message["tempGuid"] = params["tempGuid"].clone();
    events.push(message.clone());
    message
}
