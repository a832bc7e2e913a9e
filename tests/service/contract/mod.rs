//! What every transport must do, written once. A transport joins with an implementation of
//! [`Provider`] on its fake, and a line below.

mod commands;
mod receiving;
mod sending;

use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::Bridge;
use testkit::contract::Provider;
use testkit::sendblue::Sendblue;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::telegram::Telegram;
use testkit::whatsapp::WhatsApp;

use crate::{LAST_WORD, bridge, prompts};

macro_rules! contract {
    ($($transport:ident: $fake:expr,)*) => {$(
        mod $transport {
            use super::*;

            cases! { $fake;
                commands::commands_work_as_a_phone_types_them,
                receiving::only_the_owner_in_the_bound_conversation_is_heard,
                receiving::an_event_needs_its_proof,
                receiving::a_malformed_or_oversized_body_does_no_harm,
                receiving::a_duplicate_is_one_turn_even_after_a_restart,
                receiving::an_acknowledged_message_survives_sigkill,
                receiving::what_was_sent_while_the_bridge_was_down_is_caught_up,
                #[cfg(target_os = "linux")]
                receiving::on_a_full_disk_nothing_is_acknowledged_or_lost,
                sending::hostile_markdown_arrives_within_the_providers_rules,
                receiving::a_new_message_does_not_overtake_a_missed_one,
                sending::missing_or_expired_credentials_are_named_and_lose_nothing,
                sending::a_long_answer_arrives_whole_through_rate_limits,
                sending::a_lost_response_gives_no_unannounced_repeat,
                sending::an_outage_shows_delays_no_other_transport_and_passes,
                sending::a_file_goes_each_way,
            }
        }
    )*};
}

macro_rules! cases {
    ($fake:expr; $($(#[$only:meta])? $module:ident::$case:ident,)*) => {$(
        $(#[$only])?
        #[test]
        fn $case() {
            $module::$case(Case::new(Box::new($fake)));
        }
    )*};
}

contract! {
    bluebubbles: BlueBubbles::default(),
    sendblue: Sendblue::default(),
    slack_socket: Slack::default(),
    slack_webhook: Slack::default().with_webhook(),
    teams: Teams::default(),
    telegram_polling: Telegram::default(),
    telegram_webhook: Telegram::default().with_webhook(),
    whatsapp: WhatsApp::default(),
}

/// A bridge in full mode, bound to one fake. The bridge comes first so that it is dropped first.
pub struct Case<P: ?Sized = dyn Provider> {
    pub bridge: Bridge,
    pub chat: Box<P>,
}

impl<P: Provider + Default> Case<P> {
    /// For a transport's own tests, which need its fake under its own type.
    #[track_caller]
    pub fn started_with(settings: &[(&str, &str)]) -> Self {
        let mut case = Self::new(Box::default());
        for (key, value) in settings {
            case.bridge.set(key, value);
        }
        case.start();
        case
    }
}

impl<P: Provider + ?Sized> Case<P> {
    /// Not yet started.
    pub fn new(chat: Box<P>) -> Self {
        let mut bridge = bridge();
        bridge.add_settings(&chat.settings());
        chat.hurry(bridge.set("bridge.mode", "full"));
        Self { bridge, chat }
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.bridge.start();
        self.chat.connect(Some(self.bridge.port()));
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.chat.connect(None);
        self.bridge.stop();
    }

    /// The texts that the chat shows, after a last round trip that is left out. Anything that was
    /// wrongly admitted would join that turn or come before it.
    #[track_caller]
    pub fn transcript(&self) -> Vec<String> {
        self.chat.exchange(LAST_WORD, LAST_WORD);
        let mut texts: Vec<String> = self.chat.shown().into_iter().map(|shown| shown.text).collect();
        assert_eq!(texts.pop().unwrap(), format!("echo: {LAST_WORD}"));
        texts
    }

    /// Each of these was one turn with one answer, and nothing else was run or sent.
    #[track_caller]
    pub fn assert_answered(&self, messages: &[&str]) {
        assert_eq!(self.transcript(), messages.iter().map(|text| format!("echo: {text}")).collect::<Vec<_>>());
        assert_eq!(prompts(&self.bridge), messages);
    }
}
