use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::eventually;
use testkit::page::Page;

use super::{DESK, link, origin};

#[test]
fn a_link_signs_in_once_and_no_token_enters_an_address() {
    let mut bridge = crate::bridge();
    bridge.start();
    let (link, mut page) = (link(&bridge), Page::open(&origin(&bridge), DESK));
    page.expect("codex-bridge open");
    page.go(&link);
    page.expect("Talk to Codex");
    assert_eq!(page.eval("location.hash + document.cookie"), "");

    let pass = page.eval("Object.values(localStorage)[0]").as_str().unwrap().to_owned();
    let with_pass = |path, body| bridge.request(path, body, &[("authorization", &format!("Bearer {pass}"))]).0;
    assert_eq!([with_pass("/pending", None), with_pass("/console/link", Some(b"{}"))], [200, 401]);
    assert!(
        [&link].into_iter().chain(&page.requests).all(|url| !url.contains(&bridge.token()) && !url.contains(&pass))
    );

    page.click("Sign out");
    page.expect("Sign in");
    page.go(&link);
    page.expect("That link has been used");
}

#[test]
fn a_page_from_another_origin_can_neither_read_nor_act() {
    let mut bridge = crate::bridge();
    bridge.start();
    let mut page = super::signed_in(&bridge);
    let other = testkit::server::Server::start(0, |routes| {
        routes.route("/", actix_web::web::get().to(async || "Another page"));
    });
    page.go(&other.url());
    page.expect("Another page");
    let outcomes = page.eval(&format!(
        "Promise.allSettled([
            fetch('{0}/chat', {{ credentials: 'include' }}).then((it) => it.text()),
            fetch('{0}/chat', {{ method: 'POST', mode: 'no-cors', credentials: 'include', body: '{1}' }}),
        ]).then(([reading]) => [reading.status, localStorage.length])",
        origin(&bridge),
        json!({ "text": "hello" })
    ));
    assert_eq!(outcomes, json!(["rejected", 0]));
    assert_eq!(bridge.get("/chat")["chat"], json!([]));
    let front = testkit::activity::agent().get(origin(&bridge)).call().unwrap();
    assert!(front.headers()["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
}

#[test]
fn open_hands_the_link_to_the_systems_opener() {
    let mut bridge = crate::bridge();
    assert!(bridge.cli(&["open"]).stderr.contains("codex-bridge run"));
    bridge.start();
    for opener in ["open", "xdg-open"].map(|name| bridge.root().join(name)) {
        fs::write(&opener, "#!/bin/sh\necho \"$1\" > opened\n").unwrap();
        fs::set_permissions(opener, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let root = bridge.root().to_owned();
    let printed =
        bridge.set_variable("PATH", root.to_str().unwrap()).set_variable("DISPLAY", ":none").cli_ok(&["open"]);
    let opened =
        eventually("the opener", || fs::read_to_string(root.join("opened")).ok().filter(|it| it.ends_with('\n')));
    assert!(opened.contains("/#sign-in=") && printed.contains(&opened), "{printed}");
}
