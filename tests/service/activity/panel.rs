//! The panel in Chromium.

use testkit::activity::{Overlay, Recorded, View, answer_line};
use testkit::files::PNG;
use testkit::model::Step;
use testkit::page::Page;

use super::{PROJECT, recorded};

const SIZE: (u32, u32) = (800, 300);
const AT_END: &str = "$('.view').scrollHeight - $('.view').scrollTop - $('.view').clientHeight < 2";

#[test]
fn a_real_run_is_drawn_and_hostile_text_stays_text() {
    let (chat, mut bridge) = crate::bound("full");
    bridge.set("codex.sandbox", "workspace-write").start();
    let view = View::of(&bridge);
    let mut page = Page::open(&view.url("/widget"), SIZE);
    page.expect("Waiting");

    std::fs::write(bridge.workspace().join("dot.png"), PNG).unwrap();
    bridge.model.script([
        Step::run("echo '<script>alert(1)</script>'"),
        Step::patch("*** Add File: <b>.txt\n+<i>added</i>"),
        Step::call("view_image", &serde_json::json!({ "path": bridge.workspace().join("dot.png") })),
        Step::say(crate::HOSTILE_MARKDOWN),
    ]);
    chat.exchange("<h1>Go</h1>", "The end");
    for text in ["The end", "Idle", "<h1>Go</h1>", "<script>alert(1)</script>", "<b>.txt", "onerror="] {
        page.expect(text);
    }
    page.until("$('.added').innerText === '+<i>added</i>' && $('.agent strong') && $('.agent td')");
    page.until(&format!("$('img').naturalWidth === 1 && {AT_END}"));
    assert_eq!(page.eval("$$('body :is(a, script, iframe, style, h1, b, i, img)').length"), 1);
    assert_eq!(
        page.eval("$$('html, body').map((it) => getComputedStyle(it).backgroundColor).join()"),
        ["rgba(0, 0, 0, 0)"; 2].join(",")
    );
    page.assert_sound(&view.origin);
}

#[test]
fn a_long_history_follows_pauses_and_reconnects() {
    let (bridge, session, overlay) = recorded();
    session.append((0..20_000).map(|number| answer_line(&format!("Entry {number}."))).collect::<String>());
    let mut page = Page::open(&overlay.view.url("/widget"), SIZE);
    page.expect("Entry 19999.");
    page.until(AT_END);

    testkit::eventually("earlier entries", || {
        page.scroll(-600);
        page.text().contains("Entry 19700.").then_some(())
    });
    assert!(page.eval("$$('.entry').length").as_u64().unwrap() <= 120);
    page.press("Tab");
    page.press("Home");
    page.expect("Entry 0.");
    session.append(answer_line("While paused.") + "{\"type\":\"event_msg\",\"payload\":{\"type\":\"task_started\"}}\n");
    page.expect("Working");
    assert!(!page.text().contains("While paused."));
    page.click("Follow live");
    page.expect("While paused.");
    page.until(&format!("{AT_END} && $('.follow').hidden"));

    let origin = overlay.view.origin.clone();
    drop(overlay);
    page.expect("Reconnecting");
    assert!(page.text().contains("While paused."));
    page.scroll(-200);
    Recorded::new(&bridge.codex_home(), "second", PROJECT).append(answer_line("A new session."));
    let _overlay = Overlay::start(&bridge, PROJECT, origin.rsplit(':').next().unwrap().parse().unwrap());
    page.until("$$('.entry').length === 1 && $('.follow').hidden");
    page.assert_sound(&origin);
}
