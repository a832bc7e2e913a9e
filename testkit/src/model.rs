//! A scripted model behind the Responses API. It echoes the prompt, unless told otherwise.

use std::collections::VecDeque;
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::Observed;
use crate::server::Server;

/// The answer to one request.
#[derive(Clone)]
pub enum Step {
    /// "echo: " and the prompt or, after a tool call, "tool said: " and its output.
    Echo,
    Items(Vec<Value>),
    Error(u16, Value),
    /// Waits for [`Model::release`] first.
    Held(Box<Step>),
    Late(std::time::Duration, Box<Step>),
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self::Items(vec![message(text, Some("final_answer"))])
    }

    pub fn call(name: &str, arguments: &Value) -> Self {
        let (namespace, name) = name.split_once('.').map_or((None, name), |(namespace, name)| (Some(namespace), name));
        let arguments = arguments.to_string();
        Self::Items(vec![
            json!({ "type": "function_call", "namespace": namespace, "name": name, "arguments": arguments }),
        ])
    }

    pub fn run(command: &str) -> Self {
        Self::call("exec_command", &json!({ "cmd": command, "login": false }))
    }

    /// A command that needs the owner's approval.
    pub fn escalate(command: &str) -> Self {
        let arguments = json!({ "cmd": command, "login": false, "sandbox_permissions": "require_escalated", "justification": "May I?" });
        Self::call("exec_command", &arguments)
    }

    pub fn patch(patch: &str) -> Self {
        let input = format!("*** Begin Patch\n{patch}\n*** End Patch\n");
        Self::Items(vec![json!({ "type": "custom_tool_call", "name": "apply_patch", "input": input })])
    }

    pub fn held(self) -> Self {
        Self::Held(Box::new(self))
    }
}

pub fn message(text: &str, phase: Option<&str>) -> Value {
    json!({ "type": "message", "role": "assistant", "phase": phase, "content": [{ "type": "output_text", "text": text }] })
}

/// One request, as the model received it.
#[derive(Clone)]
pub struct Request(pub Arc<Value>);

impl Request {
    fn input(&self) -> &[Value] {
        self.0["input"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The texts of all messages with `role`, oldest first.
    pub fn texts(&self, role: &str) -> Vec<&str> {
        let messages = self.input().iter().filter(|item| item["role"] == role);
        messages
            .flat_map(|item| item["content"].as_array().into_iter().flatten())
            .filter_map(|part| part["text"].as_str())
            .collect()
    }

    pub fn prompt(&self) -> &str {
        let last = self.input().iter().rfind(|item| item["role"] == "user");
        last.and_then(|item| item["content"][0]["text"].as_str()).unwrap_or_default()
    }

    /// The names and texts of the untrusted sections that came with the latest prompt.
    pub fn untrusted(&self) -> Vec<(&str, &str)> {
        let before_prompt = self.input().iter().rev().skip_while(|item| item["role"] != "user").skip(1);
        let items: Vec<&Value> = before_prompt.take_while(|item| item["namespace"] == "agent").collect();
        items.iter().rev().filter_map(|item| item["name"].as_str().zip(item["output"].as_str())).collect()
    }

    /// How many images the model can see.
    pub fn images(&self) -> usize {
        let parts = self.input().iter().flat_map(|item| item["content"].as_array().into_iter().flatten());
        parts.filter(|part| part["type"] == "input_image").count()
    }

    pub fn thread(&self) -> &str {
        self.0["client_metadata"]["thread_id"].as_str().unwrap_or_default()
    }

    /// How many tools the model has called for the latest prompt.
    pub fn calls_since_prompt(&self) -> usize {
        let since = self.input().iter().rev().take_while(|item| item["role"] != "user");
        since.filter(|item| item["type"] == "function_call").count()
    }

    /// What a tool returned, if this request follows a tool call.
    pub fn tool_output(&self) -> Option<String> {
        // Codex adds a note of its own while a command runs in the background.
        let last = self.input().iter().rfind(|item| item["role"] != "developer");
        let last = last.filter(|item| item["call_id"].is_string())?;
        last.get("output").map(|output| output.as_str().map_or_else(|| output.to_string(), str::to_owned))
    }

    fn echo(&self) -> String {
        self.tool_output().map_or_else(|| format!("echo: {}", self.prompt()), |output| format!("tool said: {output}"))
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Request>,
    releases: usize,
}

pub struct Model {
    server: Server,
    state: Arc<Observed<State>>,
}

impl Default for Model {
    fn default() -> Self {
        Self::improvising(|_| Step::Echo)
    }
}

impl Model {
    /// `improvise` answers whatever the script does not.
    pub fn improvising(improvise: fn(&Request) -> Step) -> Self {
        let state = Arc::new(Observed::default());
        let shared = state.clone();
        let server = Server::start(0, move |routes| {
            let state = shared.clone();
            routes.route("/v1/responses", web::post().to(move |body| respond(state.clone(), improvise, body)));
            routes.route("/v1/images/generations", web::post().to(draw));
        });
        Self { server, state }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.state.change(|state| state.script.extend(steps));
    }

    /// Lets every request that is held now go on.
    pub fn release(&self) {
        self.state.change(|state| state.releases += 1);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// Each request holds the whole history, so a long run has to let go of them.
    pub fn forget_requests(&self) {
        self.state.change(|state| state.requests.clear());
    }

    /// The prompts that the model was asked to answer, without the requests that follow tool calls.
    pub fn prompts(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.tool_output().is_none())
            .map(|request| request.prompt().to_owned())
            .collect()
    }

    /// Waits for the `number`th request, counting from 1.
    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        self.state.wait(|state| state.requests.get(number - 1).cloned()).expect("a request to the model")
    }
}

/// Every generated image is [`crate::files::PNG`].
async fn draw() -> HttpResponse {
    HttpResponse::Ok()
        .json(json!({ "created": 0, "data": [{ "b64_json": BASE64_STANDARD.encode(crate::files::PNG) }] }))
}

async fn respond(state: Arc<Observed<State>>, improvise: fn(&Request) -> Step, body: web::Bytes) -> HttpResponse {
    let request = Request(Arc::new(serde_json::from_slice(&body).unwrap()));
    let (mut step, releases) = state.change(|state| {
        state.requests.push(request.clone());
        (state.script.pop_front().unwrap_or_else(|| improvise(&request)), state.releases)
    });
    let items = loop {
        step = match step {
            Step::Echo => Step::say(&request.echo()),
            Step::Items(items) => break items,
            Step::Error(status, error) => {
                return HttpResponse::build(StatusCode::from_u16(status).unwrap()).json(json!({ "error": error }));
            }
            Step::Late(delay, then) => {
                tokio::time::sleep(delay).await;
                *then
            }
            Step::Held(then) => {
                state.until(|state| (state.releases > releases).then_some(())).await;
                *then
            }
        };
    };
    let done = items.into_iter().enumerate().map(|(index, mut item)| {
        if item["type"] != "message" {
            item["call_id"] = json!(format!("call_{}_{index}", request.input().len()));
        }
        json!({ "type": "response.output_item.done", "item": item })
    });
    let usage = json!({ "input_tokens": 26_000, "output_tokens": 10, "total_tokens": 26_010 });
    let events =
        done.chain([json!({ "type": "response.completed", "response": { "id": "response", "usage": usage } })]);
    HttpResponse::Ok()
        .insert_header(("x-codex-primary-used-percent", "13"))
        .insert_header(("x-codex-primary-window-minutes", "300"))
        .content_type("text/event-stream")
        .body(events.map(|event| format!("data: {event}\n\n")).collect::<String>())
}
