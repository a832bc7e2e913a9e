//! The fake's side of Microsoft's services.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{APP, APP_SECRET, Posted, State, TENANT, rules};
use crate::Observed;
use crate::contract::Shown;
use crate::fake::{Faults, Refusal, require};

pub fn routes(routes: &mut web::ServiceConfig, state: Arc<Observed<State>>, faults: Faults) {
    routes.default_service(web::to(move |request, body| handle(state.clone(), faults.clone(), request, body)));
}

fn refuse(Refusal { status, reason, retry_after }: Refusal) -> HttpResponse {
    let mut response = HttpResponse::build(StatusCode::from_u16(status).unwrap());
    if let Some(seconds) = retry_after {
        response.insert_header(("retry-after", seconds));
    }
    response.json(json!({ "error": { "code": reason, "message": "Made-up refusal." } }))
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap())
}

async fn handle(state: Arc<Observed<State>>, faults: Faults, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let activity: Value = serde_json::from_slice(&body).unwrap_or_default();
    let path: Vec<&str> = request.path().split('/').skip(1).collect();
    let route = match (request.method().as_str(), &path[..]) {
        ("GET", ["v1", ".well-known", "openidconfiguration"]) => "metadata",
        ("GET", ["v1", ".well-known", "keys"]) => "keys",
        ("POST", [TENANT, "oauth2", "v2.0", "token"]) => "token",
        ("POST", [_, TENANT, "v3", "conversations", _, "activities"]) if activity["type"] == "typing" => "typing",
        ("POST", [_, TENANT, "v3", "conversations", _, "activities"]) => "send",
        ("PUT", [_, TENANT, "v3", "conversations", _, "activities", _]) => "edit",
        ("GET", [_, TENANT, "v3", "attachments", ..]) => "image",
        ("GET", ["personal", ..]) => "file",
        ("PUT", ["personal", "upload"]) => "upload",
        _ => "unknown",
    };
    state.change(|state| state.routes_called.push(route));
    let perform = async {
        state.change(|state| {
            let bot_token = format!("Bearer bot-token-{}", state.tokens_issued);
            if matches!(route, "typing" | "send" | "edit" | "image")
                && header(&request, "authorization") != Some(&bot_token)
            {
                return refuse(Refusal { status: 401, reason: "BotNotRegistered", retry_after: None });
            }
            let answer = match route {
                "typing" | "send" | "edit" => take(state, route, &path, activity),
                "image" => Ok(HttpResponse::Ok().body(state.files[route].clone())),
                _ => require(header(&request, "authorization").is_none(), "the bot's token left the connector")
                    .and_then(|()| serve(state, route, &request, &body)),
            };
            answer.unwrap_or_else(|rule| {
                state.violations.push(format!("{route}: {rule}"));
                refuse(Refusal { status: 400, reason: "BadArgument", retry_after: None })
            })
        })
    };
    faults.take(route).answer(&request, refuse, perform).await
}

/// Everything beside the connector.
fn serve(state: &mut State, route: &str, request: &HttpRequest, body: &[u8]) -> Result<HttpResponse, String> {
    let json = |value: Value| HttpResponse::Ok().json(value);
    Ok(match route {
        "metadata" => {
            json(json!({ "jwks_uri": format!("http://{}/v1/.well-known/keys", request.connection_info().host()) }))
        }
        "keys" => json(json!({ "keys": state.keys })),
        "token" => {
            let form: HashMap<_, _> = url::form_urlencoded::parse(body).collect();
            let expected = json!({
                "grant_type": "client_credentials",
                "client_id": APP,
                "client_secret": APP_SECRET,
                "scope": "https://api.botframework.com/.default",
            });
            require(json!(form) == expected, "the form is wrong")?;
            json(json!({ "access_token": format!("bot-token-{}", state.tokens_issued), "expires_in": 3600 }))
        }
        "file" => HttpResponse::Ok().body(state.files[route].clone()),
        "upload" => {
            let range = format!("bytes 0-{}/{}", body.len() - 1, body.len());
            require(header(request, "content-range") == Some(&range), "Content-Range is wrong")?;
            state.files.insert(route.to_owned(), body.to_vec());
            HttpResponse::Created().finish()
        }
        _ => return Err(format!("no route for {}", request.path())),
    })
}

fn take(state: &mut State, route: &str, path: &[&str], activity: Value) -> Result<HttpResponse, String> {
    let (text, file) = rules::activity(&activity, path[4])?;
    let id = path.get(6).map_or_else(|| state.next_id(), |id| (*id).to_owned());
    require(route != "edit" || state.posted.iter().any(|posted| posted.id == id), "there is no such activity")?;
    let shown = (route == "send").then(|| Shown { text, file, at: Instant::now() });
    state.posted.push(Posted { id: id.clone(), region: path[0].to_owned(), activity, is_edit: route == "edit", shown });
    Ok(if route == "typing" {
        HttpResponse::Accepted().finish()
    } else {
        HttpResponse::Created().json(json!({ "id": id }))
    })
}
