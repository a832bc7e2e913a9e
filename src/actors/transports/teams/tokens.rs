//! The token on each inbound request, and Microsoft's keys for it.
//!
//! It shows that the connector sent the request to this bot. It names no user and no tenant.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::model::Wait;
use crate::model::problem::Problem;
use crate::settings::transports::TeamsSettings;
use crate::{net, render};

const ISSUER: &str = "https://api.botframework.com";
const CLOCK_SKEW: Duration = Duration::from_secs(300);
const KEYS_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Anyone can name an unknown key, so that fetches the keys at most this often.
const REFETCH_INTERVAL: Duration = Duration::from_secs(3600);
const REFETCH_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Two fetches fit in the 15 seconds that Teams waits.
const FETCH_DEADLINE: Duration = Duration::from_secs(7);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    kid: String,
    n: String,
    e: String,
    endorsements: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Claims {
    iss: String,
    serviceurl: String,
}

/// A token that is sound in itself, and has still to match the request's body.
pub struct Pass {
    service_url: String,
    key: Rc<Key>,
}

pub struct Gate {
    client: awc::Client,
    keys_base: String,
    validation: Validation,
    keys: RefCell<HashMap<String, Rc<Key>>>,
    keys_life: Cell<Wait>,
    /// Held while an unknown key is looked for, so that other requests for it wait.
    next_refetch: Mutex<Wait>,
}

fn refused(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        "unauthorized",
        format!("A request's token was refused: {why}."),
        "If it came from Teams, check `teams.app_id` and this computer's clock.",
    )
}

fn no_keys(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        "keys_unavailable",
        format!("Microsoft's signing keys cannot be fetched: {why}."),
        "Check this computer's network; the bridge keeps trying.",
    )
}

impl Gate {
    pub fn new(settings: &TeamsSettings) -> Result<Self, Problem> {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[ISSUER]);
        validation.set_audience(&[&settings.app_id]);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW.as_secs());
        Ok(Self {
            client: net::client()?,
            keys_base: settings.keys_base.clone(),
            validation,
            keys: RefCell::default(),
            keys_life: Cell::default(),
            next_refetch: Mutex::default(),
        })
    }

    pub async fn check(&self, authorization: Option<&str>) -> Result<Pass, Problem> {
        let bearer = authorization.and_then(|value| value.split_once(' '));
        let (_, token) = bearer
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refused("there is none"))?;
        let header = jsonwebtoken::decode_header(token).ok().filter(|header| header.alg == Algorithm::RS256);
        let key_id = header.and_then(|header| header.kid).ok_or_else(|| refused("it is not signed with RS256"))?;
        // Another issuer has other keys, and would only be reported as an unknown one.
        let Claims { iss, .. } = jsonwebtoken::dangerous::insecure_decode_claims(token).unwrap_or_default();
        if iss != ISSUER {
            return Err(refused(format_args!("its issuer is {:?}", render::excerpt(&iss))));
        }
        let key = self.key(&key_id).await?;
        let verified = DecodingKey::from_rsa_components(&key.n, &key.e)
            .and_then(|public| jsonwebtoken::decode::<Claims>(token, &public, &self.validation));
        match verified.map_err(jsonwebtoken::errors::Error::into_kind) {
            Ok(token) => Ok(Pass { service_url: token.claims.serviceurl, key }),
            Err(ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature) => Err(refused("it is not valid now")),
            Err(ErrorKind::InvalidAudience) => Err(refused("it is for another app")),
            Err(ErrorKind::MissingRequiredClaim(claim)) => Err(refused(format_args!("it has no {claim}"))),
            Err(_) => Err(refused("its signature or its form is wrong")),
        }
    }

    async fn key(&self, id: &str) -> Result<Rc<Key>, Problem> {
        let known = || self.keys.borrow().get(id).cloned();
        if let Some(key) = known() {
            return Ok(key);
        }
        let mut next_refetch = self.next_refetch.lock().await;
        if known().is_none() && next_refetch.left(Timestamp::now()).is_none() {
            let fetched = self.fetch_keys().await;
            let length = if fetched.is_ok() { REFETCH_INTERVAL } else { REFETCH_AFTER_FAILURE };
            *next_refetch = Wait { since: Timestamp::now(), length };
            fetched?;
        }
        known()
            .ok_or_else(|| if self.has_keys() { refused("its key is unknown") } else { no_keys("none has come yet") })
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.borrow().is_empty()
    }

    pub async fn refresh(&self) -> Result<(), Problem> {
        if self.keys_life.get().left(Timestamp::now()).is_some() { Ok(()) } else { self.fetch_keys().await }
    }

    /// A failure leaves the old keys in force.
    async fn fetch_keys(&self) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct Metadata {
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Key>,
        }
        let Metadata { jwks_uri } = self.get(&format!("{}/v1/.well-known/openidconfiguration", self.keys_base)).await?;
        let url = net::url_at(&jwks_uri, &[&self.keys_base]).ok_or_else(|| no_keys("they are on another host"))?;
        let KeySet { keys } = self.get(url.as_str()).await?;
        if keys.is_empty() {
            return Err(no_keys("the list is empty"));
        }
        self.keys.replace(keys.into_iter().map(|key| (key.kid.clone(), Rc::new(key))).collect());
        self.keys_life.set(Wait { since: Timestamp::now(), length: KEYS_LIFETIME });
        Ok(())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, Problem> {
        let fetching = net::finish(self.client.get(url).send(), FETCH_DEADLINE);
        let response =
            fetching.await.map_err(|(net::CallError::NotSent(why) | net::CallError::Uncertain(why))| no_keys(why))?;
        let answer = serde_json::from_slice(&response.body).ok().filter(|_| response.status.is_success());
        answer.ok_or_else(|| no_keys(format_args!("HTTP {} without a usable answer", response.status)))
    }
}

impl Pass {
    pub fn covers(&self, service_url: &str, channel: &str) -> Result<(), Problem> {
        if service_url.is_empty() || service_url.trim_end_matches('/') != self.service_url.trim_end_matches('/') {
            return Err(refused("it is for another serviceUrl"));
        }
        let endorsements = &self.key.endorsements;
        if !endorsements.is_empty() && !endorsements.iter().any(|endorsed| endorsed == channel) {
            return Err(refused("its key is not endorsed for that channel"));
        }
        Ok(())
    }
}
