//! A button is a label on a chat command, so pressing it can do nothing that typing could not.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// As it would be typed.
    pub command: String,
    /// Neighbours with the same number belong side by side.
    pub row: usize,
    /// It opens a form, whose text follows the command.
    pub asks_for_prompt: bool,
}

/// What a provider can draw under one message.
#[derive(Clone, Copy, Debug)]
pub struct ButtonLimits {
    pub count: usize,
    /// In UTF-16 units.
    pub label_length: usize,
    pub command_bytes: usize,
    pub has_forms: bool,
}

impl Button {
    pub fn new(label: impl Into<String>, command: impl Into<String>) -> Self {
        Self { label: label.into(), command: command.into(), row: 0, asks_for_prompt: false }
    }

    pub fn in_row(self, row: usize) -> Self {
        Self { row, ..self }
    }

    /// The command's name and its arguments, for a provider that has a field for each.
    pub fn parts(&self) -> (&str, &str) {
        let line = self.command.trim_start_matches('/');
        line.split_once(' ').unwrap_or((line, ""))
    }

    pub fn rows(buttons: &[Self]) -> impl Iterator<Item = &[Self]> {
        buttons.chunk_by(|one, other| one.row == other.row)
    }
}

impl ButtonLimits {
    pub const NONE: Self = Self { count: 0, label_length: 0, command_bytes: 0, has_forms: false };

    /// The first buttons that can be drawn. A label may be cut, and a command never.
    pub fn fit(self, mut buttons: Vec<Button>) -> Vec<Button> {
        buttons.retain(|it| it.command.len() <= self.command_bytes && (self.has_forms || !it.asks_for_prompt));
        buttons.truncate(self.count);
        let labels: Vec<String> = buttons.iter().map(|button| self.cut(&button.label)).collect();
        let is_unclear = labels.iter().enumerate().any(|(at, label)| label.is_empty() || labels[..at].contains(label));
        for ((button, label), number) in buttons.iter_mut().zip(labels).zip(1..) {
            button.label = if is_unclear { self.cut(&format!("({number}) {label}")) } else { label };
        }
        buttons
    }

    fn cut(self, label: &str) -> String {
        let label = label.trim();
        if label.encode_utf16().count() <= self.label_length {
            return label.to_owned();
        }
        let mut length = 0;
        let leaves_room = |c: &char| {
            length += c.len_utf16();
            length < self.label_length
        };
        label.chars().take_while(leaves_room).chain(['…']).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn fitted_buttons_are_distinct_within_limits_and_keep_their_commands(
            wanted in prop::collection::vec(("[a😀 ]{0,12}", "/[a-z]{1,12}", any::<bool>()), 0..8),
        ) {
            let limits = ButtonLimits { count: 3, label_length: 8, command_bytes: 10, has_forms: false };
            let button = |(label, command, asks_for_prompt)| Button { asks_for_prompt, ..Button::new(label, command) };
            let wanted: Vec<Button> = wanted.into_iter().map(button).collect();
            let drawable = wanted.iter().filter(|it| it.command.len() <= 10 && !it.asks_for_prompt).take(3);
            let fitted = limits.fit(wanted.clone());
            prop_assert!(fitted.iter().map(|it| &it.command).eq(drawable.map(|it| &it.command)));
            prop_assert!(fitted.iter().all(|it| (1..=8).contains(&it.label.encode_utf16().count())));
            prop_assert_eq!(fitted.iter().map(|it| &it.label).collect::<HashSet<_>>().len(), fitted.len());
        }
    }
}
