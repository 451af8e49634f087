//! Splitting and printing. rhai's own measure their result only once all of it is in memory.

use rhai::{Array, Dynamic, Engine, EvalAltResult, FuncRegistration, Map, NativeCallContext};

use crate::limits::{TEXT_BYTES, VALUE_ITEMS};

type Fallible<T> = Result<T, Box<EvalAltResult>>;

pub(super) fn register(engine: &mut Engine) {
    register_splitting::<char>(engine);
    register_splitting::<rhai::ImmutableString>(engine);
    engine
        .register_fn("to_chars", |text: &str| collect(text.chars()))
        .register_fn("split", |text: &str| parts(text, text.split_whitespace()));
    for name in ["print", "to_string", "debug", "to_debug"] {
        // Or a constant could not be printed.
        let function = || FuncRegistration::new(name).with_purity(true);
        function().register_into_engine(engine, print_list);
        function().register_into_engine(engine, print_map);
    }
}

fn register_splitting<Separator: ToString + Clone + Send + Sync + 'static>(engine: &mut Engine) {
    let at_most = |count: i64| usize::try_from(count).unwrap_or(0).max(1);
    engine
        .register_fn("split", |text: &str, at: Separator| parts(text, text.split(&at.to_string())))
        .register_fn("split", move |text: &str, at: Separator, count: i64| {
            parts(text, text.splitn(at_most(count), &at.to_string()))
        })
        .register_fn("split_rev", |text: &str, at: Separator| {
            parts(text, text.rsplit(&at.to_string()))
        })
        .register_fn("split_rev", move |text: &str, at: Separator, count: i64| {
            parts(text, text.rsplitn(at_most(count), &at.to_string()))
        });
}

/// To rhai, an empty text is one part, however it is split.
fn parts<'a>(text: &str, parts: impl Iterator<Item = &'a str>) -> Fallible<Array> {
    if text.is_empty() { Ok(vec![text.into()]) } else { collect(parts) }
}

fn collect(parts: impl Iterator<Item: Into<Dynamic>>) -> Fallible<Array> {
    match Array::from_iter(parts.take(VALUE_ITEMS + 1).map(Into::into)) {
        parts if parts.len() <= VALUE_ITEMS => Ok(parts),
        _ => Err(format!("the text has more than {VALUE_ITEMS} parts").into()),
    }
}

fn print_list(call: NativeCallContext, list: &mut Array) -> Fallible<String> {
    let items = print_each(&call, list.iter_mut())?;
    Ok(format!("[{}]", items.join(", ")))
}

fn print_map(call: NativeCallContext, map: &mut Map) -> Fallible<String> {
    let items = print_each(&call, map.values_mut())?;
    let entries = map.keys().zip(items).map(|(key, item)| format!("{key:?}: {item}"));
    Ok(format!("#{{{}}}", Vec::from_iter(entries).join(", ")))
}

/// What is filled by index can hold one large text any number of times, in no more memory.
fn print_each<'a>(
    call: &NativeCallContext,
    mut items: impl Iterator<Item = &'a mut Dynamic>,
) -> Fallible<Vec<String>> {
    let (mut printed, mut bytes) = (Vec::new(), 0);
    while let Some(item) = items.next() {
        let text = call.call_native_fn_raw("to_debug", true, &mut [&mut *item]);
        let text = text.map_or_else(|_| format!("{item:?}"), |text| text.to_string());
        bytes += text.len();
        if bytes > TEXT_BYTES {
            // After an error rhai prints the value by itself, and only then stops the script for its length.
            items.for_each(|rest| *rest = Dynamic::UNIT);
            let what = "Length of string".to_owned();
            return Err(EvalAltResult::ErrorDataTooLarge(what, call.call_position()).into());
        }
        printed.push(text);
    }
    Ok(printed)
}
