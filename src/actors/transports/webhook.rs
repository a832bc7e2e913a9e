//! A request to a transport's webhook, and the proofs that it may carry.

use actix_web::http::Method;
use actix_web::http::header::HeaderMap;
use actix_web::web::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::actors::answers_with;
use crate::model::problem::Problem;

/// A GET or POST to `/webhook/<name>`, not yet authenticated. `Ok` acknowledges it.
pub struct Webhook {
    pub method: Method,
    pub headers: HeaderMap,
    /// Still encoded. It may hold a secret.
    pub query: String,
    pub body: Bytes,
}

impl Webhook {
    /// For every request but a provider's GET handshake.
    pub(super) fn require_post(&self) -> Result<(), Problem> {
        if self.method == Method::POST {
            return Ok(());
        }
        Err(Problem::new("wrong_method", "This webhook takes only POST.", "docs/api.md lists the routes."))
    }
}

/// The body of a webhook's 200.
pub enum Acknowledgement {
    Empty,
    /// Sent as `text/plain`.
    Text(String),
    Json(serde_json::Value),
}

answers_with!(Webhook => Acknowledgement);

/// Compares in constant time.
pub fn is_secret(presented: &[u8], secret: &SecretString) -> bool {
    presented.ct_eq(secret.expose_secret().as_bytes()).into()
}

/// Whether `signature` is the HMAC-SHA256 of `pieces`, in hex. Compares in constant time.
pub fn is_signature(signature: &[u8], pieces: &[&[u8]], secret: &SecretString) -> bool {
    let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()) else { return false };
    pieces.iter().for_each(|piece| mac.update(piece));
    hex::decode(signature).is_ok_and(|signature| mac.verify_slice(&signature).is_ok())
}
