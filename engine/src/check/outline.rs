//! A pipeline's graph, for drawing.

use super::{Block, Pipeline};
use crate::CleanupKind;

/// One step of a pipeline, with those inside it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// Its id in its block.
    pub id: String,
    /// A step's name or a sub-workflow's file. A block has none.
    pub uses: Option<String>,
    /// Its `description`, or its sub-workflow's.
    pub description: String,
    /// The steps of its block that it waits for, whether by `needs` or by reading them.
    pub needs: Vec<String>,
    /// Whether it has an `if`.
    pub conditional: bool,
    /// What it calls its item, if it is a loop.
    pub for_each: Option<String>,
    /// Its `defer` and its `undo`, each with what it uses.
    pub cleanups: Vec<(CleanupKind, String)>,
    /// The steps of its block or sub-workflow.
    pub steps: Vec<Outline>,
}

impl Pipeline {
    /// Its steps, each after those that it needs. One that the kind lacks is left out, as is an empty slot.
    pub fn outline(&self) -> Vec<Outline> {
        outline(&self.workflow.body)
    }
}

fn outline(block: &Block) -> Vec<Outline> {
    let mut steps = Vec::from_iter(block.nodes.iter().map(|node| Outline {
        id: node.id.clone(),
        uses: node.uses(),
        description: node.described().to_owned(),
        needs: Vec::new(),
        conditional: node.condition.is_some(),
        for_each: node.for_each.as_ref().map(|looping| looping.variable.clone()),
        cleanups: node.cleanups.iter().map(|it| (it.kind, it.call.uses.clone())).collect(),
        steps: node.block().map(outline).unwrap_or_default(),
    }));
    for (position, node) in block.nodes.iter().enumerate() {
        let needed =
            if node.is_absent { steps[position].needs.clone() } else { vec![node.id.clone()] };
        for later in &node.needed_by {
            let needs = &mut steps[*later].needs;
            needs.extend(Vec::from_iter(needed.iter().filter(|it| !needs.contains(it)).cloned()));
        }
    }
    let present = steps.into_iter().zip(&block.nodes).filter(|(_, node)| !node.is_absent);
    present.map(|(step, _)| step).collect()
}
