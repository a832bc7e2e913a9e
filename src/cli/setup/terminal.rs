//! Set-up's side of the conversation, on standard error. With nobody to ask, an answer is `None`.

use std::io::{self, IsTerminal};

use crate::blocking;
use crate::model::problem::Problem;
use crate::render::reveal_hidden;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub can_ask: bool,
}

pub fn open(title: &str) {
    let _ = cliclack::intro(reveal_hidden(title));
}

pub fn close(text: &str) {
    let _ = cliclack::outro(reveal_hidden(text));
}

pub fn say(text: &str) {
    let _ = cliclack::log::info(reveal_hidden(text));
}

pub fn done(text: &str) {
    let _ = cliclack::log::success(reveal_hidden(text));
}

pub fn warn(text: &str) {
    let _ = cliclack::log::warning(reveal_hidden(text));
}

/// An Enter pressed during a wait must not answer a question that was not yet shown.
fn forget_typing() {
    let input = io::stdin();
    while rustix::io::ioctl_fionread(&input).is_ok_and(|waiting| waiting > 0)
        && rustix::io::read(&input, &mut [0; 256]).is_ok_and(|read| read > 0)
    {}
}

impl Terminal {
    pub fn new(is_told_not_to_ask: bool) -> Self {
        Self { can_ask: !is_told_not_to_ask && io::stdin().is_terminal() && io::stderr().is_terminal() }
    }

    /// Off the actors' thread, since some questions are asked while they run.
    async fn ask<T: Send + 'static>(
        self,
        question: &str,
        interact: impl FnOnce(String) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Problem> {
        if !self.can_ask {
            return Ok(None);
        }
        let question = reveal_hidden(question);
        blocking(move || interact(question)).await.map(Some).map_err(|_| {
            Problem::new("cancelled", "Cancelled.", "`codex-bridge setup` goes on from the last finished step.")
        })
    }

    pub async fn confirm(self, question: &str, default: bool) -> Result<Option<bool>, Problem> {
        self.ask(question, move |question| {
            forget_typing();
            cliclack::confirm(question).initial_value(default).interact()
        })
        .await
    }

    /// The index of one of `choices`, each a label and a hint.
    pub async fn choose(
        self,
        question: &str,
        choices: Vec<[String; 2]>,
        default: usize,
    ) -> Result<Option<usize>, Problem> {
        self.ask(question, move |question| {
            let numbered = choices.iter().enumerate();
            let items: Vec<_> = numbered.map(|(index, [label, hint])| (index, reveal_hidden(label), hint)).collect();
            cliclack::select(question).items(&items).initial_value(default).interact()
        })
        .await
    }

    /// Enter alone gives `default`, and is refused without one.
    pub async fn text(self, question: &str, default: Option<String>) -> Result<Option<String>, Problem> {
        self.ask(question, move |question| {
            let mut input = cliclack::input(question).required(default.is_none());
            if let Some(default) = default.filter(|default| !default.is_empty()) {
                input = input.default_input(&default);
            }
            input.interact::<String>().map(|answer| answer.trim().to_owned())
        })
        .await
    }

    /// The same without echo.
    pub async fn secret(self, question: &str, default: Option<String>) -> Result<Option<String>, Problem> {
        self.ask(question, move |question| match default {
            None => cliclack::password(question).interact(),
            Some(default) => {
                let answer = cliclack::password(format!("{question} (Enter keeps it)")).allow_empty().interact()?;
                Ok(if answer.trim().is_empty() { default } else { answer })
            }
        })
        .await
        .map(|answer| answer.map(|answer| answer.trim().to_owned()))
    }
}
