use testkit::model::Step;

use super::Case;
use crate::prompts;

pub fn commands_work_as_a_phone_types_them(mut case: Case) {
    case.start();
    let Case { bridge, chat } = &case;
    for (typed, answer) in [
        ("/Help ", "Commands:"),
        (" / Status.", "Codex is idle"),
        ("/Stauts", "Did you mean /status?"),
        ("/PAUSE", "Paused."),
        ("/etc/hosts is a path", "The bridge is paused"),
        ("/Resume . ", "echo: /etc/hosts is a path"),
    ] {
        chat.exchange(typed, answer);
    }

    bridge.model.script([Step::Echo.held()]);
    chat.say("slow");
    bridge.model.request(2);
    chat.exchange("/Status", "A turn is running");
    chat.exchange("/Stop. ", "Stopped.");

    bridge.model.script([Step::escalate("echo once >> log")]);
    chat.exchange("go", "/deny");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_uppercase();
    chat.exchange(&format!("/Approve  {code}. "), "tool said");
    assert_eq!(std::fs::read_to_string(bridge.workspace().join("log")).unwrap(), "once\n");

    chat.exchange("/New  Start Afresh", "echo: Start Afresh");
    assert_eq!(bridge.model.requests().pop().unwrap().texts("assistant"), [""; 0]);
    let mut prompts = prompts(bridge);
    prompts.dedup();
    assert_eq!(prompts, ["/etc/hosts is a path", "slow", "go", "Start Afresh"]);
}
