//! Codex's events, as changes to the runner's state and as rows.

use std::time::Duration;

use tokio::time::Instant;

use super::{DESK, DeskTurn, Runner, State, tell_once};
use crate::actors::session::running::Running;
use crate::actors::session::settlement;
use crate::codex::{Event, Hindrance, Reach};
use crate::fault;
use crate::model::approval::ApprovalRequest;
use crate::model::ids::{RequestId, TurnId};
use crate::model::problem::Problem;
use crate::model::readings::Reading;
use crate::model::turn::{Fate, Submission, TurnEnd, TurnItem, TurnRecord};
use crate::render::{notices, requests};

impl Runner<'_> {
    pub(super) async fn on_event(&mut self, event: Event) -> Result<(), Problem> {
        match (self.running(), &event) {
            (Some(turn), Event::Reconnecting(detail)) => turn.reconnecting(detail.clone(), Instant::now()),
            (_, Event::Reading(Reading::Limits(_))) => {}
            (Some(turn), _) => turn.progressed(Instant::now()),
            (None, _) => {}
        }
        match event {
            Event::TurnStarted(id) => self.on_turn_started(id),
            Event::Item(id, item) => self.on_item(&id, item).await?,
            Event::TurnEnded(id, end) => self.on_turn_ended(&id, end).await?,
            Event::ApprovalRequested(id, request) => self.ask_owner(id, request).await?,
            Event::RequestClosed(id) => self.on_request_closed(&id).await?,
            Event::QuestionUnfit { question, is_declined } => {
                self.shared.notify(self.audience(), requests::unfit(&question, is_declined)).await?;
            }
            Event::Wondering(id) => {
                self.running().into_iter().for_each(|turn| turn.is_wondering |= turn.id == id);
                self.read_rows_in(Duration::ZERO);
            }
            Event::Reading(reading) => self.on_reading(reading).await?,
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

    async fn on_reading(&mut self, reading: Reading) -> Result<(), Problem> {
        match reading {
            Reading::Tuning(_) if self.shared.is_tuned_by_chat(&self.record) => {}
            Reading::Tuning(tuning) => self.journal.edit().tuning = Some(tuning),
            Reading::Context(context) => self.journal.edit().context = Some(context),
            Reading::Limits(limits) if limits.is_empty() => {}
            Reading::Limits(limits) => self.journal.edit().limits = limits,
            Reading::Action(action) => {
                self.running().into_iter().for_each(|turn| turn.has_acted = true);
                self.journal.note(&action);
            }
            Reading::Diff(diff) if diff.is_empty() => {}
            Reading::Diff(diff) => {
                let id = self.shared.id;
                self.shared.commit(move |db| db.save_diff(id, &diff)).await?;
            }
        }
        Ok(())
    }

    async fn on_request_closed(&mut self, id: &RequestId) -> Result<(), Problem> {
        let Some((code, _)) = self.approvals.extract_if(|_, request| request == id).next() else { return Ok(()) };
        let is_stopping = self.running().is_some_and(|turn| turn.stop_cause().is_some())
            || self.desk_turn.as_ref().is_some_and(|turn| turn.is_stopped);
        let was_the_desk = self.thread.reach() == Reach::SharedServer && !is_stopping;
        self.read_rows_in(Duration::ZERO);
        let closing = self
            .shared
            .record(move |db| if was_the_desk { db.settle_at_the_desk(&code) } else { db.expire_approval(&code) });
        closing.await
    }

    async fn on_hindered(&mut self, hindrance: Option<Hindrance>) -> Result<(), Problem> {
        match &hindrance {
            Some(Hindrance { problem, .. }) => self.shared.health.report(DESK, problem),
            None => self.shared.health.clear(DESK),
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
            None => {
                let is_compacting = self.compacting.is_some();
                self.journal.begin_turn(if is_compacting { "Compacting" } else { "Started at the desk" });
                let readings = self.journal.edit();
                (readings.desk_is_busy, readings.is_compacting) = (true, is_compacting);
                self.desk_turn = Some(DeskTurn { id, items: Vec::new(), is_told: false, is_stopped: false });
            }
        }
        self.read_rows_in(Duration::ZERO);
    }

    async fn on_item(&mut self, id: &TurnId, item: TurnItem) -> Result<(), Problem> {
        // The desk was a moment quicker, and Codex holds our start as a steer of that turn.
        if matches!(item, TurnItem::Typed(_))
            && self.running().is_some_and(|turn| turn.id == *id && turn.may_be_the_desks)
        {
            self.state = State::Idle;
            self.on_turn_started(id.clone());
        }
        self.journal.note(match &item {
            TurnItem::Receipt(_) | TurnItem::Typed(_) => "Message saved by Codex",
            TurnItem::Commentary(_) => "Commentary",
            TurnItem::Answer(_) | TurnItem::Interim(_) => "Answer",
            TurnItem::Image(_) => "Image",
        });
        if let Some(turn) = self.desk_turn.as_mut().filter(|turn| turn.id == *id) {
            self.must_recover |= matches!((&item, &self.state), (TurnItem::Receipt(_), State::Idle));
            let is_interim = matches!(item, TurnItem::Interim(_));
            turn.items.push(item);
            if !is_interim {
                return Ok(());
            }
            // What is meant to be read at once, such as a question, does not wait for the turn's end.
            let early = turn.items.iter().filter(|item| !matches!(item, TurnItem::Answer(_) | TurnItem::Image(_)));
            let so_far = TurnRecord { id: id.clone(), items: early.cloned().collect(), end: TurnEnd::Interrupted };
            let session = self.shared.id;
            return self.shared.record(move |db| settlement::mirror(db, session, &so_far)).await;
        }
        let Some(turn) = self.running().filter(|turn| turn.id == *id) else { return Ok(()) };
        let earlier_interims = || turn.items.iter().filter(|item| matches!(item, TurnItem::Interim(_))).count();
        let interim = match &item {
            TurnItem::Interim(text) => Some(settlement::interim(id, earlier_interims(), text)),
            TurnItem::Receipt(_) => {
                fault::point("session.receipt");
                turn.may_be_the_desks = false;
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
        let (session, conversation) = (self.shared.id, self.audience());
        let code = self.shared.record(move |db| db.ask_approval(session, &conversation, &request)).await?;
        self.journal.note(&format!("Request {code} put to the owner"));
        log::info!("Codex waits for approval {code}: see `codex-bridge approvals`");
        self.approvals.insert(code, id);
        Ok(())
    }

    async fn on_turn_ended(&mut self, id: &TurnId, end: TurnEnd) -> Result<(), Problem> {
        self.last_active = Instant::now();
        self.journal.note(match &end {
            TurnEnd::Completed => "Completed",
            TurnEnd::Interrupted => "Interrupted",
            TurnEnd::Failed(problem) => &problem.message,
        });
        match std::mem::replace(&mut self.state, State::Idle) {
            State::Running(turn, _busy) if turn.id == *id => self.finish(*turn, end).await?,
            other => {
                self.state = other;
                self.finish_desk_turn(id, end).await?;
            }
        }
        self.read_rows_in(Duration::ZERO);
        Ok(())
    }

    async fn finish_desk_turn(&mut self, id: &TurnId, end: TurnEnd) -> Result<(), Problem> {
        let Some(DeskTurn { id, items, is_stopped, .. }) = self.desk_turn.take_if(|turn| turn.id == *id) else {
            return Ok(());
        };
        self.journal.edit().desk_is_busy = false;
        self.must_recover |= matches!(self.state, State::Idle);
        if is_stopped {
            self.thread.end_leftovers().await?;
        }
        if let Some((asker, _)) = self.compacting.take() {
            return self.shared.notify(asker, notices::compaction_ended(&end)).await;
        }
        let session = self.shared.id;
        self.shared.record(move |db| settlement::mirror(db, session, &TurnRecord { id, items, end })).await
    }

    async fn finish(&mut self, mut turn: Running, end: TurnEnd) -> Result<(), Problem> {
        fault::point("session.turn_ended");
        let cause = turn.stop_cause();
        if cause.is_some() {
            // If this fails, dropping the connection ends them, and recovery settles the turn.
            self.thread.end_leftovers().await?;
        }
        let start = turn.submissions[0].clone();
        let record = TurnRecord { id: turn.id, items: std::mem::take(&mut turn.items), end };
        let (mut taken, mut missed) = (Vec::new(), Vec::new());
        for (index, submission) in turn.submissions.into_iter().enumerate() {
            if record.accounts_for(&submission.id, index == 0, cause) {
                taken.push(submission.id);
            } else if self.thread.reach() != Reach::Child {
                // It may have gone into a turn of its own.
                self.must_recover = true;
            } else {
                missed.push((self.fate_without_receipt(&submission).await?, submission.id));
            }
        }
        let failure = if let TurnEnd::Failed(problem) = &record.end { Some(problem.clone()) } else { None };
        let has_done_nothing = !turn.has_acted && record.items.iter().all(|item| matches!(item, TurnItem::Receipt(_)));
        let lacks_model = has_done_nothing && failure.as_ref().is_some_and(|problem| problem.code == "unknown_model");
        let needs_fresh_sign_in = failure.filter(|problem| problem.code == "signed_out");
        let readings = self.journal.take();
        let settling = self.shared.record(move |db| {
            db.save_readings(start.session, &readings)?;
            if taken.is_empty() {
                // It was the desk's turn, and ended without taking our messages.
                settlement::mirror(db, start.session, &record)?;
            } else if !(lacks_model && settlement::fall_back(db, &start, &taken)?) {
                settlement::settle_turn(db, &record, &start, &taken, cause)?;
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
