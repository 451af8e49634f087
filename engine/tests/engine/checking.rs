use crate::bench::Bench;

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    let bench = Bench::new(
        r#"inputs:
  n: { type: itn }
  wait: { type: duration, default: 5 }
  flag: { type: bool }
steps:
  a:
    uses: t/atc
    neds: [b]
  b:
    uses: t/act
    needs: [c, nowhere]
    with: { nmae: b, takes: soon }
  c:
    uses: t/act
    if: inputs.flag
    with:
      name: ${{ steps.b.outputs.vlaue }}
  my-id:
    uses: t/read
    if: true
  d:
    uses: t/act
    timeout: ${{ inputs.flag }}
    with:
      name: ${{ steps.my-id.outputs.text }}
      text: ${{ steps["my-id"].outputs.text }}
      value:
        - ${{ steps["my-id"].outputs?.txet }}
        - ${{ verison("1") }} ${{ version() }}
        - ${{ 1 + }}
        - ${{ input.n }} ${{ inputs[inputs.n] }}
"#,
    );
    let expected = r#"main.yaml:2: unknown type `itn` (did you mean `int`?)
main.yaml:3: bad default: `5` is not a duration with a unit, such as 90s, 20m or 1h30m
main.yaml:7: unknown step `t/atc` (did you mean `t/act`?)
main.yaml:8: unknown key `neds` in the step `a` (did you mean `needs`?)
main.yaml:9: steps need each other in a cycle: b → c → b (each arrow is a `needs`, or a read of `steps.ID`; remove one)
main.yaml:11: unknown step `nowhere` (the choices are `a`, `b`, `c`, `d`, `my-id`)
main.yaml:12: unknown input `nmae` (did you mean `name`?)
main.yaml:12: `soon` is not a duration with a unit, such as 90s, 20m or 1h30m
main.yaml:15: `if` must give a bool, but this is text (write `${{ inputs.flag }}`)
main.yaml:17: `steps.b.outputs` has no `vlaue` (did you mean `value`?)
main.yaml:19: the input `name` is missing (give it a string.)
main.yaml:23: expected a duration, but this is a bool
main.yaml:25: unknown step `my` (`-` subtracts: write `steps["my-id"]`)
main.yaml:26: `my-id` has an `if`, so it may have no outputs (give a fallback: `steps["my-id"].outputs?.text ?? …`)
main.yaml:28: `steps.my-id.outputs` has no `txet` (did you mean `text`?)
main.yaml:29: unknown function `verison` (did you mean `version`?)
main.yaml:29: `version` takes 1 argument, not 0
main.yaml:30: invalid expression: Script is incomplete
main.yaml:31: unknown variable `input` (did you mean `inputs`?)
main.yaml:31: `inputs` needs a literal name after it (write `inputs.NAME`)"#;
    assert_eq!(bench.problems(), expected);
}

