//! What every fake provider shares: an address that can go down, calls that fail to order,
//! posting to the bridge, and waiting for what it does.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};

use crate::server::{self, Server};
use crate::{Observed, PATIENCE};

/// For a fake's rules: the error is the rule that was broken.
pub fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// For a fake's `drop`.
pub fn assert_rules_kept(provider: &str, violations: &[String]) {
    if !std::thread::panicking() {
        assert_eq!(violations, [""; 0], "{provider}'s rules were broken");
    }
}

impl<State> Observed<State> {
    /// Waits for one of the `messages`, after the first `earlier` ones, whose `text` holds `expected`.
    #[track_caller]
    pub fn await_message<Message: Clone>(
        &self,
        messages: fn(&State) -> &[Message],
        text: fn(&Message) -> String,
        earlier: usize,
        expected: &str,
    ) -> Message {
        let holds = |message: &&Message| text(message).contains(expected);
        let Some(found) = self.wait(|state| messages(state).iter().skip(earlier).find(holds).cloned()) else {
            let texts: Vec<String> = messages(&self.lock()).iter().map(text).collect();
            panic!("no message holds {expected:?}; the chat shows {texts:#?}")
        };
        found
    }

    /// Waits for the `number`th of the `calls` whose `route` is `wanted`, counting from 1.
    #[track_caller]
    pub fn await_call<Call: Clone>(
        &self,
        calls: fn(&State) -> &[Call],
        route: fn(&Call) -> &str,
        wanted: &str,
        number: usize,
    ) -> Call {
        let nth = |state: &State| calls(state).iter().filter(|call| route(call) == wanted).nth(number - 1).cloned();
        let Some(found) = self.wait(nth) else { panic!("call {number} to {wanted} never came") };
        found
    }
}

/// What goes wrong with one call.
#[derive(Clone, Copy)]
pub enum Fault {
    /// This call succeeds, so that a later one can fail.
    None,
    /// This status and reason, with nothing done.
    Refuse(u16, &'static str),
    /// A 429 that asks for this many seconds.
    RateLimit(u64),
    /// A gateway's 500, with nothing done.
    ServerError,
    /// A 200 with this many bytes that are not JSON, and nothing done.
    Garbled(usize),
    /// The call takes effect, and is answered with a 500.
    ErrorAfterWrite,
    /// The call takes effect, and the connection closes without an answer.
    ResetAfterWrite,
    /// The call takes effect, and is never answered.
    HangAfterWrite,
    /// The call takes effect after this long, and is answered after as long again.
    Stall(Duration),
}

/// For a fake to put in its provider's words. A 401 is about the bridge's credentials.
pub struct Refusal {
    pub status: u16,
    pub reason: &'static str,
    pub retry_after: Option<u64>,
}

impl Fault {
    /// The answer to a call that `perform` would carry out.
    pub async fn answer(
        self,
        request: &HttpRequest,
        refuse: impl FnOnce(Refusal) -> HttpResponse,
        perform: impl Future<Output = HttpResponse>,
    ) -> HttpResponse {
        let response = match self {
            Self::Refuse(status, reason) => return refuse(Refusal { status, reason, retry_after: None }),
            Self::RateLimit(seconds) => {
                return refuse(Refusal { status: 429, reason: "Too Many Requests", retry_after: Some(seconds) });
            }
            Self::ServerError => return HttpResponse::InternalServerError().body("<html>Bad Gateway</html>"),
            Self::Garbled(length) => return HttpResponse::Ok().body(vec![b'{'; length]),
            Self::Stall(length) => {
                tokio::time::sleep(length).await;
                perform.await
            }
            _ => perform.await,
        };
        match self {
            Self::ErrorAfterWrite => return refuse(Refusal { status: 500, reason: "Timed out", retry_after: None }),
            Self::ResetAfterWrite => server::cut(request),
            Self::HangAfterWrite => std::future::pending().await,
            Self::Stall(length) => tokio::time::sleep(length).await,
            _ => {}
        }
        response
    }
}

#[derive(Default)]
struct Plan {
    queued: Vec<(String, Fault)>,
    is_revoked: bool,
}

/// The faults that are planned, by route. Each fake names its own routes.
#[derive(Clone, Default)]
pub struct Faults(Arc<Observed<Plan>>);

impl Faults {
    /// Stands for whichever route is called next.
    pub const ANY_ROUTE: &str = "*";

    /// The next calls to `route` fail in these ways.
    pub fn add(&self, route: &str, faults: impl IntoIterator<Item = Fault>) {
        self.0.change(|plan| plan.queued.extend(faults.into_iter().map(|fault| (route.to_owned(), fault))));
    }

    pub fn is_planned_for(&self, route: &str) -> bool {
        self.0.lock().queued.iter().any(|(faulty, _)| faulty == route)
    }

    pub fn clear(&self) {
        self.0.change(|plan| plan.queued.clear());
    }

    /// While the bridge's credentials are revoked, every call gets a 401.
    pub fn revoke(&self, is_revoked: bool) {
        self.0.change(|plan| plan.is_revoked = is_revoked);
    }

    /// For a fake's handler, once per call.
    pub fn take(&self, route: &str) -> Fault {
        self.0.change(|plan| {
            match plan.queued.iter().position(|(faulty, _)| faulty == route || faulty == Self::ANY_ROUTE) {
                _ if plan.is_revoked => Fault::Refuse(401, "Unauthorized"),
                Some(position) => plan.queued.remove(position).1,
                None => Fault::None,
            }
        })
    }

    #[track_caller]
    pub fn await_spent(&self) {
        self.0.wait(|plan| plan.queued.is_empty().then_some(())).expect("every planned fault to happen");
    }
}

type Routes = Arc<dyn Fn(&mut web::ServiceConfig) + Send + Sync>;

/// A fake's address, which stays the same through an outage.
pub struct Host {
    pub faults: Faults,
    pub port: u16,
    routes: Routes,
    server: Mutex<Option<Server>>,
}

impl Host {
    pub fn start(routes: impl Fn(&mut web::ServiceConfig, Faults) + Send + Sync + 'static) -> Self {
        let faults = Faults::default();
        let shared = faults.clone();
        let routes: Routes = Arc::new(move |config| routes(config, shared.clone()));
        let server = serve(0, routes.clone());
        Self { faults, port: server.port, routes, server: Mutex::new(Some(server)) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Closes every connection, and refuses new ones.
    pub fn go_down(&self) {
        *self.server.lock().unwrap() = None;
    }

    pub fn come_back(&self) {
        *self.server.lock().unwrap() = Some(serve(self.port, self.routes.clone()));
    }
}

fn serve(port: u16, routes: Routes) -> Server {
    Server::start(port, move |config| routes(config))
}

/// A request to a webhook, but for its body.
pub struct Push {
    /// With any query.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Push {
    /// One try. The status, if anything on that loopback port answered.
    pub fn send(&self, port: u16, body: &[u8]) -> Option<u16> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = ureq::Agent::from(config.timeout_global(Some(PATIENCE)).build());
        let mut request = agent.post(format!("http://127.0.0.1:{port}{}", self.path));
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            request = request.content_type("application/json");
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        request.send(body).ok().map(|response| response.status().as_u16())
    }
}
