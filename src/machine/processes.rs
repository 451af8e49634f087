//! Child processes. None outlives its step.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use async_trait::async_trait;
use replank_engine::host::{Command, CommandOutput, LineListener, Processes, Stdin};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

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
        if let Some(Stdin::File(path)) = &command.stdin {
            builder.stdin(std::fs::File::open(path)?);
        }
        let mut child = builder.spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            // A program is free not to read its input.
            if let Some((mut pipe, Stdin::Text(text))) = stdin.zip(command.stdin) {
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
        let listener = command.on_line.as_ref();
        let ((), stdout, stderr, status) =
            tokio::try_join!(feed, capture(stdout, listener), capture(stderr, listener), end)?;
        Ok(CommandOutput {
            stdout,
            stderr,
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
        })
    }
}

async fn capture(
    pipe: Option<impl AsyncRead + Unpin>,
    listener: Option<&LineListener>,
) -> io::Result<String> {
    let Some(pipe) = pipe else { return Ok(String::new()) };
    let (mut pipe, mut bytes) = (BufReader::new(pipe.take(LARGEST_OUTPUT + 1)), Vec::new());
    while let length @ 1.. = pipe.read_until(b'\n', &mut bytes).await? {
        if bytes.len() as u64 > LARGEST_OUTPUT {
            return Err(io::Error::other(format!(
                "it printed more than {} MiB; have it write to a file",
                LARGEST_OUTPUT >> 20
            )));
        }
        if let Some(listener) = listener {
            listener(String::from_utf8_lossy(&bytes[bytes.len() - length..]).trim_end());
        }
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
