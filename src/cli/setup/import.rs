//! Carries an earlier bridge's `.env` over. It replaces nothing that the owner set, and widens nothing.

use serde::Serialize;
use serde_json::json;

use super::dotenv::EnvFile;
use super::names::{AUTHORITY_FOLDER, Form, IMPLIED, NAMES, REASONS, SWITCHES, is_on};
use super::{Setup, guide_named};
use crate::actors::transports::guide::Guide;
use crate::actors::transports::guides::{GUIDES, settings_with};
use crate::cli::Outcome;
use crate::cli::output::exit_code;
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::prompt::templates;
use crate::settings::draft::Draft;
use crate::settings::{EXAMPLE_CONFIG, Home, MISSING_SETTING, private};

/// It names variables and settings, and never a value.
#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    carried: Vec<Carried>,
    left: Vec<Left>,
    /// Why a chat stays off.
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Carried {
    name: String,
    to: String,
}

#[derive(Serialize)]
struct Left {
    name: String,
    why: String,
}

struct Import<'a> {
    file: &'a EnvFile,
    /// The settings as they were.
    before: Draft,
    example: Draft,
    report: Report,
}

fn parts(setting: &str) -> (&str, &str) {
    setting.split_once('.').expect("the table names each key with its section")
}

impl Report {
    fn carry(&mut self, name: &str, to: &str) {
        self.carried.push(Carried { name: name.to_owned(), to: to.to_owned() });
    }

    fn leave(&mut self, name: &str, why: &str) {
        self.left.push(Left { name: name.to_owned(), why: why.to_owned() });
    }

    /// The owner knows a setting by the variable that it came from.
    fn explain(&self, problem: Problem) -> Problem {
        let source = self.carried.iter().find(|carried| problem.message.starts_with(&format!("{} ", carried.to)));
        match source {
            Some(Carried { name, .. }) => {
                Problem { fix: format!("Correct {name} in the file, and import again."), ..problem }
            }
            None => problem,
        }
    }

    fn describe(&self) -> String {
        let names = self.carried.iter().map(|it| &it.name).chain(self.left.iter().map(|it| &it.name));
        let width = names.map(String::len).max().unwrap_or_default();
        let carried = self.carried.iter().map(|Carried { name, to }| format!("\n  {name:width$}  {to}"));
        let left = self.left.iter().map(|Left { name, why }| format!("\n  {name:width$}  {why}"));
        let lists = [("Carried over:", carried.collect::<String>()), ("Not carried over:", left.collect())];
        let lists =
            lists.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| format!("{title}{lines}"));
        let problems = self.problems.iter().map(|problem| format!("error: {}\n{}", problem.message, problem.fix));
        let next = "Stop the old bridge. `codex-bridge setup` then tests the chat, and offers full mode.";
        lists.chain(problems).chain([next.to_owned()]).collect::<Vec<_>>().join("\n\n")
    }
}

impl Import<'_> {
    fn is_switched_off(&self, section: &str) -> Option<&'static str> {
        let (_, switch, default) = SWITCHES.iter().find(|(switched, ..)| *switched == section)?;
        let values: Vec<&str> = self.file.values(switch).collect();
        (!if values.is_empty() { *default } else { values.into_iter().all(is_on) }).then_some(switch)
    }

    /// A transport is kept whole, so that no old owner meets new credentials.
    fn is_owners_own(&self, section: &str, key: &str) -> bool {
        match guide_named(section) {
            Some(guide) => guide.binding.iter().any(|(key, _)| self.before.get(section, key).is_some()),
            None => self.before.get(section, key).is_some_and(|set| Some(set) != self.example.get(section, key)),
        }
    }

    /// The different values that the file gives a setting, under any of its names.
    fn candidates(&self, setting: &str) -> Vec<&str> {
        let mut candidates = Vec::new();
        for (name, _, form) in NAMES.iter().filter(|(_, to, _)| *to == setting) {
            let values = self.file.values(name).flat_map(|value| value.split(|c| c == ',' && form.is_list()));
            for value in values.map(str::trim) {
                if !value.is_empty() && !candidates.contains(&value) {
                    candidates.push(value);
                }
            }
        }
        candidates
    }

    fn list_the_rest(&mut self) {
        for (name, _) in &self.file.variables {
            let Report { carried, left, .. } = &self.report;
            let listed = carried.iter().map(|it| it.name.as_str()).chain(left.iter().map(|it| it.name.as_str()));
            if !listed.chain(SWITCHES.iter().map(|(_, switch, _)| *switch)).any(|listed| listed == name) {
                let reason = REASONS.iter().find(|(known, _)| known == name);
                self.report.leave(name, reason.map_or("there is no such setting", |(_, why)| why));
            }
        }
        for number in &self.file.unreadable_lines {
            self.report.leave(&format!("line {number}"), "it is not NAME=value, or its quote is not closed");
        }
    }
}

