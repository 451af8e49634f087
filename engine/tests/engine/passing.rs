//! Groups of inputs, `pass` and `outputs_from`.

use replank_engine::Status;

use crate::bench::Bench;

const SAY: &str = "
inputs: { drain: { group: ./drain.yaml }, word: { type: string, default: none } }
steps: {}
outputs: { said: '${{ inputs.word }} ${{ inputs.takes }} ${{ inputs.drain.force }}' }";

fn with_parts(workflow: &str) -> Bench {
    Bench::new(workflow)
        .file("times.yaml", "inputs: { takes: { type: duration, default: 3s, tunable: true } }")
        .file(
            "drain.yaml",
            "inputs: { times: { group: ./times.yaml }, force: { type: bool, default: false } }",
        )
        .file("say.yaml", SAY)
        .file("facts.yaml", "steps: {}\noutputs: { word: fact, other: 1 }")
}

/// A workflow with the group `drain` and the input `word`, whose step `it` is `call`.
fn calling(call: &str) -> Bench {
    with_parts(&format!(
        "inputs: {{ drain: {{ group: ./drain.yaml }}, word: {{ type: string, default: own }} }}
steps:
  it: {{ {call} }}
  facts: {{ uses: ./facts.yaml }}
  word: {{ uses: ./facts.yaml }}
  skipped: {{ uses: ./facts.yaml, if: false }}
outputs_from: steps.it.outputs"
    ))
}

#[tokio::test(start_paused = true)]
async fn a_group_declares_its_inputs_flat_and_is_a_record_of_them() {
    let bench = with_parts(SAY).set("takes", "5m");
    let pipeline = bench.load().unwrap();
    assert_eq!(
        Vec::from_iter(pipeline.inputs().iter().map(|it| &*it.name)),
        ["takes", "force", "word"]
    );
    assert!(pipeline.is_tunable("takes") && !pipeline.is_tunable("force"));
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"said":"none 5m false"}"#);
}

#[tokio::test(start_paused = true)]
async fn a_file_s_own_declaration_outranks_that_of_a_group() {
    let bench = with_parts(
        "inputs: { takes: { type: duration, default: 1h }, drain: { group: ./drain.yaml } }
steps: {}
outputs: { it: '${{ inputs.times.takes }}' }",
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"it":"1h"}"#);
}

#[tokio::test(start_paused = true)]
async fn values_go_by_their_names() {
    for (given, said) in [
        ("pass: [word, drain]", "own 5m true"),
        ("pass: inputs", "own 5m true"),
        ("pass: [times, drain], with: { force: false }", "none 5m false"),
        ("pass: [steps.facts.outputs]", "fact 3s false"),
        ("pass: [steps.facts.outputs, word]", "own 3s false"),
        ("pass: [inputs, steps.facts.outputs.word]", "fact 5m true"),
        ("pass: [steps.skipped.outputs]", "none 3s false"),
        ("with: { drain: '${{ inputs.drain }}', takes: 1s }", "none 1s true"),
        ("with: { drain: { takes: 2s } }", "none 2s false"),
    ] {
        let bench =
            calling(&format!("uses: ./say.yaml, {given}")).set("takes", "5m").set("force", "true");
        assert_eq!(bench.run().await.outputs.get("said").unwrap().to_string(), said, "{given}");
    }
}

#[tokio::test(start_paused = true)]
async fn steps_cleanups_and_loops_pass_too() {
    let bench = with_parts(
        "inputs: { drain: { group: ./drain.yaml } }
steps:
  value: { uses: ./facts.yaml }
  each:
    for_each: { items: [{ name: a }, { name: b }], as: node, key: '${{ node.name }}' }
    uses: t/act
    pass: [node, drain, steps.value]
    defer: { uses: t/act, pass: node.name }
outputs: { it: '${{ steps.each.outputs.b.value }}' }",
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"it":{"other":1,"word":"fact"}}"#);
    assert_eq!((&*bench.done(), bench.seconds()), ("a b b a", 6));
}

#[tokio::test(start_paused = true)]
async fn outputs_outrank_the_keys_that_they_take_in() {
    let bench = with_parts(
        "steps: { a: { uses: ./facts.yaml } }\noutputs: { word: own }\noutputs_from: [steps.a.outputs]",
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"other":1,"word":"own"}"#);
}

