//! A card for a link: its page's title, description and picture, fetched within strict bounds.

use std::time::Duration;

use actix_tls::connect::{Connector as TcpConnector, Resolver};
use awc::http::header::LOCATION;
use futures_util::StreamExt;
use scraper::{Html, Selector};
use url::{Host, Url};

use super::address::Guard;
use crate::model::media::is_picture;
use crate::model::problem::Problem;
use crate::net;

/// For the page, and again for its picture.
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;
/// The rest of a longer page is left unread.
const MAX_PAGE_BYTES: usize = 256 << 10;
const MAX_PICTURE_BYTES: usize = 4 << 20;
const MAX_FIELD_CHARS: usize = 200;
/// What a card needs, and what can hide a false copy of it. None of them holds other elements.
const FLAT_TAGS: [&str; 4] = ["meta", "title", "script", "style"];

#[derive(Debug, PartialEq)]
pub struct LinkCard {
    pub title: String,
    pub description: Option<String>,
    pub picture: Option<Vec<u8>>,
}

pub struct Previewer {
    /// Its own, since a pooled connection is not resolved, and so not checked, again.
    client: awc::Client,
    guard: Guard,
}

struct Fetched {
    url: Url,
    body: Vec<u8>,
    is_whole: bool,
}

impl Previewer {
    pub fn new() -> Result<Self, Problem> {
        Self::guarded_by(Guard::public_only())
    }

    fn guarded_by(guard: Guard) -> Result<Self, Problem> {
        let tcp = TcpConnector::new(Resolver::custom(guard.clone())).service();
        let connector = awc::Connector::new().connector(tcp).rustls_0_23(net::tls()?);
        let builder = awc::Client::builder().connector(connector).disable_redirects();
        Ok(Self { client: builder.add_default_header(("user-agent", "codex-bridge link preview")).finish(), guard })
    }

    pub async fn card(&self, url: &str) -> Result<LinkCard, String> {
        let page = self.fetch(Url::parse(url).map_err(|error| error.to_string())?, MAX_PAGE_BYTES).await?;
        let [title, description, picture] =
            crate::blocking(move || describe(&String::from_utf8_lossy(&page.body))).await;
        let title = title.ok_or("the page has no title")?;
        let picture = match picture.and_then(|picture| page.url.join(&picture).ok()) {
            Some(url) => self.fetch(url, MAX_PICTURE_BYTES).await.ok(),
            None => None,
        };
        let is_usable = |picture: &Fetched| {
            picture.is_whole && infer::get(&picture.body).is_some_and(|kind| is_picture(kind.mime_type()))
        };
        let bounded = |text: String| text.chars().take(MAX_FIELD_CHARS).collect();
        Ok(LinkCard {
            title: bounded(title),
            description: description.map(bounded),
            picture: picture.filter(is_usable).map(|picture| picture.body),
        })
    }

    async fn fetch(&self, mut url: Url, max_bytes: usize) -> Result<Fetched, String> {
        let following = async {
            for _ in 0..=MAX_REDIRECTS {
                self.check(&url)?;
                let mut response = self.client.get(url.as_str()).send().await.map_err(|error| error.to_string())?;
                let location =
                    response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
                match location.filter(|_| response.status().is_redirection()) {
                    Some(next) => url = next,
                    None if !response.status().is_success() => return Err(format!("HTTP {}", response.status())),
                    None => {
                        let mut body = Vec::new();
                        while body.len() <= max_bytes
                            && let Some(piece) = response.next().await
                        {
                            body.extend_from_slice(&piece.map_err(|error| error.to_string())?);
                        }
                        let is_whole = body.len() <= max_bytes;
                        body.truncate(max_bytes);
                        return Ok(Fetched { url, body, is_whole });
                    }
                }
            }
            Err("too many redirects".to_owned())
        };
        tokio::time::timeout(DEADLINE, following).await.map_err(|_| "too slow")?
    }

    /// A literal address never reaches the resolver, so it is checked here.
    fn check(&self, url: &Url) -> Result<(), &'static str> {
        let is_allowed = match url.host() {
            Some(Host::Ipv4(address)) => (self.guard.allows)(address.into()),
            Some(Host::Ipv6(address)) => (self.guard.allows)(address.into()),
            host => host.is_some(),
        };
        let is_plain_web =
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none();
        if is_allowed && is_plain_web { Ok(()) } else { Err("not a public address") }
    }
}

/// Turns all other tags into text. A parser copies unclosed elements into each new paragraph, so a
/// small page can otherwise take gigabytes.
fn flattened(html: &str) -> String {
    let mut pieces = html.split('<');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |flat, piece| {
        let tag = piece.strip_prefix('/').unwrap_or(piece);
        let name = tag.split(|c: char| c.is_ascii_whitespace() || matches!(c, '/' | '>')).next().unwrap_or_default();
        let is_kept = piece.starts_with("!--") || FLAT_TAGS.iter().any(|kept| kept.eq_ignore_ascii_case(name));
        flat + if is_kept { "<" } else { "&lt;" } + piece
    })
}

