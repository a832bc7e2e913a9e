//! The audit trail. Most of it is written by the triggers in the schema.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::columns::{self, Time};
use super::{Db, Result};
use crate::model::message::Conversation;
use crate::settings::AuditSettings;

const USUAL_PAGE: u32 = 50;
const LONGEST_PAGE: u32 = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: String,
    pub action: String,
    pub conversation: Option<Conversation>,
    pub detail: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditPage {
    /// 50 by default; more than 1,000 counts as 1,000.
    #[param(value_type = Option<u64>, maximum = 4294967295_u64)]
    pub limit: Option<u32>,
    /// Only entries with a lower id.
    pub before: Option<i64>,
    pub kind: Option<String>,
}

impl Db<'_> {
    pub fn audit(&self, kind: &str, action: &str, from: Option<&Conversation>, detail: &str) -> Result<()> {
        let (transport, address) = from.map(|from| (&from.transport, &from.address)).unzip();
        let sql =
            "INSERT INTO audit (kind, action, transport, address, detail) VALUES (?, ?, ?, ?, substr(?, 1, 2000))";
        self.execute(sql, (kind, action, transport, address, self.secrets.mask(detail))).map(drop)
    }

    /// Newest first.
    pub fn audit_page(&self, AuditPage { limit, before, kind }: &AuditPage) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT * FROM audit WHERE id < ? AND kind = coalesce(lower(?), kind) ORDER BY id DESC LIMIT ?";
        self.rows(sql, (before.unwrap_or(i64::MAX), kind, limit.unwrap_or(USUAL_PAGE).min(LONGEST_PAGE)), |row| {
            Ok(AuditEntry {
                id: row.get("id")?,
                at: columns::time(row, "at")?,
                kind: row.get("kind")?,
                action: row.get("action")?,
                conversation: columns::optional_conversation(row)?,
                detail: row.get("detail")?,
            })
        })
    }

    /// Ids rise with time, so only the rows that go are visited.
    pub fn trim_audit(&self, AuditSettings { retention, max_rows }: AuditSettings) -> Result<()> {
        let sql = "DELETE FROM audit WHERE id < max(
                       (SELECT max(id) FROM audit) - ? + 1,
                       coalesce((SELECT id FROM audit WHERE at >= ? ORDER BY id LIMIT 1), 1 << 62))";
        self.execute(sql, (max_rows.get(), Time(self.now - retention))).map(drop)
    }
}
