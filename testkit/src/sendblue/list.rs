//! `GET /api/v2/messages`: its filters, order, pages and rate limit.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::State;

/// The largest page is not documented, so the fake gives less than it is asked for.
const LONGEST_PAGE: usize = 80;
const FIELDS: [&str; 6] = ["is_outbound", "sendblue_number", "from_number", "to_number", "number", "status"];

impl State {
    /// An error is a broken rule.
    pub fn list(&mut self, query: &Value) -> Result<Value, String> {
        self.list_times.retain(|at| at.elapsed() < Duration::from_secs(10));
        self.list_times.push(Instant::now());
        if self.list_times.len() > 100 {
            return Err("more than 100 list requests in 10 s".to_owned());
        }
        let mut found: Vec<&(Timestamp, Value)> = self.messages.iter().collect();
        found.sort_by_key(|(created_at, _)| *created_at);
        let (mut limit, mut offset) = (LONGEST_PAGE, 0);
        for (key, value) in query.as_object().unwrap() {
            let (text, invalid) = (value.as_str().unwrap(), || format!("{key} cannot be {value}"));
            match key.as_str() {
                // An unencoded `+` arrives as a space.
                _ if text.contains(' ') => return Err(invalid()),
                key if FIELDS.contains(&key) => found.retain(|(_, message)| has(&message[key], text)),
                "created_at_gte" => {
                    let after: Timestamp = text.parse().map_err(|_| invalid())?;
                    found.retain(|(created_at, _)| *created_at >= after);
                }
                "order_by" if text == "createdAt" => {}
                "order_direction" if text == "asc" || text == "desc" => {}
                "limit" => limit = limit.min(text.parse().ok().filter(|limit| *limit <= 100).ok_or_else(invalid)?),
                "offset" => offset = text.parse().map_err(|_| invalid())?,
                _ => return Err(invalid()),
            }
        }
        if query["order_direction"] != "asc" {
            found.reverse();
        }
        let page: Vec<&Value> = found.iter().skip(offset).take(limit).map(|(_, message)| message).collect();
        let has_more = offset + page.len() < found.len();
        let pagination = json!({ "limit": limit, "offset": offset, "total": found.len(), "hasMore": has_more });
        Ok(json!({ "status": "OK", "data": page, "pagination": pagination }))
    }
}

fn has(field: &Value, wanted: &str) -> bool {
    field == wanted || field[0] == wanted || field.as_bool() == Some(wanted == "true")
}
