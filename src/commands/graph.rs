//! `replank graph`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use replank_engine::{BUILT_IN, Outline};
use serde_json::json;

use crate::App;
use crate::cli::{Global, GraphFormat, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, print, printable};

pub(super) fn graph(
    name: &str,
    format: GraphFormat,
    depth: Option<NonZeroUsize>,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let (variants, output) = (super::arguments::variants(name, global, app)?, global.output);
    let [pipeline, others @ ..] = &variants[..] else { return Ok(Exit::Done) };
    if let (Some(kind), [_, ..]) = (pipeline.kind(), others) {
        eprint(format!("This is its graph for {kind} clusters. --kind chooses another kind."));
    }
    let mut steps = pipeline.outline();
    prune(&mut steps, depth.map_or(usize::MAX, NonZeroUsize::get));
    let mut drawing = Drawing { format, lines: Vec::new(), nodes: 0 };
    let (opening, closing, level) = match format {
        _ if output == Output::Json => {
            print(json!({"name": pipeline.name(), "steps": steps}));
            return Ok(Exit::Done);
        }
        GraphFormat::Text => ("", "", 0),
        GraphFormat::Mermaid => ("flowchart TD\n", "", 1),
        GraphFormat::Dot => ("digraph {\n  node [shape=box];\n", "\n}", 1),
    };
    drawing.block(&steps, level);
    print(printable(&format!("{opening}{}{closing}", drawing.lines.join("\n"))));
    Ok(Exit::Done)
}

fn prune(steps: &mut Vec<Outline>, depth: usize) {
    match depth {
        0 => steps.clear(),
        _ => steps.iter_mut().for_each(|step| prune(&mut step.steps, depth - 1)),
    }
}

struct Drawing {
    format: GraphFormat,
    lines: Vec<String>,
    nodes: usize,
}

impl Drawing {
    /// Nodes are numbered, since an id may be a keyword of the notation, or be used in two blocks.
    fn block(&mut self, steps: &[Outline], level: usize) {
        let mut nodes = BTreeMap::new();
        for step in steps {
            self.nodes += 1;
            let node = format!("n{}", self.nodes);
            let (opening, closing) = self.frame(step, &node);
            self.line(level, &opening);
            self.block(&step.steps, level + 1);
            closing.into_iter().for_each(|line| self.line(level, line));
            for needed in step.needs.iter().filter_map(|id| nodes.get(id)) {
                match self.format {
                    GraphFormat::Text => {}
                    GraphFormat::Mermaid => self.line(level, &format!("{needed} --> {node}")),
                    GraphFormat::Dot => self.line(level, &format!("{needed} -> {node};")),
                }
            }
            nodes.insert(&step.id, node);
        }
    }

    /// The lines before and after the steps inside it.
    fn frame(&self, step: &Outline, node: &str) -> (String, Option<&'static str>) {
        let label = label(step);
        let in_mermaid = label
            .replace('#', "#35;")
            .replace('"', "#34;")
            .replace('<', "#60;")
            .replace('&', "#38;");
        let in_dot =
            format!("{node} [label=\"{}\"];", label.replace('\\', "\\\\").replace('"', "\\\""));
        match (self.format, step.steps.is_empty()) {
            (GraphFormat::Text, _) if step.needs.is_empty() => (label, None),
            (GraphFormat::Text, _) => (format!("{label} ← {}", step.needs.join(", ")), None),
            (GraphFormat::Mermaid, true) => (format!("{node}[\"{in_mermaid}\"]"), None),
            (GraphFormat::Mermaid, false) => {
                (format!("subgraph {node}[\"{in_mermaid}\"]"), Some("end"))
            }
            (GraphFormat::Dot, true) => (in_dot, None),
            (GraphFormat::Dot, false) => {
                (format!("subgraph cluster_{node} {{ {in_dot}"), Some("}"))
            }
        }
    }

    fn line(&mut self, level: usize, text: &str) {
        self.lines.push(format!("{}{text}", "  ".repeat(level)));
    }
}

fn label(step: &Outline) -> String {
    let uses = step.uses.as_ref().map(|uses| format!(": {}", uses.trim_start_matches(BUILT_IN)));
    let looping = step.for_each.as_ref().map(|item| format!(" (each {item})"));
    let condition = step.conditional.then(|| " (if)".to_owned());
    // Beside a step's own work, its cleanups would only be clutter.
    let cleanups = step.cleanups.iter().filter(|_| step.uses.is_none() && step.steps.is_empty());
    let cleanups =
        cleanups.map(|(kind, uses)| format!(": {kind} {}", uses.trim_start_matches(BUILT_IN)));
    [Some(step.id.clone()), uses, Some(cleanups.collect()), looping, condition]
        .into_iter()
        .flatten()
        .collect::<String>()
        .replace('\n', " ")
}
