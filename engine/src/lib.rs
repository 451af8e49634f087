//! The workflow engine of replank. It knows no Kubernetes and no Azure.
//!
//! [`Pipeline::load`] reads and checks a workflow against a [`Registry`] of [`Step`]s. A [`Run`]
//! executes it on a [`host::Host`], and commits each [`Event`] to the [`Journal`] before its effect.
//! A [`RunState`] is what follows from those events.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod builtin;
mod check;
mod cores;
mod error;
mod event;
mod expr;
mod finding;
mod finding_group;
pub mod host;
mod journal;
mod limits;
mod path;
mod redactor;
mod run;
mod script;
mod state;
mod step;
mod suggestion;
mod text;
mod value;
mod waivers;
mod window;
mod workflow;

pub use check::{Given, Inputs, Outline, Pipeline, check_script};
pub use cores::on_every_core;
pub use error::{ErrorKind, StepError};
pub use event::{
    About, Cleanup, CleanupKind, Event, EventKind, Failure, Level, LoopItem, Notification, Outcome,
    Skipped, Status,
};
pub use finding::{Finding, Findings, Severity};
pub use finding_group::FindingGroup;
pub use journal::{Approval, Journal, JournalError};
pub use path::StepPath;
pub use redactor::Redactor;
pub use run::{
    ClusterId, Foreseen, Prospect, Run, RunError, Schedule, Stopper, TooLate, UntiedRun,
};
pub use script::{Library, ScriptFunction, StepCall};
pub use state::{Attempt, Reading, RunState, StepStatus, timed};
pub use step::{
    Check, CleanupId, ClusterGuard, Context, Declaration, Effect, Registry, Release, Step,
};
pub use suggestion::{suggest, suggest_or};
pub use text::decode_text;
pub use value::{Amount, Field, Map, Secret, TimeSpan, Type, Value, Version};
pub use waivers::Waivers;
pub use window::{Opening, Window};
pub use workflow::{BUILT_IN, INPUT_TYPES, Problem, Problems, Setting, SourceSet, Sources};