const EACH: &str = "
inputs: { action: { type: workflow }, slots: { group: ./slots.yaml } }
sequence:
  before: { uses: '${{ inputs.before }}', with: { node: n1, pool: web } }
  act: { uses: '${{ inputs.action }}', with: { node: n1 } }";

fn with_a_slot() -> Bench {
    Bench::new(
        "inputs: { slots: { group: ./slots.yaml }, word: { type: string, default: own } }
steps: { each: { uses: ./each.yaml, pass: [inputs], with: { action: ./action.yaml } } }",
    )
    .file("slots.yaml", "inputs: { before: { type: workflow, optional: true } }")
    .file("each.yaml", EACH)
    .file(
        "action.yaml",
        "inputs: { node: { type: string }, word: { type: string } }
steps: { it: { uses: t/act, with: { name: '${{ inputs.word }}-${{ inputs.node }}' } } }",
    )
}

#[tokio::test(start_paused = true)]
async fn a_slot_is_skipped_until_it_is_filled_and_takes_only_what_it_declares() {
    let bench = with_a_slot();
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "own-n1"));
    let inside = &bench.load().unwrap().outline()[0].steps;
    assert_eq!((inside.len(), &*inside[0].id, inside[0].needs.len()), (1, "act", 0));

    let bench = bench.set("before", "action.yaml").set("before.word", "slot");
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "slot-n1 own-n1"));
}

#[test]
fn a_mistake_in_what_is_passed_is_named() {
    for (given, expected) in [
        ("uses: ./say.yaml, pass: [wrod]", "`inputs` has no `wrod` (did you mean `word`?)"),
        ("uses: ./say.yaml, pass: [steps.fatcs]", "unknown step `fatcs` (did you mean `facts`?)"),
        (
            "uses: ./say.yaml, pass: [steps.facts.outputs.wrod]",
            "has no `wrod` (did you mean `word`?)",
        ),
        ("uses: ./say.yaml, pass: ['${{ inputs.word }}']", "this is not the name of a value"),
        ("uses: ./facts.yaml, pass: [drain]", "`drain` gives nothing to `./facts.yaml`"),
        (
            "uses: ./say.yaml, pass: [steps.word]",
            "expected a string, but `steps.word.outputs` is a map",
        ),
        (
            "uses: ./say.yaml, pass: [inputs, steps.facts.outputs]",
            "both `inputs.word` and `steps.facts.outputs.word` give `word` (give `word` in `with`)",
        ),
        ("uses: t/act, pass: [drain]", "the input `name` is missing"),
        (
            "uses: ./say.yaml, with: { drain: { taeks: 1s } }",
            "`drain` has no `taeks` (did you mean `takes`?)",
        ),
        (
            "uses: ./say.yaml, with: { drain: '${{ inputs.word }}' }",
            "none of the inputs of the group `drain`",
        ),
        (
            "uses: t/act, with: { name: '${{ inputs.drain.froce }}' }",
            "`inputs.drain` has no `froce`",
        ),
        ("steps: {}, outputs_from: [word]", "the keys of `word` are not known"),
    ] {
        let said = calling(given).problems();
        assert!(said.contains(expected) && said.lines().count() == 1, "{given}\n{said}");
    }
}

#[test]
fn a_mistake_in_a_group_is_named() {
    for (inputs, expected) in [
        ("force: { group: ./drain.yaml }", "`force` is both a group and an input"),
        (
            "a: { group: ./drain.yaml }, force: { type: int }",
            "`force` is an int here, and a bool in an earlier",
        ),
        ("a: { group: ./main.yaml }", "`main.yaml` includes itself"),
        ("a: { group: ./absent.yaml }", "cannot read `absent.yaml`"),
        ("a: { group: ./drain.yaml, default: 1 }", "unknown key `default` in the group `a`"),
    ] {
        let said = with_parts(&format!("inputs: {{ {inputs} }}\nsteps: {{}}")).problems();
        assert!(said.contains(expected), "{inputs}\n{said}");
    }
}
