//! A WebSocket client that deals in whole messages: it joins fragments under a cap and answers pings.

use std::path::Path;
use std::time::Duration;

use actix_codec::Framed;
use actix_http::ws::Item;
use actix_tls::connect::{ConnectError, ConnectInfo, Connection};
use actix_web::dev::fn_service;
use awc::error::{WsClientError, WsProtocolError};
use awc::http::Uri;
use awc::ws::{Codec, Frame, Message, WebsocketsRequest};
use awc::{BoxedSocket, Client, Connector};
use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};

pub struct WebSocket {
    frames: Framed<BoxedSocket, Codec>,
    max_message_bytes: usize,
    fragments: BytesMut,
    heard_at: Instant,
    /// Our ping, if no frame has come since.
    pinged_at: Option<Instant>,
}

/// Each of these ends the connection.
#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("the connection was closed")]
    Closed,
    #[error("a ping got no answer")]
    Silent,
    #[error(transparent)]
    Protocol(#[from] WsProtocolError),
}

impl WebSocket {
    /// The request's client decides what carries the connection. The caller sets the deadline.
    pub async fn connect(request: WebsocketsRequest, max_message_bytes: usize) -> Result<Self, WsClientError> {
        let (_, frames) = request.max_frame_size(max_message_bytes).connect().await?;
        Ok(Self { frames, max_message_bytes, fragments: BytesMut::new(), heard_at: Instant::now(), pinged_at: None })
    }

    pub async fn connect_unix(path: &Path, max_message_bytes: usize) -> Result<Self, WsClientError> {
        let path = path.to_owned();
        let open = fn_service(move |to: ConnectInfo<Uri>| {
            let stream = UnixStream::connect(path.clone());
            async move { Ok(Connection::new(to.request().clone(), stream.await.map_err(ConnectError::Io)?)) }
        });
        let client = Client::builder().connector(Connector::new().connector(open)).disable_timeout();
        Self::connect(client.disable_redirects().finish().ws("ws://localhost/"), max_message_bytes).await
    }

    pub async fn send(&mut self, text: String) -> Result<(), SocketError> {
        Ok(self.frames.send(Message::Text(text.into())).await?)
    }

    /// The next message. Nothing is lost if the call is cancelled.
    pub async fn receive(&mut self) -> Result<Bytes, SocketError> {
        loop {
            if let Some(message) = self.read_frame().await? {
                return Ok(message);
            }
        }
    }

    /// As [`Self::receive`], for a connection that can die without a sign: after `quiet` without a
    /// frame it pings, and gives the answer as long again.
    pub async fn receive_probing(&mut self, quiet: Duration) -> Result<Bytes, SocketError> {
        loop {
            match timeout_at(self.pinged_at.unwrap_or(self.heard_at) + quiet, self.read_frame()).await {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(message))) => return Ok(message),
                Ok(Err(error)) => return Err(error),
                Err(_) if self.pinged_at.is_some() => return Err(SocketError::Silent),
                Err(_) => {
                    let now = *self.pinged_at.insert(Instant::now());
                    let pinging = timeout_at(now + quiet, self.frames.send(Message::Ping(Bytes::new())));
                    pinging.await.map_err(|_| SocketError::Silent)??;
                }
            }
        }
    }

    /// Returns the message that the frame completes.
    async fn read_frame(&mut self) -> Result<Option<Bytes>, SocketError> {
        let frame = self.frames.next().await.ok_or(SocketError::Closed)??;
        (self.heard_at, self.pinged_at) = (Instant::now(), None);
        match frame {
            Frame::Text(message) | Frame::Binary(message) => return Ok(Some(message)),
            Frame::Continuation(Item::FirstText(piece) | Item::FirstBinary(piece) | Item::Continue(piece)) => {
                self.append(&piece)?;
            }
            Frame::Continuation(Item::Last(piece)) => {
                self.append(&piece)?;
                return Ok(Some(std::mem::take(&mut self.fragments).freeze()));
            }
            Frame::Ping(payload) => self.frames.send(Message::Pong(payload)).await?,
            Frame::Pong(_) => {}
            Frame::Close(_) => return Err(SocketError::Closed),
        }
        Ok(None)
    }

    fn append(&mut self, piece: &[u8]) -> Result<(), WsProtocolError> {
        if self.fragments.len() + piece.len() > self.max_message_bytes {
            return Err(WsProtocolError::Overflow);
        }
        self.fragments.extend_from_slice(piece);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::UnixListener;

    use super::*;

    /// A client with a cap of 8 bytes, and the server's end.
    async fn pair() -> (WebSocket, Framed<UnixStream, Codec>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let accept = async {
            let mut stream = listener.accept().await.unwrap().0;
            let (mut lines, mut accept) = (BufReader::new(&mut stream).lines(), Vec::new());
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                if let Some(key) = line.strip_prefix("sec-websocket-key: ") {
                    accept.extend(actix_http::ws::hash_key(key.as_bytes()));
                }
            }
            let head = b"HTTP/1.1 101 OK\r\nupgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-accept: ";
            stream.write_all(&[head, &accept[..], b"\r\n\r\n"].concat()).await.unwrap();
            Framed::new(stream, Codec::new())
        };
        let (client, server) = tokio::join!(WebSocket::connect_unix(&path, 8), accept);
        (client.unwrap(), server)
    }

    #[actix_web::test]
    async fn fragments_are_joined_under_the_cap_and_pings_answered() {
        let (mut client, mut server) = pair().await;
        for last in ["5678", "56789"] {
            server.send(Message::Continuation(Item::FirstText("1234".into()))).await.unwrap();
            server.send(Message::Ping("there?".into())).await.unwrap();
            server.send(Message::Continuation(Item::Last(last.into()))).await.unwrap();
        }
        assert_eq!(client.receive().await.unwrap(), "12345678");
        assert_eq!(server.next().await.unwrap().unwrap(), Frame::Pong("there?".into()));
        assert!(matches!(client.receive().await, Err(SocketError::Protocol(WsProtocolError::Overflow))));
    }

    #[actix_web::test]
    async fn a_quiet_connection_is_pinged_and_then_given_up() {
        let (mut client, mut server) = pair().await;
        assert!(matches!(client.receive_probing(Duration::from_millis(10)).await, Err(SocketError::Silent)));
        assert_eq!(server.next().await.unwrap().unwrap(), Frame::Ping(Bytes::new()));
    }
}
