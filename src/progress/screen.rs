//! What a run and its command share: the display, and the questions on it.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use replank_engine::host::{Approver, Decision};
use replank_engine::{Event, EventKind};

use super::{Progress, printable};
use crate::cli::Output;
use crate::machine::{operator, terminal};

/// A run's progress, shared between its listener and its command.
#[derive(Clone)]
pub(crate) struct Screen(Arc<Mutex<(Option<Progress>, Option<Event>)>>);

impl Screen {
    pub fn new(output: Output) -> Self {
        Self(Arc::new(Mutex::new((Some(Progress::new(output)), None))))
    }

    pub fn listener(&self) -> impl FnMut(&Event) + Send + use<> {
        let screen = self.clone();
        move |event| {
            let (progress, verdict) = &mut *screen.0.lock().unwrap_or_else(PoisonError::into_inner);
            progress.iter_mut().for_each(|progress| progress.show(event));
            if let EventKind::RunFinished(_) = event.kind {
                *verdict = Some(event.clone());
            }
        }
    }

    pub fn note(&self, text: &str) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .iter()
            .for_each(|progress| progress.note(text));
    }

    /// Clears the live display, and gives the `run_finished` event, which has not been printed.
    pub fn finish(&self) -> Option<Event> {
        std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)).1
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
        let _still = Still::on(&self.screen);
        terminal::forget_typing();
        self.screen.note(&format!("{}\nType yes to approve, or no to stop.", printable(message)));
        match terminal::next_line().await.to_lowercase().as_str() {
            "y" | "yes" => Decision::Approved { by: operator() },
            _ => Decision::NotNow,
        }
    }
}

/// While it lasts the live lines are not drawn, since they would wipe out what is typed.
struct Still<'a>(&'a Screen);

impl<'a> Still<'a> {
    fn on(screen: &'a Screen) -> Self {
        let still = Self(screen);
        still.animate(false);
        still
    }

    fn animate(&self, on: bool) {
        let (progress, _) = &*self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        progress.iter().flat_map(|progress| &progress.live).for_each(|live| live.animate(on));
    }
}

impl Drop for Still<'_> {
    fn drop(&mut self) {
        self.animate(true);
    }
}
