//! The loader is fed broken files. It may accept or refuse each, but never panic, and its mistakes have a place.

use crate::bench::Bench;

const WORKFLOW: &str = r#"---
name: rüstig
inputs:
  pool: { type: string, default: wéb }
  next: { type: version, default: 1.30, tunable: true }
  part: { type: workflow, default: ./part.yaml }
steps:
  read: &read
    uses: t/read
    with: { name: "é ${{ inputs.pool }}", takes: 5 min }
  my-id:
    <<: *read
    if: ${{ inputs.next > version("1.9") && [1].all(|n| n > 0) }}
  nodes:
    needs: my-id
    for_each: { items: [a, b], as: node, key: '${{ node }}', concurrency: 2, canary: 1 }
    retry: { attempts: 3, delay: 10s }
    steps:
      hook: { uses: core/hook, with: { name: before, context: { node: '${{ node }}' } } }
      part:
        uses: ${{ inputs.part }}
        defer: { uses: t/act, with: { name: '${{ steps["my-id"].outputs?.text ?? "ß" }}' } }
      gate:
        uses: core/gate
        with:
          args: { n: 1 }
          source: |
            // naïve
            fn f(x) { `${x}é` }
            step("t/read", #{ name: f(args.n) }).text != ()
outputs:
  all: >-
    ${{ steps.nodes.outputs.keys()
      .len() }}
"#;
const PART: &str = "steps:\n  s: { uses: ./s.rhai, with: { a: 1 } }\n";
const SCRIPT: &str =
    "let e = 1;\nfor n in [args.a] { try { http::get(\"ü\") } catch (e) { log(e) } }\n";
const HOOKS: &str = "const A = 1;\nfn before(ctx) { if ctx.node == \"ü\" { wait(\"é\", #{ every: \"1s\" }) } help(global::A) }\nprivate fn help(n) { [n].map(|m| m + n); }\n";
const DEBRIS: [&str; 24] = [
    "${{",
    "}}",
    "{",
    "}",
    "[",
    "]",
    ": ",
    "- ",
    "\"",
    "'",
    "`",
    "\n",
    "\t",
    "\r",
    "#",
    "&a ",
    "*read",
    "<<: ",
    "|",
    "?.",
    "\u{feff}",
    "é",
    "\\",
    "99999999999999999999",
];

fn mangle(text: &str, random: &mut fastrand::Rng) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=letters.len());
        let end = (at + random.usize(..20)).min(letters.len());
        let (gap, filling) = match random.u8(..5) {
            0 => (at..end, Vec::new()),
            1 => (at..at, DEBRIS[random.usize(..DEBRIS.len())].chars().collect()),
            2 => (at..at, letters[at..end].to_vec()),
            3 => (at..(at + 1).min(end), vec![random.alphanumeric()]),
            _ => (at..end, letters[at..end].iter().rev().copied().collect()),
        };
        letters.splice(gap, filling);
    }
    letters.into_iter().collect()
}

#[test]
fn mangled_files_never_panic_the_loader() {
    let files =
        [("main.yaml", WORKFLOW), ("part.yaml", PART), ("s.rhai", SCRIPT), ("hooks.rhai", HOOKS)];
    let sound = || files.iter().fold(Bench::new(""), |bench, (name, text)| bench.file(name, text));
    assert_eq!(sound().problems(), "");
    let mut refused = 0;
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (name, text) = files[[0, 0, 0, 1, 2, 3][random.usize(..6)]];
        let mangled = mangle(text, &mut random);
        let bench = sound().file(name, &mangled);
        let loaded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| bench.load().err()));
        let problems = loaded.unwrap_or_else(|_| panic!("seed {seed}:\n{mangled}"));
        refused += usize::from(problems.is_some());
        for problem in problems.iter().flat_map(|problems| problems.iter()) {
            assert!(problem.place().is_some(), "seed {seed}: {problem}");
        }
    }
    assert!((1500..2950).contains(&refused), "{refused}");
}
