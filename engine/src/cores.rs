//! Work that is spread over the machine's cores.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

/// As much as the main thread has, which the limits on nesting were set for.
const STACK_BYTES: usize = 8 << 20;

/// The results of `work`, in the order of the items.
pub fn on_every_core<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(positions.map_while(|position| Some((position, work(items.get(position)?)))))
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    std::thread::scope(|scope| {
        // A thread that cannot be had leaves its share to the rest.
        let start = |_| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns).ok()
        };
        let helpers = Vec::from_iter((1..threads).filter_map(start));
        let mut results = BTreeMap::from_iter(take_turns());
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.into_values().collect()
    })
}
