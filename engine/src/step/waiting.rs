//! How a step waits.

use std::time::Duration;

use jiff::Timestamp;

use super::Context;
use crate::{ErrorKind, StepError, TimeSpan};

/// One look at what [`Context::wait_until`] waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check<T> {
    /// It is so.
    Done(T),
    /// It is not so yet. The text follows "waiting for".
    Waiting(String),
}

impl Context {
    /// Looks every so often until `check` is done, and fails at `limit` with what it was waiting for.
    ///
    /// A transient error from `check` means "not yet". Any other ends the wait.
    pub async fn wait_until<T, F>(
        &self,
        limit: Duration,
        every: Duration,
        check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        self.wait(limit, [every, every], check).await
    }

    /// [`Context::wait_until`], for what often takes only a moment: after each sign of progress it looks four times as
    /// often, and then slows down to `every`.
    pub async fn wait_briskly<T, F>(
        &self,
        limit: Duration,
        every: Duration,
        check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        self.wait(limit, [every / 4, every], check).await
    }

    async fn wait<T, F>(
        &self,
        limit: Duration,
        [shortest, longest]: [Duration; 2],
        mut check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        let deadline = self.clock().deadline(limit);
        let (mut last, mut unchanged) = (String::new(), deadline);
        loop {
            let what = match check().await {
                Ok(Check::Done(result)) => return Ok(result),
                Ok(Check::Waiting(what)) if what != last => {
                    (last, unchanged) = (what.clone(), self.clock().deadline(limit));
                    what
                }
                Ok(Check::Waiting(what)) => what,
                Err(error) if error.kind == ErrorKind::Transient => format!("an answer ({error})"),
                Err(error) => return Err(error),
            };
            if deadline.has_passed() {
                return Err(StepError::transient(format!(
                    "gave up after {} of waiting for {what}",
                    TimeSpan(limit)
                )));
            }
            self.waiting(what);
            let pause = (unchanged.elapsed() / 8).clamp(shortest, longest);
            self.clock().sleep(pause.min(deadline.remaining())).await;
        }
    }

    /// Awaits `work`, unless the run starts to fail first: then this step is stopped where it stands.
    ///
    /// Running steps otherwise finish. This is for a wait on something that a neighbouring step makes.
    pub async fn unless_failing<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            result = work => result,
            () = self.flow.failing() => self.stop_here().await,
        }
    }

    /// [`Context::unless_failing`], which a suspension ends too. This is for a wait that could last all night.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            result = work => result,
            () = self.flow.halted() => self.stop_here().await,
        }
    }

    /// The error that suspends the run, which can go on at `resume_at` with nobody's help.
    pub fn suspend_until(&self, resume_at: Timestamp, message: impl Into<String>) -> StepError {
        self.session.suspend_until(resume_at, message.into())
    }

    pub(crate) async fn stop_here<T>(&self) -> T {
        self.flow.cancel();
        std::future::pending().await
    }
}
