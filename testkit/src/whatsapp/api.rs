//! The fake's side of the Graph API.

use std::time::Instant;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{ACCESS_TOKEN, APP_SECRET, Accepted, Fate, NUMBER_ID, Shared, rules};
use crate::contract::Shown;
use crate::fake::{Faults, Refusal, require};
use crate::files;

const APP_ID: &str = "155501000000003";
const ACCOUNT_ID: &str = "155501000000001";

pub fn routes(routes: &mut web::ServiceConfig, shared: Shared, faults: Faults) {
    routes.default_service(web::to(move |request, body| handle(shared.clone(), faults.clone(), request, body)));
}

fn error(status: u16, code: u32, message: &str) -> HttpResponse {
    let body = json!({ "error": { "code": code, "message": message, "type": "OAuthException", "fbtrace_id": "A" } });
    HttpResponse::build(StatusCode::from_u16(status).unwrap()).json(body)
}

fn refuse(Refusal { status, reason, .. }: Refusal) -> HttpResponse {
    match status {
        401 => error(401, 190, reason),
        // Throttling comes as a 400 with its own code.
        429 => error(400, 130429, reason),
        500 => error(500, 131000, reason),
        _ => error(status, 100, reason),
    }
}

async fn handle(shared: Shared, faults: Faults, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let is_for_app = request.path().ends_with("/subscriptions");
    let due = if is_for_app { format!("Bearer {APP_ID}|{APP_SECRET}") } else { format!("Bearer {ACCESS_TOKEN}") };
    if request.headers().get("authorization").is_none_or(|value| *value != due) {
        return error(401, 190, "Invalid OAuth access token");
    }
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let path: Vec<&str> = request.path().split('/').skip(1).collect();
    let route = match (request.method().as_str(), &path[..]) {
        ("GET", ["v26.0", NUMBER_ID]) if request.query_string() == "fields=health_status" => "health",
        ("POST", ["v26.0", APP_ID, "subscriptions"]) => "subscribe app",
        ("POST", ["v26.0", ACCOUNT_ID, "subscribed_apps"]) => "subscribe account",
        ("GET", ["v26.0", NUMBER_ID]) => "check",
        ("GET", ["v26.0", _]) => "locate",
        ("GET", ["attachments", _]) => "download",
        ("POST", ["v26.0", NUMBER_ID, "media"]) => "upload",
        ("POST", ["v26.0", NUMBER_ID, "messages"]) if json["status"].is_string() => "mark",
        ("POST", ["v26.0", NUMBER_ID, "messages"]) => "send",
        _ => "unknown",
    };
    let perform = async {
        let stored = || shared.state.lock().media.get(path[1]).cloned();
        let answer = match route {
            "check" => Ok(HttpResponse::Ok().json(json!({ "id": NUMBER_ID }))),
            "health" => {
                let entities = [("PHONE_NUMBER", NUMBER_ID), ("WABA", ACCOUNT_ID), ("APP", APP_ID)];
                let entities = entities.map(|(kind, id)| json!({ "entity_type": kind, "id": id }));
                Ok(HttpResponse::Ok().json(json!({ "health_status": { "entities": entities }, "id": NUMBER_ID })))
            }
            "subscribe app" => subscribe(&shared, url::form_urlencoded::parse(&body).collect()).await,
            "subscribe account" => {
                shared.state.change(|state| state.is_account_subscribed = true);
                Ok(HttpResponse::Ok().json(json!({ "success": true })))
            }
            "locate" => Ok(stored().map_or_else(
                || error(400, 100, "Unsupported get request"),
                |(mime, _)| {
                    let own = format!("http://{}", request.connection_info().host());
                    let origin = shared.state.lock().media_origin.clone().unwrap_or(own);
                    HttpResponse::Ok()
                        .json(json!({ "url": format!("{origin}/attachments/{}", path[1]), "mime_type": mime }))
                },
            )),
            "download" => Ok(HttpResponse::Ok().body(stored().unwrap().1)),
            "upload" => rules::upload(files::parts(&request, &body).await.unwrap_or_default()).map(|media| {
                let id = shared.state.change(super::State::next_id);
                shared.state.change(|state| state.media.insert(id.clone(), media));
                HttpResponse::Ok().json(json!({ "id": id }))
            }),
            "mark" => rules::mark(&json).map(|id| {
                shared.state.change(|state| state.marked_read.push(id));
                HttpResponse::Ok().json(json!({ "success": true }))
            }),
            "send" => send(&shared, json.clone()).await,
            _ => Err(format!("no route for {}", request.path())),
        };
        answer.unwrap_or_else(|rule| {
            shared.state.change(|state| state.violations.push(format!("{route}: {rule}")));
            error(400, 100, &rule)
        })
    };
    faults.take(route).answer(&request, refuse, perform).await
}

/// Meta verifies the address before it answers. The fake stands in for the proxy too.
async fn subscribe(shared: &Shared, form: Value) -> Result<HttpResponse, String> {
    require(form["object"] == "whatsapp_business_account" && form["fields"] == "messages", "wrong subscription")?;
    let port = shared.state.until(|state| state.bridge_port).await;
    let token = form["verify_token"].as_str().ok_or("no verify token")?;
    let query = [("hub.mode", "subscribe"), ("hub.verify_token", token), ("hub.challenge", "1158201444")];
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let verify = move || {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        agent
            .get(format!("http://127.0.0.1:{port}/webhook/whatsapp?{query}"))
            .call()
            .ok()?
            .body_mut()
            .read_to_string()
            .ok()
    };
    require(web::block(verify).await.unwrap().as_deref() == Some("1158201444"), "the handshake failed")?;
    shared.state.change(|state| state.callback_url = form["callback_url"].as_str().map(str::to_owned));
    Ok(HttpResponse::Ok().json(json!({ "success": true })))
}

async fn send(shared: &Shared, request: Value) -> Result<HttpResponse, String> {
    let (text, file) = rules::message(&request, &shared.state.lock().media)?;
    let (id, fate) = shared.state.change(|state| {
        (
            format!("wamid.OUT-{}", state.next_id()),
            if state.fates.is_empty() { Fate::Delivered } else { state.fates.remove(0) },
        )
    });
    let shown = matches!(fate, Fate::Delivered | Fate::Unreported).then(|| Shown { text, file, at: Instant::now() });
    let accepted = Accepted { id: id.clone(), request, shown };
    let statuses = match fate {
        Fate::Rejected(code) => return Ok(error(400, code, "Made-up refusal")),
        Fate::Delivered => vec![accepted.status("sent", None), accepted.status("delivered", None)],
        Fate::Failed(code) | Fate::FailedEarly(code) => vec![accepted.status("failed", Some(code))],
        Fate::Unreported => Vec::new(),
    };
    shared.state.change(|state| state.accepted.push(accepted));
    let reporter = shared.clone();
    let reporting = tokio::task::spawn_blocking(move || statuses.iter().for_each(|status| reporter.post(Some(status))));
    if let Fate::FailedEarly(_) = fate {
        reporting.await.unwrap();
    }
    Ok(HttpResponse::Ok().json(json!({ "messaging_product": "whatsapp", "messages": [{ "id": id }] })))
}