#[test]
fn mistakes_of_structure_are_named() {
    for (workflow, expected) in [
        ("", "`steps` is missing"),
        ("steps: [a]", "`steps` must be a map"),
        (
            "steps:\n  a: { uses: t/read }\n  a: { uses: t/read }",
            "main.yaml:3: invalid YAML: duplicate",
        ),
        (
            "steps:\n  a: { uses: t/act, with: { name: ${{ 1 }} } }",
            "put the value with `${{ }}` in quotes",
        ),
        (
            "steps: {}\noutputs: { a: '${{ [1].map(|n| n + inputs.nope + m) }}' }",
            "`inputs` has no `nope`",
        ),
        ("steps: {}\noutputs: { a: '${{ [1].map(|n| n + m) }}' }", "unknown variable `m`"),
        (
            "steps: { a: { uses: core/script, with: { source: 'import \"s\" as s; 1' } } }",
            "a script reads no files",
        ),
        (
            "steps:\n  a: { steps: {} }\n  a: { steps: {} }\n  b: { uses: t/atc }",
            "unknown step `t/atc`",
        ),
        (
            "steps:\n  a:\n    uses:\u{a0}t/act\n    with: {}",
            "main.yaml:3: this is a no-break space",
        ),
        (
            "steps: { a: { steps: {} } }\noutputs: { b: '${{ steps.a.status == \"success\" }}' }",
            "`steps.a.status` is never \"success\" (the choices are `succeeded`, `skipped`)",
        ),
        (
            "steps: { a: { uses: t/read, if: true, with: { name: a } } }\noutputs: { b: 'x${{ steps.a.outputs?.text }}' }",
            "add a fallback with `??`",
        ),
        (
            "steps: { a: { uses: t/read, for_each: { items: [x] }, with: { name: a } } }\noutputs: { b: '${{ steps.a.outputs.text }}' }",
            "`steps.a.outputs` has no `text`",
        ),
        ("steps: { a: { steps: {}, for_each: { items: [a, a] } } }", "two items have the key `a`"),
        (
            "steps: { a: { steps: {}, for_each: { items: [{ name: a }] } } }",
            "set `key` to its name",
        ),
        ("steps: { a: { steps: {}, if: '${{ 1 }}' } }", "expected a bool, but this is an int"),
        (
            "steps: { a: { uses: core/gate, with: { source: 'true', hold: 1h } } }",
            "times out after 30m, before this is over",
        ),
        ("steps: {}\noutputs: { a: '${{ version(\"one\") }}' }", "`one` is not a version"),
        ("steps: {}\noutputs:\n  a: ${{ 'prod' }}", "text goes in double quotes"),
        ("steps: { a: {} }", "the step `a` does nothing"),
        ("steps: { a/b: { steps: {} } }", "`a/b` cannot be a step's id"),
        (
            "steps: { a: { uses: ./main.yaml } }",
            "`main.yaml` includes itself: main.yaml → main.yaml",
        ),
        ("steps: { a: { uses: ./absent.yaml } }", "cannot read `absent.yaml`"),
        ("steps: { a: { uses: '${{ \"t/act\" }}' } }", "a workflow cannot be computed this way"),
        (
            "steps: { a: { uses: core/exec, with: { command: ls -l } } }",
            "expected a list, but this is one value",
        ),
        (
            "steps: { a: { uses: core/script } }",
            "`core/script` takes exactly one of `source` and `file`",
        ),
        ("steps: { a: { uses: core/script, with: { source: 'let = 1' } } }", "invalid script"),
        (
            "steps: { a: { uses: core/script, with: { source: 'arg.x' } } }",
            "unknown variable `arg` (did you mean `args`?)",
        ),
        (
            "steps: { a: { uses: core/script, with: { source: '${{ 1 }}' } } }",
            "a script cannot be computed",
        ),
        (
            "steps: { a: { steps: {}, for_each: { items: [], as: steps } } }",
            "`steps` cannot name a loop's item",
        ),
        (
            "steps: { a: { steps: {}, for_each: { items: [], concurrency: 0 } } }",
            "this must be at least 1",
        ),
        ("inputs: { s: { type: secret, default: x } }\nsteps: {}", "a secret cannot have one"),
        (
            "steps: { a: { uses: t/act, with: { name: a }, undo: { uses: t/act, with: { name: '${{ steps.a.outputs.text }}' } } } }",
            "a cleanup is recorded before its step runs",
        ),
        (
            "steps: { a: { steps: { x: { uses: t/act, needs: b, with: { name: x } } } }, b: { steps: {}, needs: a } }",
            "in a cycle: a → b → a",
        ),
    ] {
        let said = Bench::new(workflow).problems();
        assert!(said.contains(expected), "{workflow}\n{said}");
    }
}

#[test]
fn a_sub_workflow_is_checked_too_and_cannot_see_its_caller() {
    let bench = Bench::new("steps:\n  a: { steps: {} }\n  b: { uses: ./lib/sub.yaml, with: { n: x } }\n  c: { uses: lib/sub.yaml }")
        .file("lib/sub.yaml", "inputs: { n: { type: int } }\nsteps: {}\noutputs:\n  it: ${{ steps.a.status }}");
    let expected = "lib/sub.yaml:4: unknown step `a` (there are none here)
main.yaml:3: `x` is not an int
main.yaml:4: the input `n` is missing (give it an int.)";
    assert_eq!(bench.problems(), expected);
}

#[test]
fn anchors_merges_and_windows_line_ends_load() {
    let workflow = "---\nsteps:\n  a: &step\n    uses: t/act\n    with: { name: 1.30 }\n  b:\n    <<: *step\n    needs: a\n";
    assert_eq!(Bench::new(&workflow.replace('\n', "\r\n")).problems(), "");
}

#[test]
fn inputs_are_checked_against_their_types() {
    let bench = Bench::new(
        "inputs: { n: { type: int }, flag: { type: bool }, pools: { type: list } }\nsteps: {}",
    );
    let bench = bench.set("flag", "no").set("pool", "a,b").set("pools", "a,b");
    let expected = "`main` has no input `pool` (did you mean `pools`?)
bad value for the input `flag`: `no` is not a bool: write true or false (give it a bool with `--set flag=…`.)
the input `n` is missing (give it an int with `--set n=…`.)";
    assert_eq!(bench.load().unwrap().bind(&bench.given).unwrap_err().to_string(), expected);
}
