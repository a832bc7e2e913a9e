//! Strangers at the webhook of a scratch bridge.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::PATIENCE;
use crate::bridge::Bridge;
use crate::fake::Push;

const SENDERS: usize = 4;

/// A request whose body never ends.
pub struct SlowBody(TcpStream);

impl SlowBody {
    pub fn begin(bridge: &Bridge, path: &str) -> Self {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, bridge.port())).unwrap();
        let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000\r\n\r\n{{");
        stream.write_all(head.as_bytes()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    /// What the bridge wrote before it closed the connection.
    pub fn answer(mut self) -> String {
        let mut answer = String::new();
        self.0.read_to_string(&mut answer).expect("the bridge to hang up");
        answer
    }
}

/// Sends `pushes` round and round while `meanwhile` runs. Also returns how many were refused.
pub fn during<T>(bridge: &Bridge, pushes: &[Push], meanwhile: impl FnOnce() -> T) -> (T, usize) {
    struct Ends<'a>(&'a AtomicBool);
    impl Drop for Ends<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (port, is_over, refused) = (bridge.port(), AtomicBool::new(false), AtomicUsize::new(0));
    let outcome = std::thread::scope(|scope| {
        let _even_in_a_panic = Ends(&is_over);
        for _ in 0..SENDERS {
            scope.spawn(|| {
                for push in pushes.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    let status = push.send(port, &[b' '; 1000]);
                    assert_ne!(status, Some(200));
                    refused.fetch_add(usize::from(status.is_some()), Ordering::Relaxed);
                }
            });
        }
        crate::eventually("the flood to rise", || (refused.load(Ordering::Relaxed) >= 200).then_some(()));
        meanwhile()
    });
    (outcome, refused.into_inner())
}
