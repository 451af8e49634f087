//! A pipeline's graph, for drawing.

use super::{Block, Pipeline};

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
    /// The steps of its block or sub-workflow.
    pub steps: Vec<Outline>,
}

impl Pipeline {
    /// Its steps, each after those that it needs.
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
        steps: node.block().map(outline).unwrap_or_default(),
    }));
    for node in &block.nodes {
        node.needed_by.iter().for_each(|later| steps[*later].needs.push(node.id.clone()));
    }
    steps
}
