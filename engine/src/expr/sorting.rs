//! `sort` and `dedup` with a closure. rhai's own swallow the closure's errors, so a gate could pass by erring.

use rhai::{Array, Dynamic, Engine, EvalAltResult, FnPtr, NativeCallContext};

type Fallible<T> = Result<T, Box<EvalAltResult>>;

pub(super) fn register(engine: &mut Engine) {
    engine.register_fn("sort", sort).register_fn("sort_by", sort).register_fn("dedup", dedup);
}

/// By insertion, which is stable, and has no fault to find with an inconsistent order.
fn sort(call: NativeCallContext, items: &mut Array, compare: FnPtr) -> Fallible<()> {
    for next in 1..items.len() {
        let (mut low, mut high) = (0, next);
        while low < high {
            let middle = low.midpoint(high);
            let order: Dynamic =
                compare.call_within_context(&call, (items[next].clone(), items[middle].clone()))?;
            let is_earlier = order.as_int().map(|order| order < 0).or_else(|_| order.as_bool());
            match is_earlier.map_err(|kind| {
                format!("the closure of `sort` must give an int or a bool, but gave {kind}")
            })? {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        items[low..=next].rotate_right(1);
    }
    Ok(())
}

fn dedup(call: NativeCallContext, items: &mut Array, is_same: FnPtr) -> Fallible<()> {
    let mut kept = Array::new();
    for item in items.iter() {
        let repeats = kept
            .last()
            .map(|last| is_same.call_within_context(&call, (last.clone(), item.clone())));
        if repeats.transpose()? != Some(true) {
            kept.push(item.clone());
        }
    }
    *items = kept;
    Ok(())
}
