//! A handler's `#[utoipa::path]` both routes it and describes it, so the two cannot drift apart.

use actix_web::http::Method;
use actix_web::{Resource, Route, web};
use utoipa::openapi::HttpMethod;

/// Declares a group of handlers: its `resources()` serve them, and its `openapi()` describes them.
macro_rules! routes {
    ($group:ident: $($handler:ident),+ $(,)?) => {
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($handler),+))]
        pub struct $group;

        impl $group {
            pub fn resources() -> Vec<actix_web::Resource> {
                let mut table = super::routes::Table::default();
                $(pastey::paste!(table.add::<[<__path_ $handler>]>(|route| route.to($handler)));)+
                table.into_resources()
            }
        }
    };
}
pub(super) use routes;

/// One resource for each path, so that a wrong method gets 405 and the list of right ones.
#[derive(Default)]
pub struct Table(Vec<(String, Vec<(Method, Route)>)>);

impl Table {
    pub fn add<Described: utoipa::Path>(&mut self, to_handler: fn(Route) -> Route) {
        let path = Described::path();
        let routes = Described::methods().into_iter().map(|method| match method {
            HttpMethod::Get => Method::GET,
            HttpMethod::Post => Method::POST,
            _ => unreachable!("the API has only GET and POST"),
        });
        let routes = routes.map(|method| (method, to_handler(web::route())));
        match self.0.iter_mut().find(|(known, _)| *known == path) {
            Some((_, known)) => known.extend(routes),
            None => self.0.push((path, routes.collect())),
        }
    }

    pub fn into_resources(self) -> Vec<Resource> {
        let add = |resource: Resource, (method, route): (Method, Route)| resource.route(route.method(method));
        self.0.into_iter().map(|(path, routes)| routes.into_iter().fold(web::resource(path), add)).collect()
    }
}
