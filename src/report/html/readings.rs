//! What steps counted over time, such as ready nodes, on the timeline's axis.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use replank_engine::{RunState, Value};

use super::percent;

pub(super) fn rows(run: &RunState) -> Markup {
    // `None` is a time without an answer.
    let mut all = BTreeMap::<&str, Vec<(Duration, Option<i64>)>>::new();
    let mut resumes = run.resumes.iter().peekable();
    for reading in &run.readings {
        while let Some(resume) = resumes.next_if(|resume| **resume <= reading.at) {
            all.values_mut().for_each(|series| series.push((*resume, None)));
        }
        let number = match reading.value {
            Value::Int(number) => Some(number),
            Value::Null => None,
            _ => continue,
        };
        all.entry(&reading.name).or_default().push((reading.at, number));
    }
    if let Some(resume) = resumes.next() {
        all.values_mut().for_each(|series| series.push((*resume, None)));
    }
    html! { @for (name, series) in all.iter().rev() { (row(name, series, run)) } }
}

fn row(name: &str, series: &[(Duration, Option<i64>)], run: &RunState) -> Markup {
    let numbers = || series.iter().filter_map(|(_, number)| *number);
    let Some((lowest, highest)) = numbers().min().zip(numbers().max()) else { return html! {} };
    let range = (highest as f64 - lowest as f64).max(1.0);
    let ends = series.iter().skip(1).map(|(time, _)| *time).chain([run.elapsed]);
    let (mut line, mut silences, mut is_drawing) = (String::new(), Vec::new(), false);
    for ((start, number), end) in series.iter().zip(ends) {
        let (from, to) = (percent(*start, run), percent(end, run));
        match number.map(|number| 15.0 + 65.0 * (highest as f64 - number as f64) / range) {
            Some(y) if is_drawing => line += &format!("V{y:.1}H{to:.2}"),
            Some(y) => line += &format!("M{from:.2} {y:.1}H{to:.2}"),
            None => silences.push(format!("left:{from:.2}%;width:{:.2}%", to - from)),
        }
        is_drawing = number.is_some();
    }
    html! {
        .row.reading data-name=(name) {
            span { b { (name.replace('_', " ")) } }
            .track {
                @for place in silences { i .silence style=(place) title="no answer" {} }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img"
                    aria-label={ "from " (lowest) " to " (highest) } { path d=(line) {} }
            }
            small { span { (highest) } @if lowest < highest { span { (lowest) } } }
        }
    }
}
