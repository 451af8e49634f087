//! What a step is: its declaration, its context, and the registry that finds it by name.

mod cleanups;
mod context;
mod guard;
mod holds;
mod notes;
mod registry;
mod waiting;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use cleanups::CleanupId;
pub use context::Context;
pub use guard::ClusterGuard;
pub use holds::Release;
pub(crate) use holds::{Hold, Holds};
pub use registry::{Declaration, Registry};
pub(crate) use registry::{RegisteredStep, why_not_callable};
pub use waiting::Check;

use crate::{ScriptFunction, StepError, TimeSpan};

/// What a step does to the world. It decides whether the step runs again when a run resumes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It only looks.
    Reads,
    /// It only looks, until something is so.
    Waits,
    /// It may change something. It must look first, and be safe to repeat. It does not run while another run has the cluster.
    Changes,
}

/// A step that workflows can name in `uses`.
///
/// The doc comments of [`Step::Inputs`] and of the fields are the step's reference, so write them
/// for a workflow's author.
///
/// ```
/// use replank_engine::{Context, Effect, Registry, Step, StepError};
///
/// /// Greets someone.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Inputs {
///     /// Whom to greet.
///     name: String,
/// }
///
/// struct Greet;
///
/// impl Step for Greet {
///     const NAME: &'static str = "acme/greet";
///     const EFFECT: Effect = Effect::Reads;
///     type Inputs = Inputs;
///     type Outputs = ();
///
///     async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
///         context.log(format!("hello, {}", inputs.name));
///         Ok(())
///     }
/// }
///
/// let registry = Registry::core().with(Greet);
/// assert!(registry.declarations().any(|step| step.description == "Greets someone."));
/// ```
pub trait Step: Send + Sync + 'static {
    /// The name in `uses`, such as `kube/drain`.
    const NAME: &'static str;
    /// What it does to the world.
    const EFFECT: Effect;
    /// Whether it leaves work behind with [`Context::hold`]. It then starts again on every resume.
    const HELD: bool = false;
    /// The limit where the workflow sets no `timeout`. Without one, the step bounds its own waits.
    const TIMEOUT: Option<TimeSpan> = None;
    /// Inputs of which exactly one must be given.
    const ONE_OF: &'static [&'static str] = &[];
    /// The checks of which it may give findings. `core/verdict` then knows a waiver of one from a misspelling.
    const CHECKS: &'static [&'static str] = &[];
    /// Further checks, which must not keep a half-upgraded node down. While a run repairs one, their blockers only warn.
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &[];

    /// Whether gates and hooks may call it. A step that changes something may say so only if that is not the cluster.
    const IN_GATES: bool = !matches!(Self::EFFECT, Effect::Changes);
    /// How scripts can call it as a function, besides `step(name, inputs)`.
    const FUNCTION: Option<ScriptFunction> = None;

    /// What `with` holds: a struct.
    type Inputs: DeserializeOwned + JsonSchema + Send;
    /// What `steps.ID.outputs` holds: a struct, or `()`.
    type Outputs: Serialize + JsonSchema;

    /// Does the work. The future can be dropped at any await, so cleanups go through the context.
    fn run(
        &self,
        context: &Context,
        inputs: Self::Inputs,
    ) -> impl Future<Output = Result<Self::Outputs, StepError>> + Send;
}
