//! The checker passes a sound round, and catches each fault that is planted in it.

use crate::checker::{Violation, check};
use crate::evidence::{Chat, Evidence, Said, Turn};

const WARNING: &str = "The next message may be a repeat: I could not confirm that it arrived.";

fn not_answered(which: &str) -> String {
    format!("Not answered: {which}\n\nThe turn was interrupted before Codex finished.")
}

/// One chat has a long answer with a repeated part, a turn cut short and an answer. The other's
/// first answer did not arrive.
fn sound() -> Evidence {
    let chat = |name, said: &[(usize, usize)], shown: &[&str]| Chat {
        name,
        said: said.iter().map(|&(id, parts)| Said { id, parts }).collect(),
        shown: shown.iter().map(ToString::to_string).collect(),
    };
    let turns = [("m1", true), ("m2\n\nm3", false), ("m4", true), ("m5", true), ("m6", true)];
    let failure = not_answered("“m2 brief” and 1 more");
    Evidence {
        chats: vec![
            chat("one", &[(1, 2), (2, 1), (3, 1), (5, 1)], &["r1p0", WARNING, "r1p0", "r1p1", &failure, "r5p0"]),
            chat("other", &[(4, 1), (6, 1)], &["Reply 7, or part of it, may not have arrived.", "r6p0"]),
        ],
        prompts: turns.map(|(prompt, _)| prompt.to_owned()).into(),
        turns: turns
            .map(|(prompt, is_completed)| Turn { id: prompt.into(), prompt: prompt.into(), is_completed })
            .into(),
        ..Evidence::default()
    }
}

#[test]
fn a_sound_round_passes() {
    let verdict = check(&sound());
    assert_eq!(verdict.violations, []);
    assert_eq!((verdict.answered, verdict.reported_interrupted, verdict.reported_undelivered), (3, 2, 1));
    assert_eq!(verdict.announced_repeats, 1);
}

#[test]
fn a_turn_may_answer_and_then_be_cut_short() {
    let mut round = sound();
    round.chats[0].shown.insert(4, "r2p0\n\nr3p0".into());
    assert_eq!(check(&round).violations, []);
}

macro_rules! planted {
    ($($name:ident: $violation:ident, |$round:ident| $plant:expr;)*) => {$(
        #[test]
        fn $name() {
            let mut $round = sound();
            $plant;
            let mut found: Vec<_> = check(&$round).violations.into_iter().map(|(violation, _)| violation).collect();
            found.dedup();
            assert_eq!(found, [Violation::$violation]);
        }
    )*};
}

planted! {
    a_message_that_never_ran: Lost, |round| round.chats[1].said.push(Said { id: 7, parts: 1 });
    a_missing_answer: Lost, |round| round.chats[0].shown.pop();
    a_hole_in_an_answer: Lost, |round| round.chats[0].shown.remove(3);
    a_silent_failure: Lost, |round| round.chats[0].shown.remove(4);
    a_failure_that_leaves_a_message_out: Lost, |round| round.chats[0].shown[4] = not_answered("“m2 brief”");
    two_missing_answers_with_one_notice: Lost, |round| round.chats[1].shown.pop();
    a_failure_though_codex_has_no_record: NotRecovered, |round| round.turns.remove(1);
    a_failure_though_codex_has_the_answer: NotRecovered, |round| round.turns[1].is_completed = true;
    a_second_prompt: RunTwice, |round| round.prompts.push("m3".into());
    a_second_turn: RunTwice, |round| round.turns.push(round.turns[0].clone());
    a_repeat_with_no_warning: UnannouncedRepeat, |round| round.chats[0].shown.remove(1);
    two_repeats_with_one_warning: UnannouncedRepeat, |round| round.chats[0].shown.insert(3, "r1p0".into());
    a_repeated_failure: UnannouncedRepeat, |round| round.chats[0].shown.push(not_answered("“m2 brief”"));
    swapped_prompts: Reordered, |round| round.prompts.swap(0, 1);
    swapped_messages_in_a_turn: Reordered, |round| round.turns[1].prompt = "m3\n\nm2".into();
    swapped_answers: Reordered, |round| round.chats[0].shown.swap(4, 5);
    swapped_parts: Reordered, |round| round.chats[0].shown[..4].rotate_right(1);
    an_answer_in_another_chat: Stray, |round| round.chats[1].shown.push("r5p0".into());
    an_answer_taken_for_a_prompt: Stray, |round| round.prompts.push("r5p0".into());
    two_chats_in_one_prompt: Stray, |round| round.prompts[0] = "m1\n\nm4".into();
    a_process_left_behind: Orphan, |round| round.survivors.push("codex app-server".into());
    a_panic: Breakdown, |round| round.breakdowns.push("panicked at src/main.rs".into());
}
