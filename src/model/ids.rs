//! Each kind of identifier is its own type.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

text_id! {
    /// 64 hex digits that identify an inbound event without revealing the provider's ids.
    MessageKey
}
text_id! {
    /// One attempt to hand messages to Codex, which stores it as the client id.
    SubmissionId
}
text_id! {
    /// Names an approval to the owner. Codex's own request ids restart at 0 with each process.
    ApprovalCode
}
text_id! {
    /// Names a request from Codex on one connection; only the backend can read it.
    RequestId
}
text_id!(ThreadId);
text_id!(TurnId);

macro_rules! row_id {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

row_id!(ReplyId, SessionId);

impl MessageKey {
    /// `parts` must identify the event among all transports and accounts.
    pub fn of(parts: &[&str]) -> Self {
        Self(hex::encode(Sha256::digest(parts.join("\0"))))
    }
}

impl SubmissionId {
    pub fn random() -> Self {
        Self(random_hex::<16>())
    }

    /// `None` for another client's id: the terminal's are UUIDs.
    pub fn recognise(client_id: &str) -> Option<Self> {
        (client_id.len() == 32 && client_id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(client_id.into()))
    }
}

impl ApprovalCode {
    pub fn random() -> Self {
        Self(random_hex::<3>())
    }

    pub fn typed(text: &str) -> Self {
        Self(text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
    }
}

pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system provides randomness");
    hex::encode(bytes)
}
