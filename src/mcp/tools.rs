//! The four tools. Doc comments here are what the calling model reads.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, JsonObject};
use rmcp::schemars::generate::SchemaSettings;
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

use super::call::{Answer, Call};
use super::changes::{Changes, Snapshot};
use super::context::{self, ContextFile};
use super::failure::{self, invalid};
use super::review::{self, Review};
use super::{Tools, reach, without_format};
use crate::blocking;
use crate::codex::pool::{Job, Thread};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;

const STATUS_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize, JsonSchema)]
struct Common {
    /// How long the call may take, in milliseconds.
    #[schemars(transform = without_format, range(min = 1, max = super::LONGEST_TIMEOUT_MS))]
    timeout_ms: Option<u64>,
    /// Continues the exchange that returned this id, with this tool's sandbox.
    session_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// The question. Codex sees nothing else of your conversation.
    prompt: String,
    /// The absolute path of the folder that Codex starts in.
    working_directory: Option<String>,
    /// Text files to put before the prompt, each cut at 64 KiB.
    context_files: Option<Vec<String>>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize, JsonSchema)]
struct ReviewRequest {
    /// A unified diff, or the whole content of a file.
    diff: String,
    /// What to look at hardest, such as "security" or "edge cases".
    focus_areas: Option<Vec<String>>,
    /// What the code is meant to do.
    context: Option<String>,
    /// The absolute path of the project, so that Codex can read the code around the diff.
    working_directory: Option<String>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize, JsonSchema)]
struct Implement {
    /// What to build or change.
    spec: String,
    /// The absolute path of the project to change.
    working_directory: String,
    /// The files that Codex is asked to keep to. This is not enforced.
    files_in_scope: Option<Vec<String>>,
    /// read-only gives a plan. danger-full-access is refused unless the user has allowed it.
    #[serde(default = "workspace_write")]
    #[schemars(with = "String", extend("enum" = <Sandbox as strum::VariantNames>::VARIANTS))]
    approval_mode: Sandbox,
    #[serde(flatten)]
    common: Common,
}

fn workspace_write() -> Sandbox {
    Sandbox::WorkspaceWrite
}

#[derive(Default, Serialize, JsonSchema)]
struct Readiness {
    /// Whether the other tools can be expected to work.
    ready: bool,
    version: Option<String>,
    binary_path: String,
    /// Such as chatgpt or apiKey; not_needed for a provider of the user's own; or signed_out.
    auth: Option<String>,
    /// Null if Codex's config leaves the choice to Codex.
    default_model: Option<String>,
    #[schemars(transform = without_format)]
    default_timeout_ms: u128,
    /// What is wrong: the class of error, its cause and what to do.
    warning: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Asked {
    answer: String,
    context_files: Vec<ContextFile>,
    session_id: String,
}

#[derive(Serialize, JsonSchema)]
struct Reviewed {
    #[serde(flatten)]
    review: Review,
    session_id: String,
}

#[derive(Serialize, JsonSchema)]
struct Implemented {
    summary: String,
    #[serde(flatten)]
    changes: Changes,
    session_id: String,
}

/// Without references, which some clients do not follow.
fn output<T: JsonSchema>() -> Arc<JsonObject> {
    let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    Arc::new(std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object()))
}

#[tool_handler(name = "codex-bridge")]
impl ServerHandler for Tools {}

#[tool_router]
impl Tools {
    /// Reports Codex's version, sign-in, default model and timeout. Costs no model call.
    #[tool(output_schema = output::<Readiness>(), annotations(title = "Check Codex", read_only_hint = true, open_world_hint = false))]
    async fn codex_status(&self, request: RequestContext<RoleServer>) -> CallToolResult {
        Call::new(self, "codex_status", request).finish(Ok(self.status().await))
    }

    /// Asks Codex, OpenAI's coding agent, for a second opinion or an analysis. It can read files, and change none.
    #[tool(output_schema = output::<Asked>(), annotations(title = "Ask Codex", read_only_hint = true))]
    async fn codex_ask(&self, Parameters(ask): Parameters<Ask>, request: RequestContext<RoleServer>) -> CallToolResult {
        let mut call = Call::new(self, "codex_ask", request);
        call.line_up(ask.common.session_id.as_deref()).await;
        let outcome = self.ask(&mut call, ask).await;
        call.finish(outcome)
    }

    /// Has Codex search a diff or a file for faults. Gives BLOCKER, MAJOR and MINOR findings and a verdict. Changes no file.
    #[tool(output_schema = output::<Reviewed>(), annotations(title = "Review with Codex", read_only_hint = true))]
    async fn codex_review(
        &self,
        Parameters(review): Parameters<ReviewRequest>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let mut call = Call::new(self, "codex_review", request);
        call.line_up(review.common.session_id.as_deref()).await;
        let outcome = review_code(&mut call, review).await;
        call.finish(outcome)
    }

    /// Has Codex make a change itself, in the working directory. Gives its summary and the files that changed.
    #[tool(output_schema = output::<Implemented>(), annotations(title = "Implement with Codex", read_only_hint = false, destructive_hint = true))]
    async fn codex_implement(
        &self,
        Parameters(implement): Parameters<Implement>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let mut call = Call::new(self, "codex_implement", request);
        call.line_up(implement.common.session_id.as_deref()).await;
        let outcome = self.implement(&mut call, implement).await;
        call.finish(outcome)
    }
}

