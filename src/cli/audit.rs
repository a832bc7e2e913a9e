use std::process::ExitCode;

use super::Outcome;
use super::client::Client;
use super::output::{Output, decode, local_time};
use crate::actors::store::AuditEntry;
use crate::settings::Home;

const KINDS: [&str; 6] = ["message", "command", "approval", "decision", "delivery", "notification"];

#[derive(clap::Args)]
pub struct Args {
    /// How many entries to show, at most 1000
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Only entries before this number
    #[arg(long)]
    before: Option<i64>,
    /// Only this kind
    #[arg(long, ignore_case = true, value_parser = KINDS)]
    kind: Option<String>,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let filters = [self.before.map(|id| format!("&before={id}")), self.kind.map(|kind| format!("&kind={kind}"))];
        let path = format!("/audit?limit={}{}", self.limit, filters.into_iter().flatten().collect::<String>());
        let page = Client::connect(home)?.get(&path).await?;
        let lines: Vec<String> = decode::<Vec<AuditEntry>>(&page["audit"])?.iter().rev().map(describe).collect();
        let text = if lines.is_empty() { "Nothing is on record.".to_owned() } else { lines.join("\n") };
        output.say(&page, &text);
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(AuditEntry { id, at, kind, action, conversation, detail }: &AuditEntry) -> String {
    let (transport, what) = (conversation.as_ref().map_or("", |from| &from.transport), format!("{kind} {action}"));
    format!("{id:>6}  {}  {transport:<11} {what:<22} {}", local_time(*at), detail.replace('\n', " "))
        .trim_end()
        .to_owned()
}
