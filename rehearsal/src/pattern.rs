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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special() {
        assert!(matches("https://*/a?b=[1]", "https://host/x/a?b=[1]") && matches("***", ""));
        assert!(!matches("/a?b", "/a/b") && !matches("a*a", "a") && !matches("a", "ab"));
        assert!(
            occurs_in("web-*-1]/drain", "nodes[k8s-web-3-1]/drain/x") && !occurs_in("b*a", "ab")
        );
    }
}
