//! The fake's side of the Web API and of Slack's file hosts.

use std::sync::Arc;
use std::time::Instant;

use actix_web::{HttpMessage, HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{APP_TOKEN, BOT_ID, BOT_TOKEN, BOT_USER, CHANNEL, Call, Envelope, Sent, State, TEAM, rules, socket};
use crate::Observed;
use crate::fake::{Faults, Host, Refusal};

/// Slack may return fewer messages than were asked for.
const LONGEST_PAGE: usize = 15;

pub fn serve(state: Arc<Observed<State>>) -> Host {
    Host::start(move |routes, faults| {
        let (for_sockets, state) = (state.clone(), state.clone());
        routes.route("/link", web::get().to(move |request, body| socket::open(for_sockets.clone(), request, body)));
        routes.default_service(web::to(move |request, body| handle(state.clone(), faults.clone(), request, body)));
    })
}

pub fn download_url(origin: &str, id: &str) -> String {
    format!("{origin}/files-pri/{TEAM}-{id}/download/file")
}

/// Nearly every refusal is an HTTP 200.
fn refuse(method: &str, Refusal { status, reason, retry_after }: Refusal) -> HttpResponse {
    let failure = |error| json!({ "ok": false, "error": error });
    match (status, retry_after) {
        (_, Some(seconds)) => {
            HttpResponse::TooManyRequests().insert_header(("retry-after", seconds)).json(failure("ratelimited"))
        }
        _ if method == "download" => HttpResponse::Ok().content_type("text/html").body("<title>Sign in</title>"),
        (401, _) => HttpResponse::Ok().json(failure("invalid_auth")),
        (500, _) => HttpResponse::Ok().json(failure("fatal_error")),
        _ => HttpResponse::Ok().json(failure(reason)),
    }
}

async fn handle(state: Arc<Observed<State>>, faults: Faults, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let is_json = request.content_type() == "application/json";
    let (method, mut params): (_, Value) = match request.path().split('/').collect::<Vec<_>>()[1..] {
        ["api", method] if is_json => (method, serde_json::from_slice(&body).unwrap()),
        ["api", method] => (method, url::form_urlencoded::parse(&body).collect()),
        // As between Slack's hosts, the token is needed again after the redirect.
        ["files-pri", file, ..] => {
            let id = file.rsplit('-').next().unwrap();
            return HttpResponse::Found().insert_header(("location", format!("/download/{id}"))).finish();
        }
        [method @ ("download" | "upload"), id] => (method, json!({ "file": id })),
        _ => return HttpResponse::NotFound().finish(),
    };
    let posted_blocks = params.get_mut("blocks").map(|blocks| match state.lock().is_lenient {
        true => {
            let kept = unstyled(blocks);
            std::mem::replace(blocks, kept)
        }
        false => blocks.clone(),
    });
    let params = Arc::new(params);
    let token = request.headers().get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let due_token = match method {
        "apps.connections.open" => Some(APP_TOKEN),
        "upload" => None,
        _ => Some(BOT_TOKEN),
    };
    let origin = format!("http://{}", request.app_config().local_addr());
    let refuse_for = |status, reason| refuse(method, Refusal { status, reason, retry_after: None });
    let checked = state.change(|state| {
        state.calls.push(Call { method: method.to_owned(), params: params.clone(), at: Instant::now() });
        let checked = if state.is_lenient { Ok(()) } else { rules::check(method, &params, is_json) };
        checked.map_err(|rule| state.violations.push(format!("{method}: {rule}")))
    });
    if token != due_token {
        return refuse_for(401, "");
    } else if checked.is_err() {
        return refuse_for(200, "invalid_arguments");
    }
    let perform = |state: &mut State| match method {
        "download" => HttpResponse::Ok().body(state.files[text(&params["file"])].1.clone()),
        "upload" => {
            state.files.get_mut(text(&params["file"])).unwrap().1 = body.to_vec();
            HttpResponse::Ok().body("OK")
        }
        _ => match state.perform(method, &params, posted_blocks, &origin) {
            Ok(mut answer) => {
                answer["ok"] = json!(true);
                HttpResponse::Ok().json(answer)
            }
            Err(error) => refuse_for(200, error),
        },
    };
    faults.take(method).answer(&request, |refusal| refuse(method, refusal), async { state.change(perform) }).await
}

/// A lenient fake keeps no styles: holding a long answer's would take longer than the bridge takes to send it.
fn unstyled(blocks: &Value) -> Value {
    let section =
        json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": rules::shown_text(blocks) }] });
    let others = rules::list(blocks).filter(|block| block["type"] != "rich_text").cloned();
    std::iter::once(json!({ "type": "rich_text", "elements": [section] })).chain(others).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl State {
    fn perform(
        &mut self,
        method: &str,
        params: &Arc<Value>,
        blocks: Option<Value>,
        origin: &str,
    ) -> Result<Value, &'static str> {
        if ["channel", "channel_id"].iter().any(|key| params.get(key).is_some_and(|channel| channel != CHANNEL)) {
            return Err("channel_not_found");
        }
        let shown =
            |ts: &Value| self.history.iter().position(|message| message["ts"] == *ts).ok_or("message_not_found");
        Ok(match method {
            "auth.test" => json!({ "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT_ID }),
            "apps.connections.open" => {
                let ticket = format!("ticket={}", self.next_ts());
                self.tickets.push(ticket.clone());
                json!({ "url": format!("{}/link?{ticket}", origin.replace("http", "ws")) })
            }
            "conversations.history" | "conversations.replies" if self.lags => {
                self.lags = false;
                json!({ "messages": [] })
            }
            "conversations.history" | "conversations.replies" => self.page(params)?,
            "chat.postMessage" => {
                let mut message = json!({ "text": params["text"], "metadata": params["metadata"] });
                message["blocks"] = blocks.unwrap_or_default();
                json!({ "channel": CHANNEL, "ts": self.show(message, params, None) })
            }
            "chat.update" => {
                let index = shown(&params["ts"])?;
                self.history[index]["blocks"] = params["blocks"].clone();
                json!({})
            }
            "views.open" => {
                let unused = self.triggers.iter().position(|trigger| params["trigger_id"] == *trigger);
                self.triggers.remove(unused.ok_or("exchanged_trigger_id")?);
                json!({ "view": params["view"] })
            }
            "reactions.add" => shown(&params["timestamp"]).map(|_| json!({}))?,
            "files.info" if !self.files.contains_key(text(&params["file"])) => return Err("file_not_found"),
            "files.info" => json!({ "file": { "url_private_download": download_url(origin, text(&params["file"])) } }),
            "files.getUploadURLExternal" => {
                let id = format!("F{}", self.files.len());
                self.files.insert(id.clone(), (text(&params["length"]).to_owned(), Vec::new()));
                json!({ "file_id": id, "upload_url": format!("{origin}/upload/{id}") })
            }
            "files.completeUploadExternal" => {
                let mut file = params["files"][0].clone();
                let (length, bytes) = self.files.get(text(&file["id"])).ok_or("file_not_found")?.clone();
                if params["channel_id"] != CHANNEL || length != bytes.len().to_string() {
                    self.violations.push("an upload needs its channel and its true length".to_owned());
                }
                file["size"] = json!(bytes.len());
                self.show(json!({ "text": "", "files": [file] }), params, Some(bytes));
                json!({ "files": params["files"] })
            }
            _ => return Err("unknown_method"),
        })
    }

    /// The bot's own posts come back to it as events.
    fn show(&mut self, mut message: Value, params: &Arc<Value>, file: Option<Vec<u8>>) -> String {
        let (ts, thread) = (self.next_ts(), &params["thread_ts"]);
        let own = [("type", "message"), ("channel", CHANNEL), ("user", BOT_USER), ("bot_id", BOT_ID), ("ts", &ts)];
        for (key, value) in own.into_iter().chain(thread.as_str().map(|root| ("thread_ts", root))) {
            message[key] = json!(value);
        }
        let (text, thread) = (rules::shown_text(&params["blocks"]), thread.as_str().map(str::to_owned));
        self.sent.push(Sent { ts: ts.clone(), thread, text, file, at: Instant::now(), params: params.clone() });
        let mut echo = Envelope::around(message);
        self.push(&echo);
        let mut message = echo.payload["event"].take();
        message["blocks"] = params["blocks"].clone();
        self.history.push(message);
        ts
    }

    /// With `ts`, a thread: its root, then its replies, oldest first. Without, the top level, newest first.
    fn page(&self, params: &Value) -> Result<Value, &'static str> {
        let is_in_range = |message: &&Value| {
            let (ts, oldest, latest) = (text(&message["ts"]), text(&params["oldest"]), params["latest"].as_str());
            let is_edge = ts == oldest || Some(ts) == latest;
            ts >= oldest && latest.is_none_or(|latest| ts <= latest) && (!is_edge || params["inclusive"] == "true")
        };
        let mut listed: Vec<&Value> = self.history.iter().filter(is_in_range).collect();
        listed.sort_by_key(|message| text(&message["ts"]));
        if let Some(root) = params.get("ts") {
            listed.retain(|message| message["thread_ts"] == *root);
            listed.insert(0, self.history.iter().find(|message| message["ts"] == *root).ok_or("thread_not_found")?);
        } else {
            listed.retain(|message| message["thread_ts"].is_null() || message["subtype"] == "thread_broadcast");
            listed.reverse();
        }
        let start = text(&params["cursor"]).parse().unwrap_or(0);
        let end = listed.len().min(start + LONGEST_PAGE.min(text(&params["limit"]).parse().unwrap_or(100)));
        let as_listed = |message: &&Value| {
            let mut listed = (*message).clone();
            listed.as_object_mut().unwrap().remove("channel");
            if params["include_all_metadata"] != "true" {
                listed["metadata"].as_object_mut().map(|metadata| metadata.remove("event_payload"));
            }
            if let Some(latest) = self.history.iter().rfind(|reply| reply["thread_ts"] == message["ts"]) {
                (listed["thread_ts"], listed["latest_reply"]) = (message["ts"].clone(), latest["ts"].clone());
            }
            listed
        };
        let messages: Vec<Value> = listed[start..end].iter().map(as_listed).collect();
        let next = if end < listed.len() { end.to_string() } else { String::new() };
        Ok(
            json!({ "messages": messages, "has_more": end < listed.len(), "response_metadata": { "next_cursor": next } }),
        )
    }
}
