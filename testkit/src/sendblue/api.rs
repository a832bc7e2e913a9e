//! The fake's side of the API, and what it refuses.

use std::sync::Arc;
use std::time::Instant;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::stream::{self, StreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{KEY, LINE, OWNER, POLL, SECRET, SEND, STREAM, State};
use crate::contract::Shown;
use crate::fake::{Faults, Refusal};
use crate::{Observed, files};

type Shared = Arc<Observed<State>>;

const LONGEST_TEXT: usize = 18_996;

pub fn routes(routes: &mut web::ServiceConfig, state: Shared, faults: Faults) {
    let storage = state.clone();
    routes.route("/storage/{name}", web::get().to(move |request| download(storage.clone(), request)));
    routes.route("/api/{path:.*}", web::to(move |request, body| handle(state.clone(), faults.clone(), request, body)));
}

async fn download(state: Shared, request: HttpRequest) -> HttpResponse {
    state.change(|state| {
        if request.headers().iter().any(|(_, value)| value == KEY || value == SECRET) {
            state.violations.push("a key went to the storage host".to_owned());
        }
        match state.files.get(request.match_info().query("name")) {
            Some(bytes) => HttpResponse::Ok().body(bytes.clone()),
            None => HttpResponse::NotFound().finish(),
        }
    })
}

fn refuse(Refusal { status, reason, retry_after }: Refusal) -> HttpResponse {
    let mut response = HttpResponse::build(StatusCode::from_u16(status).unwrap());
    if let Some(seconds) = retry_after {
        response.insert_header(("retry-after", seconds));
    }
    response.json(json!({ "status": "ERROR", "message": reason }))
}

async fn handle(state: Shared, faults: Faults, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let has = |name, expected| request.headers().get(name).is_some_and(|value| value == expected);
    if !has("sb-api-key-id", KEY) || !has("sb-api-secret-key", SECRET) {
        return refuse(Refusal { status: 401, reason: "Invalid credentials", retry_after: None });
    }
    let parts = files::parts(&request, &body).await.unwrap_or_default();
    let params: Value = serde_json::from_slice(&body)
        .unwrap_or_else(|_| web::Query::<Value>::from_query(request.query_string()).unwrap().into_inner());
    let route = format!("{} {}", request.method(), request.match_info().query("path"));
    let planned = if route == POLL && params["is_outbound"] == "true" { "GET sent messages" } else { &route };
    state.change(|state| state.calls.push((planned.to_owned(), params.clone())));
    let perform = async {
        if route == STREAM && params["types"] == "message.received" && has("accept", "text/event-stream") {
            return events(state.clone());
        }
        let origin = format!("http://{}", request.connection_info().host());
        state.change(|state| match state.perform(&route, &params, &parts, &origin) {
            Ok(Value::Null) => refuse(Refusal { status: 404, reason: "Not found", retry_after: None }),
            Ok(answer) => HttpResponse::Ok().json(answer),
            Err(rule) => {
                state.violations.push(format!("{route}: {rule}"));
                refuse(Refusal { status: 400, reason: "Validation failed", retry_after: None })
            }
        })
    };
    faults.take(planned).answer(&request, refuse, perform).await
}

/// Live, with no replay.
fn events(state: Shared) -> HttpResponse {
    let (seen, generation) = state.change(|state| (state.announcements, state.stream_generation));
    let events = stream::unfold(seen, move |seen| {
        let state = state.clone();
        async move {
            let news = |state: &State| match state.stream_generation == generation {
                true => (state.announcements > seen).then_some(Some(state.announcements)),
                false => Some(None),
            };
            let id = state.until(news).await?;
            let at = Timestamp::now().to_string();
            let event = json!({ "id": id.to_string(), "type": "message.received", "occurred_at": at, "data": {}, "version": 1 });
            Some((format!("data: {event}\n\n"), id))
        }
    });
    HttpResponse::Ok().content_type("text/event-stream").streaming(events.map(|event| Ok::<_, String>(event.into())))
}

/// A POST must name the bound chat, and hold nothing but `optional` besides.
fn check_fields(params: &Value, optional: &[&str]) -> Result<(), String> {
    let is_known = |key: &str| optional.contains(&key) || key == "number" || key == "from_number";
    match params.as_object().unwrap().iter().find(|(key, value)| !is_known(key) || value.is_null()) {
        Some((key, _)) => Err(format!("unknown or null field {key}")),
        None if params["number"] != OWNER || params["from_number"] != LINE => Err("another chat".to_owned()),
        None => Ok(()),
    }
}

impl State {
    /// An error is a broken rule.
    fn perform(&mut self, route: &str, params: &Value, parts: &[files::Part], origin: &str) -> Result<Value, String> {
        match (route, parts) {
            (POLL, _) => self.list(params),
            (SEND, _) => check_fields(params, &["content", "media_url"]).and_then(|()| self.send(params)),
            ("POST mark-read", _) => check_fields(params, &[]).map(|()| json!({ "status": "OK" })),
            ("POST send-typing-indicator", _) => {
                check_fields(params, &["state", "max_duration_ms"]).map(|()| json!({ "status": "SENT" }))
            }
            ("POST upload-file", [files::Part { field, file_name: Some(name), bytes }]) if field == "file" => {
                name.contains('.').then_some(()).ok_or("a file needs its extension")?;
                self.files.insert(name.clone(), bytes.clone());
                Ok(json!({ "status": "OK", "media_url": format!("{origin}/storage/{name}") }))
            }
            _ => {
                let handle = route.strip_prefix("GET v2/messages/").ok_or("no such route")?;
                let found = self.messages.iter().find(|(_, message)| message["message_handle"] == handle);
                Ok(found.map_or(Value::Null, |(_, message)| json!({ "status": "OK", "data": message })))
            }
        }
    }

    fn send(&mut self, params: &Value) -> Result<Value, String> {
        let (text, url) = (params["content"].as_str().unwrap_or_default(), params["media_url"].as_str());
        let file = url.and_then(|url| self.files.get(url.rsplit('/').next()?).cloned());
        if text.len() > LONGEST_TEXT || (text.trim().is_empty() && file.is_none()) {
            return Err("the message is empty or too long".to_owned());
        }
        let mut message = self.new_message(text, true);
        message["media_url"] = json!(url);
        if self.send_failures.is_empty() {
            let handle = message["message_handle"].as_str().unwrap().to_owned();
            self.shown.push((handle, Shown { text: text.to_owned(), file, at: Instant::now() }));
        } else {
            let (status, code) = self.send_failures.remove(0);
            (message["status"], message["error_code"]) = (json!(status), json!(code));
        }
        self.messages.push((Timestamp::now(), message.clone()));
        Ok(message)
    }
}
