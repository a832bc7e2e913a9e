//! `config.toml` while it is being changed. Its comments and its layout stay.

pub use toml_edit::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::source::Source;
use super::{Home, Settings, config_text, private, variables};
use crate::model::problem::Problem;

#[derive(Clone)]
pub struct Draft {
    document: DocumentMut,
    /// The process's overrides. They count as they do for the service, and are never saved.
    variables: Vec<(String, String)>,
}

/// The name under which `table` has `name`, whose letter case does not matter.
fn as_written(table: &dyn TableLike, name: &str) -> Option<String> {
    table.iter().map(|(written, _)| written).find(|written| written.eq_ignore_ascii_case(name)).map(str::to_owned)
}

fn variable_name(section: &str, key: &str) -> String {
    format!("CODEX_BRIDGE__{section}__{key}").to_uppercase()
}

impl Draft {
    /// The file need not hold valid settings yet.
    pub fn load(home: &Home) -> Result<Self, Problem> {
        let overrides = variables().map(|(name, value)| (name.to_uppercase(), value));
        let variables = overrides.filter(|(name, _)| name.starts_with("CODEX_BRIDGE__")).collect();
        Ok(Self { variables, ..Self::of(&config_text(home)?)? })
    }

    pub fn of(text: &str) -> Result<Self, Problem> {
        // Its errors name the line without quoting it.
        Source::new(text, std::iter::empty())?;
        let unusable = |_| Problem::new("invalid_settings", "config.toml cannot be edited.", "Check its TOML.");
        Ok(Self { document: text.parse().map_err(unusable)?, variables: Vec::new() })
    }

    pub fn settings(&self, home: &Home) -> Result<Settings, Problem> {
        Settings::parse(&self.document.to_string(), self.variables.iter().cloned(), home)
    }

    pub fn save(&self, home: &Home) -> Result<(), Problem> {
        private::write(&home.config(), &self.document.to_string()).map_err(|flaw| flaw.problem(&home.config()))
    }

    fn section(&self, name: &str) -> Option<&dyn TableLike> {
        self.document.get(&as_written(self.document.as_table(), name)?)?.as_table_like()
    }

    fn section_mut(&mut self, name: &str) -> Option<&mut dyn TableLike> {
        let written = as_written(self.document.as_table(), name)?;
        self.document.get_mut(&written)?.as_table_like_mut()
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.section(name).is_some() || self.overrides().any(|it| it.starts_with(&variable_name(name, "")))
    }

    /// The names of the variables.
    pub fn overrides(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|(name, _)| name.as_str())
    }

    pub fn overridden(&self, section: &str, key: &str) -> Option<&str> {
        let wanted = variable_name(section, key);
        self.variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, section: &str, key: &str) -> Option<String> {
        self.overridden(section, key).map(str::to_owned).or_else(|| {
            let table = self.section(section)?;
            let value = table.get(&as_written(table, key)?)?.as_value()?;
            Some(value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), str::to_owned))
        })
    }

    pub fn set(&mut self, section: &str, key: &str, value: impl Into<Value>) {
        if self.section(section).is_none() {
            // The comments at the end belong to the last section, and must stay above the new one.
            let comments = self.document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
            let mut table = Table::new();
            table.decor_mut().set_prefix(if comments.is_empty() { "\n".to_owned() } else { comments + "\n\n" });
            self.document.set_trailing("");
            self.document.insert(section, Item::Table(table));
        }
        let (table, mut value) = (self.section_mut(section).expect("it is there now"), value.into());
        match as_written(table, key).and_then(|written| table.get_mut(&written)?.as_value_mut()) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(key, Item::Value(value))),
        }
    }

    /// The comments above and beside the key move to the end of the file.
    pub fn remove(&mut self, section: &str, key: &str) {
        let Some(table) = self.section_mut(section) else { return };
        let Some(written) = as_written(table, key) else { return };
        let above = table.key(&written).and_then(|key| key.leaf_decor().prefix().cloned());
        let beside = table.remove(&written).and_then(|item| item.as_value()?.decor().suffix().cloned());
        for raw in [above, beside].into_iter().flatten() {
            if let Some(comment) = raw.as_str().map(str::trim).filter(|comment| !comment.is_empty()) {
                let earlier = self.document.trailing().as_str().unwrap_or_default();
                self.document.set_trailing(format!("{earlier}{comment}\n"));
            }
        }
    }

    /// For a copy that is read and never saved.
    pub fn ignore_section(&mut self, name: &str) {
        self.document.retain(|written, _| !written.eq_ignore_ascii_case(name));
        self.variables.retain(|(variable, _)| !variable.starts_with(&variable_name(name, "")));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::settings::EXAMPLE_CONFIG;

    #[test]
    fn a_change_keeps_every_comment_and_the_spelling_of_names() {
        let mut draft =
            Draft::of("# top\n[Bridge]\n# why\nMode = 'review' # for now\n# p\nport = 1 # q\n# end\n").unwrap();
        draft.set("bridge", "mode", "full");
        draft.set("telegram", "owner_id", 7);
        draft.remove("bridge", "port");
        assert_eq!(
            draft.document.to_string(),
            "# top\n[Bridge]\n# why\nMode = \"full\" # for now\n# end\n\n[telegram]\nowner_id = 7\n# p\n# q\n"
        );
        assert_eq!(draft.get("telegram", "owner_id").unwrap(), "7");
    }

    #[test]
    fn a_new_section_follows_the_whole_example() {
        let mut draft = Draft::of(EXAMPLE_CONFIG).unwrap();
        draft.set("slack", "team_id", "T1");
        assert_eq!(draft.document.to_string(), format!("{EXAMPLE_CONFIG}\n[slack]\nteam_id = \"T1\"\n"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_is_read_back_as_it_was_set(
            start in prop::sample::select(&["", "[a]\nb = 1", "a = { c = 1 }\n", "A.B = 2 # note"][..]),
            text in "[\"'\\\\#$+0=\\[\\]\n aé]{0,12}",
        ) {
            let mut draft = Draft::of(start).unwrap();
            draft.set("a", "b", &text);
            prop_assert_eq!(Draft::of(&draft.document.to_string()).unwrap().get("a", "b"), Some(text));
        }
    }
}
