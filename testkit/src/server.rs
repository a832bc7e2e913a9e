//! An HTTP server on its own thread that can go down, come back, and cut a connection.

use std::any::Any;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::thread::JoinHandle;

use actix_web::dev::{Extensions, ServerHandle};
use actix_web::{App, HttpRequest, HttpServer, rt, web};

pub struct Server {
    pub port: u16,
    handle: ServerHandle,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Port 0 picks a free one.
    pub fn start(port: u16, routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static) -> Self {
        let listener = crate::eventually("the port to be free", || TcpListener::bind(("127.0.0.1", port)).ok());
        let port = listener.local_addr().unwrap().port();
        let (started, handle) = std::sync::mpsc::channel();
        let thread = std::thread::spawn(move || {
            rt::System::new().block_on(async {
                let app = move || App::new().app_data(web::PayloadConfig::new(256 << 20)).configure(routes.clone());
                let server = HttpServer::new(app).on_connect(keep_socket).workers(1).disable_signals();
                let server = server.h1_allow_half_closed(false).listen(listener).unwrap().run();
                started.send(server.handle()).unwrap();
                server.await.unwrap();
            });
        });
        Self { port, handle: handle.recv().unwrap(), thread: Some(thread) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.handle.stop(false));
        self.thread.take().map(JoinHandle::join);
    }
}

fn keep_socket(connection: &dyn Any, data: &mut Extensions) {
    let stream = connection.downcast_ref::<rt::net::TcpStream>().expect("a plain TCP connection");
    let _ = stream.set_nodelay(true);
    data.insert(TcpStream::from(stream.as_fd().try_clone_to_owned().unwrap()));
}

/// Closes the request's connection, so that no response reaches the client.
pub fn cut(request: &HttpRequest) {
    let _ = request.conn_data::<TcpStream>().expect("kept on connect").shutdown(Shutdown::Both);
}
