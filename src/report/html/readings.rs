//! What steps counted over time, such as ready nodes, on the timeline's axis.

use std::time::Duration;

use maud::{Markup, html};

use super::percent;
use crate::report::history::History;

pub(super) fn rows(history: &History<'_>) -> Markup {
    html! { @for (name, series) in history.readings.iter().rev() { (row(name, series, history)) } }
}

fn row(name: &str, series: &[(Duration, Option<i64>)], history: &History<'_>) -> Markup {
    let numbers = || series.iter().filter_map(|(_, number)| *number);
    let Some((lowest, highest)) = numbers().min().zip(numbers().max()) else { return html! {} };
    let range = (highest as f64 - lowest as f64).max(1.0);
    let ends = series.iter().skip(1).map(|(time, _)| *time).chain([history.length]);
    let (mut line, mut silences, mut is_drawing) = (String::new(), Vec::new(), false);
    for ((start, number), end) in series.iter().zip(ends) {
        let (from, to) = (percent(*start, history), percent(end, history));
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
