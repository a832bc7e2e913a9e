//! Faults of the computer that the bridge runs on.

#[cfg(target_os = "linux")]
mod clock;
mod database;
#[cfg(target_os = "linux")]
mod disk;
mod formats;

use std::net::{Ipv4Addr, TcpListener};

use crate::bound;

#[test]
fn a_port_in_use_is_named_before_anything_is_heard_and_is_taken_once_it_is_free() {
    let (chat, mut bridge) = bound("full");
    let other = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = other.local_addr().unwrap().port().to_string();
    let error = bridge.set("bridge.port", &port).cli_error(&["run"]);
    assert!(error.contains(&format!("Port {port} cannot be used")) && error.contains("bridge.port"), "{error}");
    assert!(chat.calls().is_empty());

    // Whatever listens there must not be handed the operator token.
    assert_eq!(bridge.cli(&["status"]).code, Some(3));
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
    drop(other);
    bridge.start();
    // Its own closed connections still linger on the port.
    bridge.restart();
    chat.exchange("hello", "echo: hello");
}
