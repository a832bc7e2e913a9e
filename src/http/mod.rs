//! HTTP on loopback. Handlers turn a request into an actor's message and back, and decide nothing.

mod activity;
mod bluebubbles;
mod chat;
mod console;
mod error;
mod events;
mod guard;
mod health;
mod lobby;
mod metrics;
mod notifications;
mod openapi;
mod operator;
mod pages;
mod routes;
mod sign_in;
mod transfers;
mod webhooks;

use std::io;
use std::net::TcpListener;

pub use activity::widget_address;
use actix::{Addr, Recipient};
use actix_web::dev::Server;
use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer, web};
pub use error::body as problem_body;
pub use health::Details;
use rustix::process::{Resource, getrlimit};
use secrecy::SecretString;

use self::guard::Perimeter;
use self::sign_in::Operator;
use crate::actors::Addresses;
use crate::actors::activity::Activity;
use crate::actors::transports::Webhook;
use crate::settings::Instance;

const SHUTDOWN_SECONDS: u64 = 1;
const MAX_CONNECTIONS: u64 = 512;
/// actix counts this from a cached clock and checks it before it reads. A process that was frozen for longer
/// answers 408 to requests that arrived whole, and some providers never post twice.
const HEAD_DEADLINE: std::time::Duration = std::time::Duration::from_secs(60);

pub fn serve(listener: TcpListener, addresses: Addresses, instance: &Instance) -> io::Result<Server> {
    let (port, view_token) = (listener.local_addr()?.port(), instance.view_token.clone());
    let perimeter = Perimeter { port, operator: Some(Operator::new(instance.operator_token.clone())), view_token };
    let addresses = web::Data::new(addresses);
    listen(listener, perimeter, addresses.activity.clone(), move |routes| {
        routes
            .app_data(addresses.clone())
            .app_data(web::Data::new(lobby::Lobby::default()))
            .service(health::Public::resources())
            .service(webhooks::Public::resources())
            .service(notifications::Public::resources())
            .service(console::Public::resources())
            // Whatever is not listed above needs the token, unknown paths included.
            .service(
                web::scope("")
                    .service(health::Routes::resources())
                    .service(metrics::Routes::resources())
                    .service(openapi::Routes::resources())
                    .service(operator::Routes::resources())
                    .service(notifications::Routes::resources())
                    .service(console::Routes::resources())
                    .service(chat::Routes::resources())
                    .service(bluebubbles::Routes::resources())
                    .wrap(from_fn(guard::require_token)),
            );
    })
}

/// The activity view and nothing else.
pub fn serve_overlay(listener: TcpListener, activity: Addr<Activity>, view_token: SecretString) -> io::Result<Server> {
    let perimeter = Perimeter { port: listener.local_addr()?.port(), operator: None, view_token };
    listen(listener, perimeter, activity, |_| {})
}

/// One transport's webhook and nothing else.
pub fn serve_webhook(
    listener: TcpListener,
    (name, to): (&'static str, Recipient<Webhook>),
    instance: &Instance,
) -> io::Result<Server> {
    let perimeter =
        Perimeter { port: listener.local_addr()?.port(), operator: None, view_token: instance.view_token.clone() };
    serve_routes(listener, perimeter, move |routes| webhooks::lone_route(routes, name, to.clone()))
}

fn listen(
    listener: TcpListener,
    perimeter: Perimeter,
    activity: Addr<Activity>,
    further_routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static,
) -> io::Result<Server> {
    let activity = web::Data::new(activity);
    serve_routes(listener, perimeter, move |routes| {
        routes.app_data(web::Data::new(transfers::Transfers::default()));
        routes.app_data(activity.clone()).configure(activity::all_routes).configure(&further_routes);
    })
}

fn serve_routes(
    listener: TcpListener,
    perimeter: Perimeter,
    routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static,
) -> io::Result<Server> {
    let perimeter = web::Data::new(perimeter);
    let app = move || {
        App::new()
            .app_data(perimeter.clone())
            .configure(&routes)
            .wrap(error::as_json())
            .wrap(pages::headers())
            .wrap(from_fn(guard::require_local_host))
    };
    // Otherwise a viewer who has left keeps a place until the next write fails.
    let server =
        HttpServer::new(app).h1_allow_half_closed(false).tcp_nodelay(true).client_request_timeout(HEAD_DEADLINE);
    // The other half is for Codex, the database and calls to providers.
    let half_of_the_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2;
    let server = server.max_connections(half_of_the_files.min(MAX_CONNECTIONS) as usize);
    Ok(server.workers(1).disable_signals().shutdown_timeout(SHUTDOWN_SECONDS).listen(listener)?.run())
}
