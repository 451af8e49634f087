//! `addon/has-program`.

use std::io::ErrorKind::{NotFound, PermissionDenied};

use replank_engine::host::Command;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, TimeSpan};

/// Tells whether this machine can start a program, by running it with `--help`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// A name on the `PATH`, or a path.
    program: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Whether it started, whatever its exit code.
    found: bool,
}

pub(super) struct HasProgram;

impl Step for HasProgram {
    const NAME: &'static str = "addon/has-program";
    const EFFECT: Effect = Effect::Reads;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(1));
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["program"], Some("found")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { program }: Inputs,
    ) -> Result<Outputs, StepError> {
        let command = Command {
            program: program.clone(),
            args: vec!["--help".to_owned()],
            ..Command::default()
        };
        match context.host().processes.run(command).await {
            Ok(_) => Ok(Outputs { found: true }),
            Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => {
                Ok(Outputs { found: false })
            }
            Err(error) => Err(StepError::failed(format!("could not run `{program}`: {error}"))),
        }
    }
}
