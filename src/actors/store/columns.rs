//! How the model's types are kept in columns.

use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::Result;
use crate::model::ids::{ApprovalCode, MessageKey, ReplyId, SessionId, SubmissionId, ThreadId, TurnId};
use crate::model::message::Conversation;

macro_rules! store_as_inner {
    ($($id:ident),*) => {$(
        impl ToSql for $id {
            fn to_sql(&self, slot: Assign<'_>) -> Result<()> {
                self.0.to_sql(slot)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    )*};
}

store_as_inner!(ApprovalCode, MessageKey, ReplyId, SessionId, SubmissionId, ThreadId, TurnId);

pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, slot: Assign<'_>) -> Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// An enum without fields, under its serde name.
pub struct Name<T>(pub T);

impl<T: Serialize> ToSql for Name<T> {
    fn to_sql(&self, slot: Assign<'_>) -> Result<()> {
        serde_json::json!(self.0).as_str().to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Name<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        T::deserialize(value.as_str()?.into_deserializer())
            .map(Self)
            .map_err(FromSqlError::other::<serde::de::value::Error>)
    }
}

pub struct Time(pub Timestamp);

impl ToSql for Time {
    fn to_sql(&self, slot: Assign<'_>) -> Result<()> {
        self.0.as_millisecond().to_sql(slot)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T> {
    row.get(column).map(|Json(value)| value)
}

pub fn optional_json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<Option<T>> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|Json(value)| value))
}

pub fn name<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T> {
    row.get(column).map(|Name(value)| value)
}

pub fn time(row: &Row<'_>, column: &str) -> Result<Timestamp> {
    row.get(column).map(|Time(value)| value)
}

pub fn conversation(row: &Row<'_>) -> Result<Conversation> {
    Ok(Conversation { transport: row.get("transport")?, address: row.get("address")? })
}

pub fn optional_conversation(row: &Row<'_>) -> Result<Option<Conversation>> {
    row.get::<_, Option<String>>("transport")?.map(|_| conversation(row)).transpose()
}
