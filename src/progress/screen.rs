//! What a run and its command share: the display, and the questions on it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use replank_engine::host::{Approver, Clock, Decision};
use replank_engine::{Event, EventKind, Outline};

use super::{Progress, Transcript, eprint, lock, printable};
use crate::cli::Global;
use crate::machine::{operator, terminal};

/// A run's progress, shared between its listener and its command.
#[derive(Clone)]
pub(crate) struct Screen(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    /// Until the command finishes the screen.
    progress: Option<Progress>,
    run_finished: Option<Event>,
}

impl Screen {
    /// `steps` are the pipeline's own, whose descriptions the log gives.
    pub fn new(global: &Global, steps: &[Outline]) -> Self {
        Self::of(Progress::new(global, Some(steps)))
    }

    pub fn of_fleet(global: &Global) -> Self {
        Self::of(Progress::new(global, None))
    }

    fn of(progress: Progress) -> Self {
        Self(Arc::new(Mutex::new(Shared { progress: Some(progress), run_finished: None })))
    }

    fn with(&self, action: impl FnOnce(&mut Progress)) {
        lock(&self.0).progress.as_mut().map(action);
    }

    pub fn listener(&self) -> impl FnMut(&Event) + Send + use<> {
        let screen = self.clone();
        move |event| {
            screen.with(|progress| progress.show(event));
            if let EventKind::RunFinished(_) = event.kind {
                lock(&screen.0).run_finished = Some(event.clone());
            }
        }
    }

    /// On a fleet's screen: for the run of one of its clusters, whose pipeline has these `steps`.
    pub fn listener_of(
        &self,
        cluster: &str,
        steps: &[Outline],
    ) -> impl FnMut(&Event) + Send + use<> {
        let verbose = lock(&self.0).progress.as_ref().is_some_and(|it| it.verbose);
        let (screen, cluster, mut log) =
            (self.clone(), cluster.to_owned(), Transcript::new(verbose, steps));
        move |event| {
            log.note(event);
            screen
                .with(|progress| progress.show_of(&cluster, event, std::mem::take(&mut log.lines)));
        }
    }

    /// Tells of long waits while they last, and never returns. A rehearsal has no need of it, since its next event comes at once.
    pub async fn keep_time(&self) {
        loop {
            Clock::system().sleep(Duration::from_secs(1)).await;
            self.with(|progress| progress.show_long_waits(Clock::system().now()));
        }
    }

    /// A line of the command's own, above any live display.
    pub fn note(&self, text: &str) {
        self.with(|progress| progress.above_the_display(|| eprint(text)));
    }

    /// Clears the live display, and gives the last `run_finished` event, which has not been printed.
    pub fn finish(&self) -> Option<Event> {
        std::mem::take(&mut *lock(&self.0)).run_finished
    }
}

/// Puts approvals to the person at the terminal, one at a time.
pub(crate) struct Prompt {
    screen: Screen,
    turn: tokio::sync::Mutex<()>,
}

impl Prompt {
    pub fn on(screen: &Screen) -> Self {
        Self { screen: screen.clone(), turn: Default::default() }
    }
}

#[async_trait]
impl Approver for Prompt {
    async fn ask(&self, message: &str) -> Decision {
        let _turn = self.turn.lock().await;
        if !terminal::someone_is_there() {
            return Decision::NotNow;
        }
        let _paused = PausedDisplay::on(&self.screen);
        terminal::forget_typing();
        self.screen.note(&format!("{}\nType yes to approve, or no to stop.", printable(message)));
        match terminal::next_line().await.to_lowercase().as_str() {
            "y" | "yes" => Decision::Approved { by: operator() },
            _ => Decision::NotNow,
        }
    }
}

/// While it lasts the live lines are not drawn, since they would wipe out what is typed.
struct PausedDisplay<'a>(&'a Screen);

impl<'a> PausedDisplay<'a> {
    fn on(screen: &'a Screen) -> Self {
        let paused = Self(screen);
        paused.animate(false);
        paused
    }

    fn animate(&self, on: bool) {
        self.0.with(|progress| progress.live.iter().for_each(|live| live.animate(on)));
    }
}

impl Drop for PausedDisplay<'_> {
    fn drop(&mut self) {
        self.animate(true);
    }
}
