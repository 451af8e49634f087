//! Other programs.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use async_trait::async_trait;

use super::Unavailable;

/// A program to run, with no shell in between. It has no `Debug`: any part may be a secret.
#[derive(Clone, Default)]
pub struct Command {
    /// A name on the `PATH`, or a path.
    pub program: String,
    /// Passed as they are.
    pub args: Vec<String>,
    /// Added to replank's own environment.
    pub env: BTreeMap<String, String>,
    /// Standard input, which is empty otherwise.
    pub stdin: Option<String>,
    /// The working folder.
    pub dir: Option<PathBuf>,
}

/// What a program left behind.
#[derive(Debug, Clone, Default)]
pub struct CommandOutput {
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// The exit code, or 128 plus the number of the signal that ended it.
    pub code: i32,
}

/// Runs programs.
#[async_trait]
pub trait Processes: Send + Sync {
    /// Runs the program to its end. Dropping the future ends the program and its children.
    async fn run(&self, command: Command) -> io::Result<CommandOutput>;
}

#[async_trait]
impl Processes for Unavailable {
    async fn run(&self, _: Command) -> io::Result<CommandOutput> {
        Err(Self::error("start programs"))
    }
}
