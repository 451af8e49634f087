//! Texts in which `*` stands for anything.

/// A `?` is only itself, since URLs have it.
type Pattern = wildmatch::WildMatchPattern<'*', '\0'>;

/// Whether `pattern` covers the whole of `text`.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    Pattern::new(pattern).matches(text)
}

/// Whether `pattern` covers some part of `text`.
pub(crate) fn occurs_in(pattern: &str, text: &str) -> bool {
    matches(&format!("*{pattern}*"), text)
}
