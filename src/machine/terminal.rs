//! Asking the person at the terminal.

use std::io::{IsTerminal, stderr, stdin};
use std::time::Duration;

use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

/// A job in the background would be stopped by the system as it read.
pub(crate) fn someone_is_there() -> bool {
    stderr().is_terminal()
        && tcgetpgrp(stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

/// What was typed before the question is no answer to it.
pub(crate) fn forget_typing() {
    tcflush(stdin(), QueueSelector::IFlush).ok();
}

/// It looks again and again, since a blocked read could not be given up.
pub(crate) async fn next_line() -> String {
    while rustix::io::ioctl_fionread(stdin()) == Ok(0) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let mut line = [0; 256];
    let length = rustix::io::read(stdin(), &mut line).unwrap_or(0);
    String::from_utf8_lossy(&line[..length]).trim().to_owned()
}
