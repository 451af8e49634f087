//! `--debug`.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Only replank's own lines are let through: at this level the Azure crates log whole requests, tokens included.
pub(crate) fn start(debug: bool) {
    if debug {
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        tracing_subscriber::registry()
            .with(lines)
            .with(Targets::new().with_target("replank", Level::DEBUG))
            .try_init()
            .ok();
    }
}
