//! Random graphs of blocks, under random failures, crashes and signals, each resumed to its end.

use std::collections::BTreeSet;
use std::time::Duration;

use replank_engine::{Status, Stopper};

use crate::bench::Bench;

struct Leaf {
    name: String,
    block: usize,
    /// Every step that must be in effect when this one starts.
    after: BTreeSet<String>,
    cleanup: Option<&'static str>,
}

fn generate(random: &mut fastrand::Rng) -> (String, Vec<Leaf>) {
    let (mut yaml, mut leaves) = ("steps:\n".to_owned(), Vec::<Leaf>::new());
    for block in 0..random.usize(1..4) {
        let blocks: Vec<usize> = (0..block).filter(|_| random.bool()).collect();
        let ids: Vec<String> = blocks.iter().map(|block| format!("b{block}")).collect();
        yaml += &format!("  b{block}:\n    needs: [{}]\n    steps:\n", ids.join(", "));
        for index in 0..random.usize(1..5) {
            let name = format!("s{block}{index}");
            let needs: Vec<&Leaf> =
                leaves.iter().filter(|leaf| leaf.block == block && random.bool()).collect();
            let ids: Vec<&str> = needs.iter().map(|leaf| leaf.name.as_str()).collect();
            let cleanup = [None, None, Some("defer"), Some("undo")][random.usize(..4)];
            let key = cleanup.map(|kind| {
                format!("{kind}: {{ uses: t/act, with: {{ name: {kind}-{name}, takes: 1s }} }}")
            });
            let with = format!("{{ name: {name}, takes: {}s }}", random.usize(1..4));
            yaml += &format!(
                "      {name}: {{ uses: t/act, needs: [{}], with: {with}, {} }}\n",
                ids.join(", "),
                key.unwrap_or_default()
            );
            let earlier = leaves
                .iter()
                .filter(|leaf| blocks.contains(&leaf.block) && leaf.cleanup != Some("defer"));
            let after = needs
                .iter()
                .flat_map(|leaf| leaf.after.iter().chain([&leaf.name]))
                .chain(earlier.map(|it| &it.name));
            leaves.push(Leaf { after: after.cloned().collect(), name, block, cleanup });
        }
    }
    (yaml, leaves)
}

#[tokio::test(start_paused = true)]
async fn order_holds_defers_run_and_no_standing_change_is_made_again() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (yaml, leaves) = generate(&mut random);
        let leaf = |name: &str| leaves.iter().find(|leaf| leaf.name == name).unwrap();
        let mut bench = Bench::new(&yaml);
        for Leaf { name, cleanup, .. } in &leaves {
            let names = cleanup.iter().map(|kind| format!("{kind}-{name}")).chain([name.clone()]);
            bench = names
                .filter(|_| random.u8(..6) == 0)
                .fold(bench, |bench, name| bench.breaks(&name));
        }
        let (mut in_effect, mut ever_done, mut to_defer) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for round in 0.. {
            assert!(round < 30, "seed {seed} does not finish");
            let stopper = Stopper::default();
            let mut run = Box::pin(bench.prepare().stopper(stopper.clone()).execute());
            let early =
                tokio::time::timeout(Duration::from_millis(random.u64(..9) * 1000 + 500), &mut run)
                    .await;
            let outcome = match (early, if round < 5 { random.u8(..4) } else { 3 }) {
                (Ok(outcome), _) => Some(outcome.unwrap()),
                (Err(_), 0) => None,
                (Err(_), how) => {
                    match how {
                        1 => stopper.suspend(),
                        2 => stopper.interrupt(),
                        _ => {}
                    }
                    Some(run.await.unwrap())
                }
            };
            for entry in bench.trace().split_whitespace() {
                let context =
                    format!("seed {seed}, round {round}, at {entry} of {}\n{yaml}", bench.trace());
                if let Some(name) = entry.strip_prefix("+defer-") {
                    in_effect.remove(name);
                } else if let Some(name) = entry.strip_prefix("+undo-") {
                    in_effect.retain(|other: &String| leaf(other).block != leaf(name).block);
                } else if let Some(name) = entry.strip_prefix("defer-") {
                    to_defer.remove(name);
                } else if let Some(name) = entry.strip_prefix('+') {
                    assert!(!in_effect.contains(name), "made again: {context}");
                    assert!(leaf(name).after.is_subset(&in_effect), "out of order: {context}");
                    to_defer.extend((leaf(name).cleanup == Some("defer")).then(|| name.to_owned()));
                } else if !entry.starts_with("undo-") {
                    in_effect.insert(entry.to_owned());
                    ever_done.insert(entry.to_owned());
                }
            }
            let Some(outcome) = outcome else { continue };
            let is_pending = |name: &String| {
                outcome.owed.iter().any(|cleanup| cleanup.step.as_str().ends_with(name.as_str()))
            };
            let cleanup_failed =
                outcome.failures.iter().any(|failure| failure.path.as_str().contains(':'));
            assert!(
                to_defer.iter().all(|name| cleanup_failed && is_pending(name)),
                "seed {seed}: a defer was lost"
            );
            if outcome.status == Status::Succeeded {
                break;
            }
        }
        let lasting = leaves
            .iter()
            .filter(|leaf| leaf.cleanup != Some("defer"))
            .map(|leaf| leaf.name.clone());
        assert_eq!((in_effect, ever_done.len()), (lasting.collect(), leaves.len()), "seed {seed}");
    }
}
