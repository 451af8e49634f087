//! Mistakes in a workflow, each with its place.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use miette::{NamedSource, SourceSpan};

use crate::limits::MISTAKES;

/// Byte offsets in a file.
pub(crate) type Span = Range<usize>;

/// One mistake.
#[derive(Debug, Clone, thiserror::Error, miette::Diagnostic)]
#[error("{message}")]
pub struct Problem {
    message: String,
    #[help]
    help: Option<String>,
    #[source_code]
    file: Option<Arc<NamedSource<Arc<String>>>>,
    #[label]
    span: Option<SourceSpan>,
    needs_kind: bool,
}

impl Problem {
    /// A mistake that is in no file, such as a bad input.
    pub(crate) fn unplaced(message: impl Into<String>, help: impl Into<String>) -> Self {
        let (message, help) = (message.into(), Some(help.into()));
        Self { message, help, file: None, span: None, needs_kind: false }
    }

    /// See [`Problems::needs_kind`].
    pub(crate) fn needs_kind(pipeline: &str) -> Self {
        let message = format!("`{pipeline}` depends on the kind of cluster, which is not known");
        Self { needs_kind: true, ..Self::unplaced(message, "name a cluster, or give `--kind`") }
    }

    /// An empty `help` is left out.
    pub(crate) fn placed(
        file: &str,
        text: Arc<String>,
        span: &Span,
        message: String,
        help: String,
    ) -> Self {
        let span = if text.get(span.clone()).is_some() { span.clone() } else { 0..0 };
        let help = Some(help).filter(|help| !help.is_empty());
        Self {
            message,
            help,
            file: Some(Arc::new(NamedSource::new(file, text))),
            span: Some(span.into()),
            needs_kind: false,
        }
    }

    /// The same, quoting only `shown` and the key that starts each line. The rest may hold a secret.
    pub(crate) fn quoting_only(self, shown: &Span) -> Self {
        let masked = |file: Arc<NamedSource<Arc<String>>>| {
            NamedSource::new(file.name(), Arc::new(mask(file.inner(), shown)))
        };
        Self { file: self.file.map(masked).map(Arc::new), ..self }
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn advice(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The file, and the line counted from 1.
    pub fn place(&self) -> Option<(&str, usize)> {
        let (file, span) = (self.file.as_ref()?, self.span?);
        let before = file.inner().bytes().take(span.offset());
        Some((file.name(), before.filter(|byte| *byte == b'\n').count() + 1))
    }
}

/// What is hidden becomes `***` and spaces, so that every byte keeps its place.
fn mask(text: &str, shown: &Span) -> String {
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start_matches([' ', '\t']).len();
        let is_word = |it: &str| it.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it));
        let key = line[indent..].split_once(':');
        let key = key.filter(|(key, rest)| is_word(key) && !rest.starts_with(|it| it > ' '));
        let (key_end, mut stars) = (indent + key.map_or(0, |(key, _)| key.len() + 1), 0);
        for (column, letter) in line.char_indices() {
            if column < key_end || letter == '\n' || shown.contains(&masked.len()) {
                masked.push(letter);
                stars = 0;
                continue;
            }
            for _ in 0..letter.len_utf8() {
                stars += usize::from(stars > 0 || letter != ' ');
                masked.push(if (1..=3).contains(&stars) { '*' } else { ' ' });
            }
        }
    }
    masked
}

/// Every mistake that was found, in the order of their files and lines.
#[derive(Debug, Clone)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// `Ok` if there are none. A sub-workflow that is used twice has its mistakes told once.
    pub fn check(mut problems: Vec<Problem>) -> Result<(), Self> {
        let place = |problem: &Problem| {
            (
                problem.file.as_ref().map(|file| file.name().to_owned()),
                problem.span.map(|span| span.offset()),
            )
        };
        problems.sort_by_cached_key(|problem| (place(problem), problem.message.clone()));
        problems.dedup_by(|a, b| a.message == b.message && place(a) == place(b));
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    /// Both results, or the mistakes of both.
    pub fn join<A, B>(a: Result<A, Self>, b: Result<B, Self>) -> Result<(A, B), Self> {
        match (a, b) {
            (Ok(a), Ok(b)) => Ok((a, b)),
            (a, b) => {
                Err(Self([a.err(), b.err()].into_iter().flatten().flat_map(|it| it.0).collect()))
            }
        }
    }

    /// Whether the workflow could not be checked, since it names `kind:NAME` and no kind was given.
    pub fn needs_kind(&self) -> bool {
        self.iter().any(|problem| problem.needs_kind)
    }

    /// The mistakes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Problem> {
        self.0.iter()
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// One line a mistake. For the quoted source, render each [`Problem`] with miette.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |problem: &Problem| {
            let place =
                problem.place().map(|(file, line)| format!("{file}:{line}: ")).unwrap_or_default();
            let advice = problem.advice().map(|advice| format!(" ({advice})")).unwrap_or_default();
            format!("{place}{problem}{advice}")
        };
        f.write_str(&self.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Collects the mistakes of one file.
pub(crate) struct Reporter {
    pub file: String,
    pub text: Arc<String>,
    problems: RefCell<Vec<Problem>>,
}

impl Reporter {
    pub fn new(file: &str, text: String) -> Self {
        Self { file: file.to_owned(), text: Arc::new(text), problems: RefCell::default() }
    }

    pub fn report(&self, span: &Span, message: impl Into<String>, help: impl Into<String>) {
        let (message, help) = match self.count().cmp(&MISTAKES) {
            Ordering::Less => (message.into(), help.into()),
            Ordering::Equal => (
                format!("checking stopped after {MISTAKES} mistakes"),
                "fix those, and check again".to_owned(),
            ),
            Ordering::Greater => return,
        };
        let problem = Problem::placed(&self.file, self.text.clone(), span, message, help);
        self.problems.borrow_mut().push(problem);
    }

    pub fn count(&self) -> usize {
        self.problems.borrow().len()
    }

    pub fn is_full(&self) -> bool {
        self.count() > MISTAKES
    }

    pub fn into_problems(self) -> Vec<Problem> {
        self.problems.into_inner()
    }
}