impl Setup<'_> {
    pub(super) async fn import(mut self, file: &EnvFile) -> Outcome {
        if !NAMES.iter().any(|(name, ..)| file.values(name).next().is_some()) {
            let fix = "docs/installation.md names the bridges whose .env can be imported.";
            return Err(Problem::new("nothing_to_import", "The file has no variable that the bridge knows.", fix));
        }
        let (before, example) = (Draft::load(self.home)?, Draft::of(EXAMPLE_CONFIG)?);
        let mut import = Import { file, before, example, report: Report::default() };
        self.carry(&mut import, None).await?;
        self.common_settings().map_err(|problem| import.report.explain(problem))?;
        for guide in GUIDES {
            self.import_transport(&mut import, guide).await?;
        }
        self.import_authority(&mut import)?;
        self.draft.save(self.home)?;
        import.list_the_rest();
        let report = Report { ok: import.report.problems.is_empty(), ..import.report };
        self.output.say(&json!(report), &report.describe());
        Ok(exit_code(report.ok))
    }

    /// One that cannot be completed stays off, and costs the others nothing.
    async fn import_transport(&mut self, import: &mut Import<'_>, guide: &'static Guide) -> Result<(), Problem> {
        let (without, first) = (self.draft.clone(), import.report.carried.len());
        self.apply_given(Some(guide));
        self.carry(import, Some(guide)).await?;
        if import.report.carried.len() == first && !self.given.iter().any(|given| given.section == guide.name) {
            return Ok(());
        }
        let outcome = match settings_with(Some(guide), &self.draft, self.home) {
            Err(problem) if problem.code == MISSING_SETTING => self.connect(guide).await.map(drop),
            read => read.map(drop),
        };
        match outcome {
            Err(problem) if problem.code != "cancelled" => {
                let Problem { code, message, fix } = import.report.explain(problem);
                import.report.problems.push(Problem::new(&code, format!("{} stays off. {message}", guide.title), fix));
                for Carried { name, .. } in import.report.carried.split_off(first) {
                    import.report.leave(&name, &format!("{} stays off", guide.title));
                }
                self.draft = without;
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The variables of one transport, or all that belong to none.
    async fn carry(&mut self, import: &mut Import<'_>, transport: Option<&Guide>) -> Result<(), Problem> {
        for (name, setting, form) in NAMES {
            let (section, key) = parts(setting);
            let is_due = guide_named(section).map(|guide| guide.name) == transport.map(|guide| guide.name);
            if !is_due || import.file.values(name).next().is_none() {
                continue;
            }
            let value = match import.is_switched_off(section) {
                Some(switch) => Err(format!("{switch} is not on")),
                None if self.is_given(section, key) => Err(format!("a flag gives {setting}")),
                None if import.is_owners_own(section, key) => Err(format!("config.toml has {setting}")),
                None => match self.pick(name, setting, *form, import.candidates(setting)).await? {
                    Some(value) => form.convert(value, &import.file.folder).map_err(str::to_owned),
                    None => Err("it is empty".to_owned()),
                },
            };
            match value {
                Ok(value) => {
                    self.draft.set(section, key, value);
                    import.report.carry(name, setting);
                    self.imply(import, setting);
                }
                Err(why) => import.report.leave(name, &why),
            }
        }
        Ok(())
    }

    fn imply(&mut self, import: &Import<'_>, cause: &str) {
        for (_, setting, value) in IMPLIED.iter().filter(|(known, ..)| *known == cause) {
            let (section, key) = parts(setting);
            if !self.is_given(section, key) && !import.is_owners_own(section, key) {
                self.draft.set(section, key, *value);
            }
        }
    }

    async fn pick<'v>(
        &self,
        name: &str,
        setting: &str,
        form: Form,
        candidates: Vec<&'v str>,
    ) -> Result<Option<&'v str>, Problem> {
        if candidates.len() < 2 {
            return Ok(candidates.first().copied());
        }
        let message = format!("The file gives {name} {} values, and the bridge takes one.", candidates.len());
        // Only a list's values are fit to be shown.
        if !form.is_list() {
            return Err(Problem::new("ambiguous", message, "Keep one in the file. Nothing was imported."));
        }
        let choices = candidates.iter().map(|value| [(*value).to_owned(), String::new()]).collect();
        let index = self.terminal.choose(&format!("{message} Which?"), choices, 0).await?;
        let fix = format!("Choose in a terminal, or pass --set {setting}=VALUE. Nothing was imported.");
        index.map(|index| Some(candidates[index])).ok_or_else(|| Problem::new("ambiguous", message, fix))
    }

    fn import_authority(&self, import: &mut Import<'_>) -> Result<(), Problem> {
        let Some(folder) = import.file.values(AUTHORITY_FOLDER).last() else { return Ok(()) };
        let (theirs, ours) = (import.file.folder.join(Home::expand(folder)), self.home.authority());
        match Authority::load(&theirs) {
            _ if !templates::edited_files(&ours).is_empty() => {
                import.report.leave(AUTHORITY_FOLDER, "the authority files here hold your own words");
            }
            Err(problem) => import.report.leave(AUTHORITY_FOLDER, &problem.to_string()),
            Ok(authority) => {
                for (name, body) in authority.files() {
                    private::write(&ours.join(name), body).map_err(|flaw| flaw.problem(&ours.join(name)))?;
                }
                import.report.carry(AUTHORITY_FOLDER, "authority/");
            }
        }
        Ok(())
    }
}
