//! The connector's tokens, signed by PyJWT, which the product does not use.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::APP;
use crate::python::Resident;
use crate::unix_time;

/// The key that the fake publishes at first.
pub const KEY: &str = "first";

static PYJWT: LazyLock<Resident> = LazyLock::new(|| Resident::start("teams_tokens.py"));

/// A token to be signed. Keys are made as they are named.
pub struct Token {
    pub claims: Value,
    pub key: &'static str,
    pub kid: &'static str,
    pub alg: &'static str,
}

impl Token {
    pub fn valid(service_url: &str) -> Self {
        let now = unix_time();
        let claims = json!({
            "serviceurl": service_url, "nbf": now, "exp": now + 3600, "iss": "https://api.botframework.com", "aud": APP,
        });
        Self { claims, key: KEY, kid: KEY, alg: "RS256" }
    }

    /// `null` leaves the claim out.
    pub fn with(mut self, claim: &str, value: impl Into<Value>) -> Self {
        self.claims[claim] = value.into();
        self.claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self
    }

    pub fn under(self, key: &'static str) -> Self {
        Self { key, kid: key, ..self }
    }

    pub fn sign(&self) -> String {
        let Self { claims, key, kid, alg } = self;
        PYJWT.ask(&json!({ "claims": claims, "key": key, "kid": kid, "alg": alg })).as_str().unwrap().to_owned()
    }
}

pub fn public_key(name: &str, endorsements: &[&str]) -> Value {
    let mut key = PYJWT.ask(&json!({ "key": name }));
    if !endorsements.is_empty() {
        key["endorsements"] = json!(endorsements);
    }
    key
}
