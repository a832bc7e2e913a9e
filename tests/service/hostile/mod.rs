//! Input that is too much, too slow, or after the secrets.

mod floods;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod secrets;
