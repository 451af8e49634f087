//! How large a workflow may be. Each limit is far above real use, and docs/workflows.md states them.

/// Of a workflow, a script or a file of inputs.
pub(crate) const FILE_BYTES: usize = 8 << 20;
/// Of maps and lists in one file.
pub(crate) const YAML_DEPTH: usize = 64;
/// Keys and values in one file, with every alias expanded.
pub(crate) const YAML_NODES: usize = 1_000_000;
/// Of blocks and sub-workflows.
pub(crate) const NESTING: usize = 32;
/// With each sub-workflow counted every time that it is used.
pub(crate) const STEPS: usize = 100_000;
/// Of one loop.
pub(crate) const ITEMS: usize = 100_000;
/// In one file. Past it checking stops, since each suggestion costs a search.
pub(crate) const MISTAKES: usize = 100;
