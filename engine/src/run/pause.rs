//! How much of a pause has passed when a resumed run comes to it again.

use std::time::Duration;

use super::resume::is_held;
use crate::check::Place;
use crate::state::RunState;
use crate::{Context, Effect};

/// By the date, so the time in which no process ran counts too.
///
/// A pause gives a change time to settle. So it starts from zero if the change before it has been made again.
pub(crate) fn time_paused(context: &Context) -> Duration {
    let session = &context.session;
    let began = session.recorder.read(|state| {
        // The last start is this one.
        let (_, earlier @ [_, ..]) = state.starts(context.path()).split_last()? else {
            return None;
        };
        let places = session.pipeline.as_ref()?.places(context.path())?;
        let change = places.iter().fold(0, |outer, place| change_before(place, outer, state));
        earlier.iter().find(|start| start.number > change).map(|start| start.time)
    });
    let paused = began.map(|began| context.clock().now().duration_since(began));
    paused.and_then(|paused| paused.try_into().ok()).unwrap_or_default()
}

/// The last start among the nearest changes that the step needs. `outer` is that of its block.
fn change_before(place: &Place<'_>, outer: u64, state: &RunState) -> u64 {
    let nodes = &place.block.nodes;
    let mut before = Vec::from_iter(nodes.iter().map(|it| if it.needs == 0 { outer } else { 0 }));
    for (position, node) in nodes[..place.position].iter().enumerate() {
        // A held step starts again on every resume.
        let own = state.last_change(&place.block_path.child(&node.id)).filter(|_| !is_held(node));
        let change = own.unwrap_or(before[position]);
        node.needed_by.iter().for_each(|next| before[*next] = before[*next].max(change));
    }
    // The pause is then a call of a script, which runs again from the top.
    if place.node().effect() == Some(Effect::Changes) { u64::MAX } else { before[place.position] }
}
