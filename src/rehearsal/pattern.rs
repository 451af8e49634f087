//! Texts in which `*` stands for anything.

/// Whether `pattern` covers the whole of `text`.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.is_some_and(|between| occurs_in(middle, between))
}

/// Whether `pattern` covers some part of `text`.
pub(super) fn occurs_in(pattern: &str, text: &str) -> bool {
    pattern.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