/// The page's title, description and picture address.
fn describe(html: &str) -> [Option<String>; 3] {
    let page = Html::parse_document(&flattened(html));
    let first_of = |selectors: &[&str]| {
        selectors.iter().find_map(|selector| {
            let element = page.select(&Selector::parse(selector).ok()?).next()?;
            let text = element.attr("content").map_or_else(|| element.text().collect(), str::to_owned);
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        })
    };
    [
        first_of(&["meta[property='og:title']", "title"]),
        first_of(&["meta[property='og:description']", "meta[name='description']"]),
        first_of(&["meta[property='og:image']"]),
    ]
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::net::{IpAddr, Ipv4Addr, SocketAddr};
    use std::rc::Rc;

    use actix_web::{HttpRequest, HttpResponse, web};
    use testkit::files::PNG;
    use testkit::server::Server;

    use super::*;

    /// Our own site's address stands for the internet, and its neighbour for a private network.
    const SITE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const PRIVATE: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

    async fn page(request: HttpRequest) -> HttpResponse {
        let with_picture =
            |picture| format!("<title>Tea &amp; cake</title><meta property=og:image content='{picture}'>");
        let mut ok = HttpResponse::Ok();
        ok.force_close();
        match request.path() {
            "/to" => HttpResponse::Found().force_close().insert_header((LOCATION, request.query_string())).finish(),
            "/loop" => HttpResponse::Found().insert_header((LOCATION, "/loop")).finish(),
            "/picture" => ok.body(PNG),
            "/huge-picture" => ok.body([PNG, &vec![0; MAX_PICTURE_BYTES]].concat()),
            "/endless" => ok
                .streaming(futures_util::stream::repeat_with(|| Ok::<_, String>(web::Bytes::from("<title>a</title>")))),
            "/wordy" => ok.body(format!("<title>{0}</title><meta name=description content={0}>", "e".repeat(201))),
            "/stall" => ok.streaming(futures_util::stream::pending::<Result<web::Bytes, String>>()),
            _ => ok.body(with_picture(request.query_string())),
        }
    }

    fn previewer() -> Previewer {
        let asked_before = Cell::new(false);
        let look_up = move |host: String, port| -> futures_util::future::LocalBoxFuture<'static, _> {
            let addresses = match host.as_str() {
                "site.test" => vec![SITE],
                "mixed.test" => vec![SITE, PRIVATE],
                "changing.test" if !asked_before.replace(true) => vec![SITE],
                _ => vec![PRIVATE],
            };
            Box::pin(std::future::ready(Ok(addresses
                .into_iter()
                .map(|address| SocketAddr::new(address, port))
                .collect())))
        };
        Previewer::guarded_by(Guard { look_up: Rc::new(look_up), allows: |address| address == SITE }).unwrap()
    }

    #[test]
    fn a_page_is_described_without_building_its_body() {
        let head = "<!DOCTYPE html><html><head><!-- <title>Old</title> --><script>s = '<title>No</title>'</script>\
                    <TITLE>a <b> c</TITLE><meta\nname=description content='1 < 2 &amp; 3'/></head>";
        let unclosed: String = (0..200).map(|number| format!("<b id={number}><metal>")).collect();
        let page = format!("{head}<p>{unclosed}{}", "<p>x".repeat(200));
        assert_eq!(describe(&page), [Some("a <b> c".into()), Some("1 < 2 & 3".into()), None]);
        assert!(Html::parse_document(&flattened(&page)).tree.nodes().count() < 20);
    }

    #[actix_web::test]
    async fn a_card_is_made_only_from_allowed_addresses_and_within_bounds() {
        let site = Server::start(0, |routes| {
            routes.default_service(web::to(page));
        });
        let previewer = previewer();
        let card = async |url: &str| previewer.card(&url.replace("PORT", &site.port.to_string())).await;

        let whole = LinkCard { title: "Tea & cake".into(), description: None, picture: Some(PNG.to_vec()) };
        assert_eq!(card("http://site.test:PORT/to?/?/picture").await, Ok(whole));
        let LinkCard { title, description, .. } = card("http://site.test:PORT/wordy").await.unwrap();
        assert_eq!((title.len(), description.unwrap().len()), (200, 200));
        for url in ["/?/huge-picture", "/?/", "/?http://private.test:PORT/picture", "/endless"] {
            assert_eq!(card(&format!("http://site.test:PORT{url}")).await.unwrap().picture, None, "{url}");
        }
        for (url, cause) in [
            ("http://127.0.0.2:PORT/", "not a public"),
            ("http://0x7f.2:PORT/", "not a public"),
            ("http://private.test:PORT/", "not a public"),
            ("http://mixed.test:PORT/", "not a public"),
            ("http://changing.test:PORT/to?/", "not a public"),
            ("http://site.test:PORT/to?http://127.0.0.2:PORT/", "not a public"),
            ("http://site.test:PORT/to?http://private.test:PORT/", "not a public"),
            ("http://site.test:PORT/to?ftp://site.test:PORT/", "not a public"),
            ("http://site.test:PORT/loop", "too many redirects"),
            ("http://site.test:PORT/stall", "too slow"),
        ] {
            let error = card(url).await.unwrap_err();
            assert!(error.contains(cause), "{url}: {error}");
        }
    }
}
