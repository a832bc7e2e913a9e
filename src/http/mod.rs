//! HTTP on loopback. Handlers turn a request into an actor's message and back, and decide nothing.

mod bluebubbles;
mod error;
mod guard;
mod health;
mod operator;
mod webhooks;

use std::io;
use std::net::TcpListener;

use actix_web::dev::Server;
use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer, web};
pub use health::Details;
use secrecy::SecretString;

use self::guard::Perimeter;
use crate::actors::Addresses;

const SHUTDOWN_SECONDS: u64 = 1;

pub fn serve(listener: TcpListener, addresses: Addresses, token: SecretString) -> io::Result<Server> {
    let perimeter = web::Data::new(Perimeter { port: listener.local_addr()?.port(), token });
    let addresses = web::Data::new(addresses);
    let app = move || {
        App::new()
            .app_data(addresses.clone())
            .app_data(perimeter.clone())
            .configure(health::public_routes)
            .configure(webhooks::routes)
            // Whatever is not listed above needs the token, unknown paths included.
            .service(
                web::scope("")
                    .configure(health::routes)
                    .configure(operator::routes)
                    .configure(bluebubbles::routes)
                    .wrap(from_fn(guard::require_token)),
            )
            .wrap(error::as_json())
            .wrap(from_fn(guard::require_local_host))
    };
    Ok(HttpServer::new(app).workers(1).disable_signals().shutdown_timeout(SHUTDOWN_SECONDS).listen(listener)?.run())
}
