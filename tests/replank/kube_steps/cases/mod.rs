//! The cases, each written once for both kinds of cluster.

mod autoscaler;
mod control_plane;
mod controllers;
mod drain;
mod inheritance;
mod inspections;
mod lock;
mod marks;
mod monitor;
mod node_order;
mod nodes;
mod objects;
mod reads;
mod rollouts;
mod steering;
mod store;
mod test_workloads;
mod turns;

#[test]
fn every_kube_step_has_a_case() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/replank/kube_steps/cases");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let registry = replank_kubernetes::register(replank_engine::Registry::core());
    let untested: Vec<_> = (registry.declarations().map(|step| step.name.to_string()))
        .filter(|name| name.starts_with("kube/") && !cases.contains(&format!("{name:?}")))
        .collect();
    assert!(untested.is_empty(), "no case runs {untested:?}");
}
