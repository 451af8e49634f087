//! How it ended, and what to do next.

use replank_engine::Status;

use super::Subject;
use super::history::{History, State};
use crate::rehearsal::outages::{Outage, tally};

pub(super) struct Verdict {
    pub state: State,
    pub headline: String,
    /// What went wrong.
    pub problems: Vec<String>,
    /// The worst first.
    pub outages: Vec<Outage>,
    /// How many there were, and what is not known.
    pub outage_summary: String,
    /// What to do, in order.
    pub advice: Vec<String>,
    /// The command that resumes the run, where that is the last thing to do.
    pub command: Option<String>,
}

impl Verdict {
    pub fn of(history: &History<'_>, subject: &Subject) -> Self {
        let (noun, status, seen_outside) = match subject {
            Subject::Rehearsal(it) => ("The rehearsal", Some(it.status), &*it.problems),
            Subject::Run { .. } => ("The run", history.outcome.map(|it| it.status), &[][..]),
        };
        let (state, ending) = match status {
            _ if history.is_abandoned => (State::Stopped, "was given up for a later one"),
            Some(Status::Succeeded) => (State::Done, "succeeded"),
            Some(Status::Failed) => (State::Failed, "failed"),
            Some(Status::Refused) => (State::Failed, "was refused, and touched no machine"),
            Some(Status::Locked) => (State::Failed, "found the cluster locked by another run"),
            Some(Status::Suspended) => (State::Suspended, "is suspended"),
            Some(Status::Interrupted) => (State::Suspended, "was interrupted, and has cleaned up"),
            None if subject.is_running() => (State::Running, "is still going"),
            None => (State::Failed, "was cut short, and has not cleaned up"),
        };
        let failures = || history.outcome.iter().flat_map(|outcome| &outcome.failures);
        let problems = failures().map(|failure| match failure.path.is_root() {
            true => failure.error.to_string(),
            false => format!("{}: {}", failure.path, failure.error),
        });
        let restored = history.outcome.iter().flat_map(|outcome| outcome.restored.clone());
        let problems = problems.chain(restored);
        let owed = history.outcome.iter().flat_map(|outcome| &outcome.owed);
        let owed = owed.map(|it| format!("still owed: {} ({} of {})", it.uses, it.kind, it.step));

        let is_real = matches!(subject, Subject::Run { .. });
        let last = match state {
            State::Done if is_real => "nothing: every step is done, and every cleanup paid",
            State::Done => "read below what the twin does not model, then run it on the cluster",
            State::Running => "let it finish, then make this report again",
            State::Stopped => "read the later run's report; `replank status` lists the runs",
            _ if is_real => "run the same command again, which goes on from here",
            _ => "rehearse again; nothing real was touched",
        };
        let mut advice = Vec::from_iter(failures().filter_map(|it| it.error.help.clone()));
        if advice.is_empty() && status == Some(Status::Failed) {
            advice.push("find the cause in the timeline and the logs, and mend it".to_owned());
        }
        advice.retain(|_| !history.is_abandoned);
        advice.dedup();
        advice.push(last.to_owned());
        let resumes = is_real && matches!(state, State::Failed | State::Suspended);
        let (outages, outage_summary) = match subject {
            Subject::Rehearsal(it) => (it.outages.clone(), tally(&it.outages)),
            Subject::Run { .. } => (history.availability.outages(), history.availability.summary()),
        };
        Self {
            outages,
            outage_summary,
            state,
            headline: format!("{noun} {ending}"),
            problems: problems.chain(seen_outside.iter().cloned()).chain(owed).collect(),
            advice,
            command: Some(history.command.to_owned()).filter(|it| resumes && !it.is_empty()),
        }
    }
}
