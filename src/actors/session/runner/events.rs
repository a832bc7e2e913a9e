//! Codex's events, as changes to the runner's state and as rows.

use std::time::Duration;

use tokio::time::Instant;

use super::{DESK, Runner, State, tell_once};
use crate::actors::session::running::Running;
use crate::actors::session::settlement;
use crate::codex::{Event, Hindrance};
use crate::fault;
use crate::model::approval::{ApprovalRequest, ApprovalState};
use crate::model::ids::{RequestId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{Fate, Submission, TurnEnd, TurnItem, TurnRecord};
use crate::render::notices;

impl Runner<'_> {
    pub(super) async fn on_event(&mut self, event: Event) -> Result<(), Problem> {
        match (self.running(), &event) {
            (Some(turn), Event::Reconnecting(detail)) => turn.reconnecting(detail.clone(), Instant::now()),
            (Some(turn), _) => turn.progressed(Instant::now()),
            (None, _) => {}
        }
        match event {
            Event::TurnStarted(id) => self.on_turn_started(id),
            Event::Item(id, item) => self.on_item(&id, item).await?,
            Event::TurnEnded(id, end) => self.on_turn_ended(&id, end).await?,
            Event::ApprovalRequested(id, request) => self.ask_owner(id, request).await?,
            Event::RequestClosed(id) => {
                let withdrawn: Vec<_> = self.approvals.extract_if(|_, request| *request == id).collect();
                for (code, _) in withdrawn {
                    self.shared.record(move |db| db.close_approval(&code, ApprovalState::Expired)).await?;
                }
            }
            Event::QuestionDeclined(question) => {
                let conversation = self.last_conversation.clone();
                self.shared.record(move |db| db.notify(&conversation, notices::question_declined(&question))).await?;
            }
            Event::Warning(problem) => {
                if let State::Running(turn, _) = &mut self.state {
                    tell_once(self.shared, turn, &problem).await?;
                }
            }
            Event::Hindered(hindrance) => self.on_hindered(hindrance).await?,
            Event::Progress | Event::Reconnecting(_) => {}
        }
        Ok(())
    }

    async fn on_hindered(&mut self, hindrance: Option<Hindrance>) -> Result<(), Problem> {
        match &hindrance {
            Some(Hindrance { problem, .. }) => self.shared.parts.health.report(DESK, problem),
            None => self.shared.parts.health.clear(DESK),
        }
        match (&mut self.state, &hindrance) {
            (State::Running(turn, _), Some(hindrance)) => tell_once(self.shared, turn, &hindrance.problem).await?,
            (State::Running(turn, _), None) => turn.told = None,
            (State::Idle, _) => {}
        }
        self.hindrance = hindrance;
        self.read_rows_in(Duration::ZERO);
        Ok(())
    }

    fn on_turn_started(&mut self, id: TurnId) {
        match self.running().filter(|turn| turn.id == id) {
            Some(turn) => turn.has_begun = true,
            None => self.desk_turn = Some((id, Vec::new())),
        }
        self.read_rows_in(Duration::ZERO);
    }

    async fn on_item(&mut self, id: &TurnId, item: TurnItem) -> Result<(), Problem> {
        if let Some((_, items)) = self.desk_turn.as_mut().filter(|(turn, _)| turn == id) {
            items.push(item);
            return Ok(());
        }
        let Some(turn) = self.running().filter(|turn| turn.id == *id) else { return Ok(()) };
        let earlier_interims = || turn.items.iter().filter(|item| matches!(item, TurnItem::Interim(_))).count();
        let interim = match &item {
            TurnItem::Interim(text) => Some(settlement::interim(id, earlier_interims(), text)),
            TurnItem::Input(_) => {
                fault::point("session.receipt");
                None
            }
            _ => None,
        };
        turn.items.push(item);
        if let Some(draft) = interim {
            let conversation = turn.conversation().clone();
            self.shared.record(move |db| db.add_reply(&conversation, draft)).await?;
        }
        Ok(())
    }

    async fn ask_owner(&mut self, id: RequestId, request: ApprovalRequest) -> Result<(), Problem> {
        let conversation = self.last_conversation.clone();
        let code = self.shared.record(move |db| db.ask_approval(&conversation, &request)).await?;
        log::info!("Codex waits for approval {code}: see `codex-bridge approvals`");
        self.approvals.insert(code, id);
        Ok(())
    }

    async fn on_turn_ended(&mut self, id: &TurnId, end: TurnEnd) -> Result<(), Problem> {
        match std::mem::replace(&mut self.state, State::Idle) {
            State::Running(turn, _busy) if turn.id == *id => self.finish(*turn, end).await?,
            other => {
                self.state = other;
                self.relay(id, end).await?;
            }
        }
        self.read_rows_in(Duration::ZERO);
        Ok(())
    }

    async fn relay(&mut self, id: &TurnId, end: TurnEnd) -> Result<(), Problem> {
        let Some((id, items)) = self.desk_turn.take_if(|(turn, _)| turn == id) else { return Ok(()) };
        // One with a receipt is ours after all, and recovery has settled it.
        if items.iter().any(|item| matches!(item, TurnItem::Input(Some(_)))) {
            return Ok(());
        }
        self.shared.record(move |db| settlement::relay(db, &TurnRecord { id, items, end })).await
    }

    async fn finish(&mut self, mut turn: Running, end: TurnEnd) -> Result<(), Problem> {
        fault::point("session.turn_ended");
        let cause = turn.stop_cause();
        if cause.is_some() {
            // If this fails, dropping the connection ends them, and recovery settles the turn.
            self.thread.end_leftovers().await?;
        }
        let conversation = turn.conversation().clone();
        let record = TurnRecord { id: turn.id, items: std::mem::take(&mut turn.items), end };
        let (mut taken, mut missed) = (Vec::new(), Vec::new());
        for (index, submission) in turn.submissions.into_iter().enumerate() {
            if record.accounts_for(&submission.id, index == 0, cause) {
                taken.push(submission.id);
            } else if self.thread.outlives_bridge() {
                // The app may have queued it for a turn of its own.
                self.must_recover = true;
            } else {
                missed.push((self.fate_without_receipt(&submission).await?, submission.id));
            }
        }
        let needs_fresh_sign_in = match &record.end {
            TurnEnd::Failed(problem) if problem.code == "signed_out" => Some(problem.clone()),
            _ => None,
        };
        let settling = self.shared.record(move |db| {
            if !taken.is_empty() {
                settlement::settle_turn(db, &record, &conversation, &taken, cause)?;
            }
            missed.into_iter().try_for_each(|(fate, id)| db.settle(&[id], &fate))
        });
        settling.await?;
        fault::point("session.settled");
        // Codex reads its credentials when it starts, so a retry needs a new process.
        needs_fresh_sign_in.map_or(Ok(()), Err)
    }

    /// A receipt can trail its turn, so only Codex's record proves that a message was lost.
    async fn fate_without_receipt(&self, submission: &Submission) -> Result<Fate, Problem> {
        Ok(match settlement::look_up(&*self.thread, submission).await? {
            Ok(_) => Fate::attention("steered_too_late", "It reached Codex just as the turn ended."),
            Err(fate) => fate,
        })
    }
}