impl Tools {
    async fn status(&self) -> Answer<Readiness> {
        let mut report = Readiness {
            binary_path: self.options.launch.bin.display().to_string(),
            default_timeout_ms: self.options.timeout.as_millis(),
            ..Readiness::default()
        };
        let problem = self.pool.status(STATUS_TIMEOUT).await.and_then(|status| {
            (report.default_model, report.version) = (status.model(), Some(status.version));
            let auth = status.sign_in.as_ref().map_or("signed_out", |kind| kind.as_deref().unwrap_or("not_needed"));
            report.auth = Some(auth.to_owned());
            status.sign_in
        });
        report.ready = problem.is_ok();
        report.warning = problem.err().as_ref().map(failure::in_words);
        let lines = [
            report.version.as_ref().map(|version| format!("Codex CLI: installed (codex-cli {version})")),
            Some(format!("Binary path: {}", report.binary_path)),
            report.auth.as_ref().map(|auth| format!("Auth: {auth}")),
            Some(format!("Default model: {}", report.default_model.as_deref().unwrap_or("Codex's own choice"))),
            Some(format!("Default timeout: {} ms", report.default_timeout_ms)),
            report.warning.as_ref().map(|warning| format!("Warning: {warning}")),
        ];
        Answer(report, lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }

    async fn ask(&self, call: &mut Call<'_>, ask: Ask) -> Result<Answer<Asked>, Problem> {
        require("prompt", &ask.prompt)?;
        let (cwd, paths) = (optional_folder(ask.working_directory)?, ask.context_files.unwrap_or_default());
        if paths.len() > context::MAX_FILES {
            let message = format!("There are {} context files, and the limit is {}.", paths.len(), context::MAX_FILES);
            return Err(invalid(message, "Name them in the prompt and let Codex read them."));
        }
        let folder = cwd.clone().unwrap_or_else(|| self.options.launch.cwd.clone());
        let (context_files, mut sections): (Vec<_>, Vec<_>) =
            blocking(move || paths.into_iter().map(|path| ContextFile::read(&folder, path)).unzip()).await;
        call.notes.extend(context_files.iter().filter_map(ContextFile::warning));
        sections.push(ask.prompt);
        let (session_id, answer) = call.run(ask.common.job(cwd, sections.join("\n\n")), ask.common.timeout_ms).await?;
        Ok(Answer(Asked { answer: answer.clone(), context_files, session_id }, answer))
    }

    async fn implement(&self, call: &mut Call<'_>, implement: Implement) -> Result<Answer<Implemented>, Problem> {
        let Implement { spec, working_directory, files_in_scope, approval_mode: sandbox, common } = implement;
        require("spec", &spec)?;
        let folder = reach::folder(&working_directory)?;
        self.options.reach.check(sandbox, &folder)?;
        let task = match sandbox {
            Sandbox::ReadOnly => "You cannot change files now. Write a plan for the following.",
            _ => "Make the following change in the working directory. Then say what you did and how you checked it.",
        };
        let scope = files_in_scope.filter(|files| !files.is_empty());
        let scope = scope.map(|files| format!("\n\nKeep your edits to these files if you can: {files:?}"));
        let prompt = format!("{task}\n\n{spec}{}", scope.unwrap_or_default());
        let job = Job { sandbox, ..common.job(Some(folder.clone()), prompt) };

        let watched = folder.clone();
        let before = blocking(move || (sandbox != Sandbox::ReadOnly).then(|| Snapshot::take(&watched))).await;
        let outcome = call.run(job, common.timeout_ms).await;
        // A turn that failed may have changed files too.
        let changes = blocking(move || before.map_or_else(Changes::none, |before| before.changes_since(&folder))).await;
        call.notes.push(changes.in_words());
        let (session_id, summary) = outcome?;
        Ok(Answer(Implemented { summary: summary.clone(), changes, session_id }, summary))
    }
}

async fn review_code(call: &mut Call<'_>, request: ReviewRequest) -> Result<Answer<Reviewed>, Problem> {
    let ReviewRequest { diff, focus_areas, context, working_directory, common } = request;
    require("diff", &diff)?;
    let prompt = review::prompt(&diff, &focus_areas.unwrap_or_default(), context.as_deref());
    let job = Job { output_schema: Some(review::schema()), ..common.job(optional_folder(working_directory)?, prompt) };
    let (session_id, answer) = call.run(job, common.timeout_ms).await?;
    let review = Review::parse(&answer)?;
    let words = review.in_words();
    Ok(Answer(Reviewed { review, session_id }, words))
}

impl Common {
    fn job(&self, cwd: Option<PathBuf>, prompt: String) -> Job {
        let id = self.session_id.as_ref().map(|id| id.trim().to_lowercase()).filter(|id| !id.is_empty());
        let thread = id.map_or(Thread::New, |id| Thread::Resumed(ThreadId(id)));
        Job { cwd, thread, sandbox: Sandbox::ReadOnly, prompt, context: JsonObject::new(), output_schema: None }
    }
}

fn require(name: &str, text: &str) -> Result<(), Problem> {
    if text.trim().is_empty() { Err(invalid(format!("`{name}` is empty."), "Fill it in.")) } else { Ok(()) }
}

/// Models often send an empty string for an argument that they mean to leave out.
fn optional_folder(given: Option<String>) -> Result<Option<PathBuf>, Problem> {
    given.filter(|given| !given.is_empty()).as_deref().map(reach::folder).transpose()
}
