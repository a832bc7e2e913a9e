//! The checker passes a sound round, and catches each fault that is planted in it.

use crate::checker::{Violation, check};
use crate::evidence::{Approval, Chat, Evidence, Release, Review, Said, Turn};

const WARNING: &str = "The next message may be a repeat: I could not confirm that it arrived.";

const REQUEST: &str = "Codex asks to run a command\n\necho ok7 >> marks\n\n/approve 7f3a9c or /deny 7f3a9c";
const RERUNNING: &str = "Running “m2 brief” and 1 more now.";
const NOTHING_TO_RERUN: &str = "No message is waiting for a retry.";
const SWITCHED: &str = "Model: fast, effort medium";

fn said(id: usize, parts: usize) -> Said {
    Said { id, parts, is_picture: false }
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

fn review(round: &mut Evidence) -> &mut Review {
    round.chats[2].review.as_mut().unwrap()
}

fn exchange(chat: &mut Chat, command: &str, response: &str) {
    chat.commands.push(command.into());
    chat.shown.push(response.into());
}

fn not_answered(which: &str) -> String {
    format!("Not answered: {which}\n\nThe turn was interrupted before Codex finished.")
}

/// One chat has a long answer with a repeated part, a turn cut short and an answer. The second's first answer did
/// not arrive. The third is reviewed: a request is approved, an answer is sent twice and the next is withheld.
fn sound() -> Evidence {
    let chat = |name, messages: &[(usize, usize)], commands, shown| Chat {
        name,
        said: messages.iter().map(|&(id, parts)| said(id, parts)).collect(),
        commands: strings(commands),
        shown: strings(shown),
        review: None,
    };
    let turns =
        [("m1", true), ("m2\n\nm3", false), ("m4", true), ("m5", true), ("m6", true), ("m7", true), ("m8", true)];
    let failure = not_answered("“m2 brief” and 1 more");
    let releases = [(1, REQUEST, 0), (2, "Approved 7f3a9c.", 1), (3, "r7p0", 2), (3, "r7p0", 3)];
    let releases = releases.map(|(reply, text, shown_before)| Release { reply, text: text.into(), shown_before });
    let (first, second, third) = (
        ["r1p0", WARNING, "r1p0", "r1p1", &failure, "r5p0"],
        [SWITCHED, WARNING, SWITCHED, "Reply 7, or part of it, may not have arrived.", "r6p0"],
        [REQUEST, "Approved 7f3a9c.", "r7p0", WARNING, "r7p0"],
    );
    Evidence {
        chats: vec![
            chat("one", &[(1, 2), (2, 1), (3, 1), (5, 1)], &[], &first),
            chat("two", &[(4, 1), (6, 1)], &["/spark"], &second),
            Chat {
                review: Some(Review { releases: releases.into(), withheld: strings(&["r8p0"]) }),
                ..chat("three", &[(7, 1), (8, 1)], &["/approve 7f3a9c"], &third)
            },
        ],
        prompts: turns.map(|(prompt, _)| prompt.to_owned()).into(),
        on_fast_model: vec![false, false, true, true, true, true, true],
        turns: turns
            .map(|(prompt, is_completed)| Turn { id: prompt.into(), prompt: prompt.into(), is_completed })
            .into(),
        marks: vec![7],
        approvals: vec![Approval { message: 7, marks_before: 0 }],
        ..Evidence::default()
    }
}

/// The first chat's failed messages run again, out of their order, and the second of them runs an approved command.
fn retry(round: &mut Evidence) {
    exchange(&mut round.chats[0], "/retry", RERUNNING);
    round.chats[0].shown.push("r2p0\n\nr3p0".into());
    round.prompts.push("m2\n\nm3".into());
    round.turns.push(Turn { id: "again".into(), is_completed: true, ..round.turns[1].clone() });
    round.marks.extend([3, 3]);
    round.approvals.extend([1, 2].map(|marks_before| Approval { message: 3, marks_before }));
}

#[test]
fn a_retry_runs_its_messages_again() {
    let mut round = sound();
    retry(&mut round);
    let verdict = check(&round);
    assert_eq!((verdict.violations, verdict.answered, verdict.retried), (vec![], 6, vec![2, 3]));
}

#[test]
fn a_sound_round_passes() {
    let verdict = check(&sound());
    assert_eq!(verdict.violations, []);
    assert_eq!((verdict.answered, verdict.reported_interrupted, verdict.reported_undelivered), (4, 2, 1));
    assert_eq!((verdict.withheld, verdict.announced_repeats), (1, 2));
}

#[test]
fn a_turn_may_answer_and_then_be_cut_short() {
    let mut round = sound();
    round.chats[0].shown.insert(4, "r2p0\n\nr3p0".into());
    assert_eq!(check(&round).violations, []);
}

#[test]
fn a_request_may_show_in_two_texts() {
    let mut round = sound();
    let (command, codes) = REQUEST.rsplit_once("\n\n").unwrap();
    round.chats[2].shown.splice(..1, strings(&[command, codes]));
    assert_eq!(check(&round).violations, []);
}

#[test]
fn a_picture_that_is_cut_short_is_named_by_its_kind() {
    let mut round = sound();
    round.chats[0].shown[4] = not_answered("“image” and 1 more");
    assert_ne!(check(&round).violations, []);
    round.chats[0].said[1].is_picture = true;
    assert_eq!(check(&round).violations, []);
}

macro_rules! planted {
    ($($name:ident $(after $step:ident)?: $violation:ident, |$round:ident| $plant:expr;)*) => {$(
        #[test]
        fn $name() {
            let mut $round = sound();
            $($step(&mut $round);)?
            $plant;
            let mut found: Vec<_> = check(&$round).violations.into_iter().map(|(violation, _)| violation).collect();
            found.dedup();
            assert_eq!(found, [Violation::$violation]);
        }
    )*};
}

planted! {
    a_message_that_never_ran: Lost, |round| round.chats[1].said.push(said(9, 1));
    a_missing_answer: Lost, |round| round.chats[0].shown.pop();
    a_hole_in_an_answer: Lost, |round| round.chats[0].shown.remove(3);
    a_silent_failure: Lost, |round| round.chats[0].shown.remove(4);
    a_failure_that_leaves_a_message_out: Lost, |round| round.chats[0].shown[4] = not_answered("“m2 brief”");
    two_missing_answers_with_one_notice: Lost, |round| round.chats[1].shown.pop();
    an_answer_that_the_operator_never_saw: Lost, |round| review(&mut round).withheld.clear();
    an_unanswered_command: Lost, |round| round.chats[0].commands.push("/help".into());
    a_retry_that_did_not_run after retry: Lost, |round| round.turns.pop();
    a_failure_though_codex_has_no_record: NotRecovered, |round| round.turns.remove(1);
    a_failure_though_codex_has_the_answer: NotRecovered, |round| round.turns[1].is_completed = true;
    a_retry_though_codex_had_the_answer after retry: NotRecovered, |round| round.turns[1].is_completed = true;
    a_retry_that_ran_twice after retry: RunTwice, |round| round.prompts.push("m3".into());
    a_second_prompt: RunTwice, |round| round.prompts.push("m3".into());
    a_second_turn: RunTwice, |round| round.turns.push(round.turns[0].clone());
    a_repeat_with_no_warning: UnannouncedRepeat, |round| round.chats[0].shown.remove(1);
    two_repeats_with_one_warning: UnannouncedRepeat, |round| round.chats[0].shown.insert(3, "r1p0".into());
    a_repeated_failure: UnannouncedRepeat, |round| round.chats[0].shown.push(not_answered("“m2 brief”"));
    a_command_answered_twice: UnannouncedRepeat, |round| round.chats[1].shown.remove(1);
    another_answer_passed_off_as_a_repeat: UnannouncedRepeat, |round| round.chats[1].shown[2] = "Model: usual".into();
    swapped_prompts: Reordered, |round| round.prompts.swap(0, 1);
    swapped_messages_in_a_turn: Reordered, |round| round.turns[1].prompt = "m3\n\nm2".into();
    swapped_answers: Reordered, |round| round.chats[0].shown.swap(4, 5);
    swapped_parts: Reordered, |round| round.chats[0].shown[..4].rotate_right(1);
    an_answer_in_another_chat: Stray, |round| round.chats[1].shown.push("r5p0".into());
    an_answer_taken_for_a_prompt: Stray, |round| round.prompts.push("r5p0".into());
    two_chats_in_one_prompt: Stray, |round| round.prompts[0] = "m1\n\nm4".into();
    a_request_in_another_chat: Stray, |round| round.chats[0].shown.push(REQUEST.into());
    a_yes_that_was_not_written: Stray, |round| round.chats[0].shown.push("Approved 7f3a9c.".into());
    a_withheld_answer_that_shows: Unreleased, |round| round.chats[2].shown.push("r8p0".into());
    a_request_that_nobody_released: Unreleased, |round| review(&mut round).releases.remove(0);
    a_response_that_nobody_released: Unreleased, |round| review(&mut round).releases.remove(1);
    a_notice_that_nobody_released: Unreleased, |round| round.chats[2].shown.push("Your message is kept".into());
    an_answer_ahead_of_its_release: Unreleased, |round| review(&mut round).releases[2].shown_before = 3;
    a_repeat_that_nobody_released: Unreleased, |round| round.chats[2].shown.extend(strings(&[WARNING, "r7p0"]));
    a_warning_that_nobody_released: Unreleased, |round| round.chats[2].shown.insert(1, WARNING.into());
    a_command_with_no_approval: Unapproved, |round| round.approvals.clear();
    a_command_on_the_approval_of_another: Unapproved, |round| round.marks.push(8);
    a_command_ahead_of_its_approval: Unapproved, |round| round.approvals[0].marks_before = 1;
    a_command_that_ran_twice: Unapproved, |round| round.marks.push(7);
    a_retried_command_on_its_old_approval after retry: Unapproved, |round| round.approvals.pop();
    a_yes_that_ran_nothing: WrongEffect, |round| round.marks.clear();
    a_retry_that_found_nothing: WrongEffect, |round| exchange(&mut round.chats[0], "/retry", NOTHING_TO_RERUN);
    a_retry_of_what_is_answered after retry: WrongEffect, |round| exchange(&mut round.chats[0], "/retry", RERUNNING);
    a_switch_that_did_nothing: WrongEffect, |round| round.on_fast_model.fill(false);
    a_switch_made_twice: WrongEffect, |round| round.on_fast_model[6] = false;
    a_switch_that_was_forgotten_for_a_turn: WrongEffect, |round| round.on_fast_model[4] = false;
    a_process_left_behind: Orphan, |round| round.survivors.push("codex app-server".into());
    a_panic: Breakdown, |round| round.breakdowns.push("panicked at src/main.rs".into());
}
