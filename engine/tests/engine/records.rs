//! Record types, and the keys that `check` follows.

use crate::bench::Bench;

const PLAN: &str = "
steps:
  verdict: { uses: core/verdict, with: { findings: [{ check: c, severity: warning, object: o, problem: p, remedy: r }] } }
  pools: { for_each: { items: '${{ [\"web\"] }}' }, steps: {}, outputs: { found: '${{ steps.verdict.outputs.findings }}' } }
  never: { uses: t/read, if: false, with: { name: never } }
outputs:
  pools: ${{ steps.pools.outputs }}
  warnings: ${{ steps.verdict.outputs.findings.filter(|it| it.severity == \"warning\") }}
  version: ${{ steps.never.outputs?.version }}
";

/// `expression` stands in a file to which the outputs of `plan.yaml` are given.
fn reading(expression: &str) -> Bench {
    let part = format!(
        "inputs:
  plan: {{ type: outputs, of: ./plan.yaml }}
  first: {{ type: outputs, of: core/verdict, at: 'findings[]' }}
  pool: {{ type: outputs, of: ./plan.yaml, at: 'pools[]', optional: true }}
steps: {{}}
outputs:
  it: >-
    ${{{{ {expression} }}}}"
    );
    Bench::new(
        "steps:
  plan: { uses: ./plan.yaml }
  part: { uses: ./part.yaml, pass: [steps.plan], with: { first: '${{ steps.plan.outputs.warnings[0] }}' } }
outputs_from: [steps.part.outputs]",
    )
    .file("plan.yaml", PLAN)
    .file("part.yaml", &part)
}

#[tokio::test(start_paused = true)]
async fn a_misspelt_key_is_found_wherever_it_is_read() {
    for expression in [
        "inputs.first.check",
        "inputs.plan.warnings[-1].check",
        "inputs.plan.pools[inputs.plan.pools.keys()[0]].found[0][\"check\"]",
        "inputs.pool?.found?[0]?.check ?? \"c\"",
        "(inputs.pool?.found ?? inputs.plan.warnings)[0].check",
        "inputs.plan.warnings.map(|it| it.check)[0]",
        "inputs.plan.warnings.filter(|it| it.object != inputs.first.problem).extract(-1).pop().check",
        "inputs.plan.warnings.find(|a| inputs.plan.warnings.some(|b| a.check != b.object)).names.get(0) ?? \"c\"",
        "inputs.plan.pools.values().reduce(|all, pool| all + pool.found, []).map(|it| #{ inner: it })[0].inner.check",
        "([] + if true { inputs.plan.warnings } else { [] }).map(|it| `${it.check}`)[0]",
    ] {
        assert_eq!(
            reading(expression).run().await.outputs.to_string(),
            r#"{"it":"c"}"#,
            "{expression}"
        );
        let said = reading(&expression.replace("check", "chekc")).problems();
        assert!(said.ends_with("has no `chekc` (did you mean `check`?)"), "{expression}\n{said}");
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

#[test]
fn what_cannot_be_known_is_no_mistake() {
    for expression in [
        "inputs.plan.warnings.map(|it| if \"other\" in it { it.other } else { it.get(\"other\") })",
        "inputs.plan.warnings.map(|it| it.check.bytes)",
        "inputs.plan.warnings.map(|it| parse_json(it.check).any).map(|it| it.thing)",
        "inputs.plan.warnings.reduce(|all, it| if all.len() > 1 { all.last } else { all + #{ last: it } }, #{ a: 1 })",
        "[#{ a: 1 }, #{ b: 2 }].map(|inputs| inputs.b)",
    ] {
        assert_eq!(reading(expression).problems(), "", "{expression}");
    }
}

#[test]
fn a_word_that_an_item_never_has_is_a_mistake() {
    let said = reading("inputs.plan.warnings.some(|it| it.severity == \"blokcer\")").problems();
    assert_eq!(said, "part.yaml:8: `it.severity` is never \"blokcer\" (did you mean `blocker`?)");
}

#[test]
fn a_record_of_another_shape_is_refused_with_the_key_that_differs() {
    let main = "steps:
  plan: { uses: ./plan.yaml }
  part: { uses: ./part.yaml, pass: [steps.plan], with: { first: '${{ #{ chekc: 1 } }}' } }";
    assert_eq!(
        reading("1").file("main.yaml", main).problems(),
        "main.yaml:3: this is a map of another shape (`chekc` is unknown: did you mean `check`?)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_can_be_given_on_the_command_line() {
    let workflow = "inputs: { it: { type: outputs, of: t/read } }
steps: {}
outputs: { minor: '${{ inputs.it.version.minor }}' }";
    let bench = Bench::new(workflow).set("it", "{ version: 1.30 }");
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"minor":30}"#);
}

#[test]
fn a_mistake_in_a_record_type_is_named() {
    for (input, expected) in [
        ("type: outputs", "`of` is missing"),
        (
            "type: map, of: t/read",
            "an input of type `map` cannot have `of` (write `type: outputs`)",
        ),
        ("type: outputs, of: t/raed", "unknown step `t/raed` (did you mean `t/read`?)"),
        (
            "type: outputs, of: core/verdict, at: fidnings",
            "`core/verdict` has no `fidnings` (did you mean `findings`?)",
        ),
        (
            "type: outputs, of: core/verdict, at: findings.check",
            "(write `findings[].check` for its items)",
        ),
        ("type: outputs, of: t/read, at: 'text[]'", "`text` has no items"),
        ("type: outputs, of: ./main.yaml", "`main.yaml` includes itself"),
    ] {
        let said = Bench::new(&format!("inputs: {{ it: {{ {input} }} }}\nsteps: {{}}")).problems();
        assert!(said.contains(expected), "{input}\n{said}");
    }
}

#[test]
fn a_misspelt_property_gets_its_near_word() {
    let said = reading("inputs.plan.warnings.some(|it| it.check.is_emtpy)").problems();
    assert_eq!(said, "part.yaml:8: `it.check` has no `is_emtpy` (did you mean `is_empty`?)");
}
