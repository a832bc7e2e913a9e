//! What is particular to Teams. `contract` holds it to what all transports share.

mod activities;
mod sending;
mod tokens;

use serde_json::Value;
use testkit::teams::{Teams, Token};

use crate::contract::Case;

impl Case<Teams> {
    #[track_caller]
    fn post_under(&self, token: &Token, activity: &Value) -> (u16, Value) {
        let (body, bearer) = (activity.to_string(), format!("Bearer {}", token.sign()));
        self.bridge.request("/webhook/teams", Some(body.as_bytes()), &[("authorization", &bearer)])
    }

    fn remark(&self) -> String {
        self.bridge.get("/health/actors/teams")["last_error"].as_str().unwrap_or_default().to_owned()
    }
}

fn started(settings: &[(&str, &str)]) -> Case<Teams> {
    Case::started_with(settings)
}
