//! Child processes. None outlives its step.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use async_trait::async_trait;
use replank_engine::host::{Command, CommandOutput, Processes};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// Outputs go into the journal, so there has to be a limit.
const LARGEST_OUTPUT: u64 = 16 << 20;

pub(crate) struct RealProcesses;

#[async_trait]
impl Processes for RealProcesses {
    async fn run(&self, command: Command) -> io::Result<CommandOutput> {
        let mut builder = tokio::process::Command::new(&command.program);
        builder.args(&command.args).env_remove("REPLANK_CLIENT_SECRET").envs(&command.env);
        builder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, Ctrl-C does not reach it: whether it may finish is the run's decision.
        builder.process_group(0).kill_on_drop(true);
        if let Some(dir) = &command.dir {
            builder.current_dir(dir);
        }
        let mut child = builder.spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            // A program is free not to read its input.
            if let Some((mut pipe, text)) = stdin.zip(command.stdin) {
                pipe.write_all(text.as_bytes()).await.ok();
            }
            Ok(())
        };
        let end = async {
            let status = child.wait().await;
            // What it left running in the background would keep the pipes open.
            drop(group);
            status
        };
        let ((), stdout, stderr, status) =
            tokio::try_join!(feed, capture(stdout), capture(stderr), end)?;
        Ok(CommandOutput {
            stdout,
            stderr,
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
        })
    }
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(LARGEST_OUTPUT + 1).read_to_end(&mut bytes).await? as u64 > LARGEST_OUTPUT
    {
        return Err(io::Error::other(format!(
            "it printed more than {} MiB; have it write to a file",
            LARGEST_OUTPUT >> 20
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if the group is empty already.
        self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}
