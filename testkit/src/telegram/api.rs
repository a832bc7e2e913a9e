//! The fake's side of the Bot API.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{BOT, Call, OWNER, Sent, State, TOKEN, rules};
use crate::fake::{Faults, Refusal};
use crate::files::{self, Part};
use crate::{Observed, unix_time};

pub fn routes(routes: &mut web::ServiceConfig, state: Arc<Observed<State>>, faults: Faults) {
    let files = state.clone();
    routes.route(&format!("/file/bot{TOKEN}/stored/{{id}}"), web::get().to(move |id| download(files.clone(), id)));
    routes.route(
        "/bot{token}/{method}",
        web::to(move |request, body| handle(state.clone(), faults.clone(), request, body)),
    );
}

/// Streamed, so that its size is known only by reading it.
async fn download(state: Arc<Observed<State>>, id: web::Path<String>) -> HttpResponse {
    let bytes = state.lock().files[id.as_str()].clone();
    HttpResponse::Ok().streaming(futures_util::stream::once(async { Ok::<_, String>(bytes.into()) }))
}

fn refuse(status: u16, description: &str, parameters: &Value) -> HttpResponse {
    let body = json!({ "ok": false, "error_code": status, "description": description, "parameters": parameters });
    HttpResponse::build(StatusCode::from_u16(status).unwrap()).json(body)
}

/// Some client libraries send a form whose values are JSON.
fn parameters(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| {
        let form =
            web::Query::<Vec<(String, String)>>::from_query(&String::from_utf8_lossy(body)).unwrap().into_inner();
        form.into_iter().map(|(key, text)| (key, serde_json::from_str(&text).unwrap_or(Value::String(text)))).collect()
    })
}

fn upload_parameters(parts: &[Part]) -> Value {
    let value = |part: &Part| match &part.file_name {
        Some(name) => {
            json!({ "name": name, "size": part.bytes.len(), "start": part.bytes[..part.bytes.len().min(256)] })
        }
        None => serde_json::from_slice(&part.bytes).unwrap(),
    };
    parts.iter().map(|part| (part.field.clone(), value(part))).collect()
}

async fn handle(state: Arc<Observed<State>>, faults: Faults, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let method = request.match_info().query("method");
    let parts = files::parts(&request, &body).await;
    let mut params = parts.as_deref().map_or_else(|| parameters(&body), upload_parameters);
    if let Some(entities) = params.get_mut("entities").filter(|_| state.lock().is_lenient) {
        *entities = json!([]);
    }
    let file = parts.into_iter().flatten().find(|part| part.file_name.is_some()).map(|part| part.bytes);
    if request.match_info().query("token") != TOKEN {
        return refuse(401, "Unauthorized", &json!({}));
    }
    let admitted = state.change(|state| {
        state.calls.push(Call { method: method.to_owned(), params: params.clone(), at: Instant::now() });
        if !state.is_lenient {
            rules::check(method, &params).inspect_err(|rule| state.violations.push(format!("{method}: {rule}")))?;
        }
        Ok::<_, String>(faults.take(method))
    });
    let refusal = |Refusal { status, reason, retry_after }| {
        refuse(status, reason, &retry_after.map_or(json!({}), |seconds| json!({ "retry_after": seconds })))
    };
    match admitted {
        Ok(fault) => fault.answer(&request, refusal, answer(&state, method, &params, file)).await,
        Err(rule) => refuse(400, &format!("Bad Request: {rule}"), &json!({})),
    }
}

async fn answer(state: &Observed<State>, method: &str, params: &Value, file: Option<Vec<u8>>) -> HttpResponse {
    let result = match method {
        "getFile" => match params["file_id"].as_str().filter(|id| state.lock().files.contains_key(*id)) {
            Some(id) => json!({ "file_id": id, "file_path": format!("stored/{id}") }),
            None => return refuse(400, "Bad Request: invalid file_id", &json!({})),
        },
        "getUpdates" => match poll(state, params).await {
            Ok(updates) => updates,
            Err(conflict) => return refuse(409, conflict, &json!({})),
        },
        _ => state.change(|state| perform(state, method, params, file)),
    };
    HttpResponse::Ok().json(json!({ "ok": true, "result": result }))
}

fn perform(state: &mut State, method: &str, params: &Value, file: Option<Vec<u8>>) -> Value {
    let bot = json!({ "id": BOT, "is_bot": true, "first_name": "Example Bridge", "username": "example_bridge_bot" });
    match method {
        "getMe" => bot,
        "getWebhookInfo" => json!({ "url": state.webhook, "has_custom_certificate": false, "pending_update_count": 0 }),
        "setWebhook" => {
            params["url"].as_str().unwrap().clone_into(&mut state.webhook);
            json!(true)
        }
        "sendMessage" | "sendPhoto" | "sendDocument" => {
            let (id, text) =
                (state.next_id(), params["text"].as_str().map_or_else(|| format!("[{method}]"), str::to_owned));
            state.sent.push(Sent { id, text: text.clone(), file, params: params.clone(), at: Instant::now() });
            json!({ "message_id": id, "date": unix_time(), "from": bot, "chat": { "id": OWNER, "type": "private" }, "text": text })
        }
        _ => json!(true),
    }
}

async fn poll(state: &Observed<State>, params: &Value) -> Result<Value, &'static str> {
    let this_poll = state.change(|state| {
        if let Some(offset) = params["offset"].as_i64() {
            state.updates.retain(|update| update["update_id"].as_i64() >= Some(offset));
        }
        state.polls += 1;
        state.polls
    });
    let limit = params["limit"].as_u64().unwrap_or(100).min(100) as usize;
    let arrival = state.until(|state| {
        if !state.webhook.is_empty() {
            Some(Err("Conflict: can't use getUpdates method while webhook is active"))
        } else if state.polls != this_poll {
            Some(Err("Conflict: terminated by other getUpdates request"))
        } else {
            (!state.updates.is_empty()).then(|| Ok(state.updates.iter().take(limit).cloned().collect()))
        }
    });
    let wait = Duration::from_secs_f64(params["timeout"].as_f64().unwrap_or(0.0).min(50.0));
    tokio::time::timeout(wait, arrival).await.unwrap_or(Ok(json!([])))
}
