//! The Chrome DevTools Protocol, as far as finding the app's main window and evaluating in it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use chrome_devtools::runtime::event::ExceptionDetails;
use chrome_devtools::runtime::r#type::RemoteObject;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::explain;
use crate::model::problem::Problem;
use crate::net::websocket::WebSocket;
use crate::settings::codex::app::AppSettings;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// Some builds listen on IPv6 alone.
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub struct Devtools {
    socket: WebSocket,
    port: u16,
    last_id: u64,
}

#[derive(Deserialize)]
struct Target {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    url: String,
}

#[derive(Deserialize)]
struct Answer {
    id: Option<u64>,
    result: Option<Evaluated>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluated {
    result: RemoteObject,
    exception_details: Option<ExceptionDetails>,
}

impl Target {
    /// Overlays and other windows have the same address, with an `initialRoute`.
    fn is_main_window(&self, page_url: &str) -> bool {
        let is_page = self.kind == "page" && self.url.split(['?', '#']).next() == Some(page_url);
        is_page && !self.url.contains("initialRoute")
    }
}

fn client() -> awc::Client {
    awc::Client::builder().disable_timeout().disable_redirects().finish()
}

async fn get<T: serde::de::DeserializeOwned>(address: SocketAddr, path: &str) -> Option<T> {
    let fetch = async {
        let mut response = client().get(format!("http://{address}{path}")).send().await.ok()?;
        serde_json::from_slice(&response.body().limit(MAX_ANSWER_BYTES).await.ok()?).ok()
    };
    timeout(CONNECT_DEADLINE, fetch).await.ok()?
}

/// Where the app listens, and the id of its main window.
async fn find_window(settings: &AppSettings) -> Result<(SocketAddr, String), Problem> {
    let mut problem = explain::unreachable(settings.debug_port);
    for address in LOOPBACKS.map(|ip| SocketAddr::new(ip, settings.debug_port)) {
        let Some(targets) = get::<Vec<Target>>(address, "/json/list").await else { continue };
        match targets.into_iter().find(|target| target.is_main_window(&settings.page_url)) {
            Some(window) => return Ok((address, window.id)),
            None => problem = explain::no_window(settings.debug_port),
        }
    }
    Err(problem)
}

/// The app's user agent, which names its build.
pub async fn version(settings: &AppSettings) -> Result<String, Problem> {
    let version: Value = get(find_window(settings).await?.0, "/json/version").await.unwrap_or_default();
    Ok(version["User-Agent"].as_str().unwrap_or("unknown").to_owned())
}

impl Devtools {
    pub async fn connect(settings: &AppSettings) -> Result<Self, Problem> {
        let (address, window) = find_window(settings).await?;
        // Not the listed `webSocketDebuggerUrl`, which could lead anywhere.
        let request = client().ws(format!("ws://{address}/devtools/page/{window}"));
        match timeout(CONNECT_DEADLINE, WebSocket::connect(request, MAX_ANSWER_BYTES)).await {
            Ok(Ok(socket)) => Ok(Self { socket, port: settings.debug_port, last_id: 0 }),
            _ => Err(explain::unreachable(settings.debug_port)),
        }
    }

    /// After an error, the expression may or may not have run.
    pub async fn evaluate(&mut self, expression: &str, deadline: Duration) -> Result<Value, Problem> {
        let answer = timeout(deadline, self.exchange(expression)).await.map_err(|_| explain::unresponsive())?;
        let answer = answer.ok_or_else(|| explain::unreachable(self.port))?;
        match answer.result {
            Some(Evaluated { exception_details: Some(thrown), .. }) => {
                Err(explain::script_failed(&thrown.exception.description.unwrap_or(thrown.text)))
            }
            Some(Evaluated { result, .. }) => Ok(result.value.unwrap_or_default()),
            None => Err(explain::script_failed(answer.error["message"].as_str().unwrap_or("no reason given"))),
        }
    }

    /// `None` once the connection is gone.
    async fn exchange(&mut self, expression: &str) -> Option<Answer> {
        self.last_id += 1;
        let params = json!({ "expression": expression, "returnByValue": true });
        let call = json!({ "id": self.last_id, "method": "Runtime.evaluate", "params": params });
        self.socket.send(call.to_string()).await.ok()?;
        loop {
            match serde_json::from_slice::<Answer>(&self.socket.receive().await.ok()?) {
                Ok(answer) if answer.id == Some(self.last_id) => return Some(answer),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_main_window_is_taken() {
        let is_main = |kind: &str, url: &str| {
            Target { id: String::new(), kind: kind.into(), url: url.into() }.is_main_window("app://-/index.html")
        };
        assert!(is_main("page", "app://-/index.html") && is_main("page", "app://-/index.html?hostId=local"));
        assert!(!is_main("iframe", "app://-/index.html"));
        for url in [
            "app://-/index.html?initialRoute=%2Favatar-overlay",
            "app://-/index.html.other",
            "app://-/detached-window.html",
            "https://example.com/?app://-/index.html",
        ] {
            assert!(!is_main("page", url), "{url}");
        }
    }
}
