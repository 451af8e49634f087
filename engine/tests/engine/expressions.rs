use crate::bench::{Bench, failure};

async fn evaluate(scalar: &str) -> String {
    let workflow = format!(
        r#"
inputs:
  old: {{ type: version, default: 1.9 }}
  next: {{ type: version, default: 1.30 }}
  wait: {{ type: duration, default: 5 min }}
  surge: {{ type: amount, default: 33% }}
  text: {{ type: string, default: "3" }}
  none: {{ type: string, optional: true }}
  code: {{ type: string }}
  token: {{ type: secret }}
  data: {{ type: map, default: {{ pools: {{ web: [{{ name: a }}, {{ name: b }}] }}, pick: web, v: 1.30, no: no }} }}
steps: {{}}
outputs:
  it: {scalar}
"#
    );
    let outcome =
        Bench::new(&workflow).set("code", "${{ 1 + 1 }}").set("token", "hunter2").run().await;
    outcome.outputs.get("it").map_or_else(|| failure(&outcome), |it| format!("{} {it}", it.kind()))
}

#[tokio::test]
async fn values_keep_their_types() {
    for (scalar, expected) in [
        ("${{ inputs.next }}", "a version 1.30"),
        ("v${{ inputs.next }} in ${{ inputs.wait * 2 }}", "a string v1.30 in 10m"),
        ("${{ inputs.old < inputs.next && inputs.next == version(\"v1.30.0\") }}", "a bool true"),
        ("${{ inputs.wait > duration(\"90s\") }}", "a bool true"),
        ("${{ inputs.surge.of(4) + inputs.next.minor }}", "an int 32"),
        ("${{ 1 < 1.5 && 2 == 2.0 && [1] == [1] && inputs.none == () && 1 != () }}", "a bool true"),
        ("${{ inputs.data.v }} ${{ inputs.data.no }}", "a string 1.30 no"),
        ("${{ inputs.data.pools[inputs.data.pick][1].name }}", "a string b"),
        ("${{ inputs.data.pools[\"web\"].len + inputs.data.pools.web.len() }}", "an int 4"),
        ("${{ \"web\" in inputs.data.pools && 2 in [1, 2] }}", "a bool true"),
        ("'${{ #{a: #{b: \"}}\"}} }}'", r#"a map {"a":{"b":"}}"}}"#),
        ("${{ \" a\\n\".trim().replace(\"a\", \"b\") == \"b\" }}", "a bool true"),
        ("${{ [1, 2, 30].filter(|n| [0].all(|m| n + m < inputs.next.minor)) }}", "a list [1,2]"),
        ("'${{ to_json([1, \"a\"]) }}'", r#"a string [1,"a"]"#),
        ("'${{ #{v: inputs.next}.to_json() }}'", r#"a string {"v":"1.30"}"#),
        ("[007, 1e3, 0.50, 1.5, 7]", r#"a list ["007","1e3",0.5,1.5,7]"#),
        ("${{ inputs.code }}", "a string ${{ 1 + 1 }}"),
        ("${{ inputs.none ?? \"else\" }}", "a string else"),
        ("${{ \"x\" + inputs.token }}", "a secret ***"),
        ("${{ [1, inputs.next, inputs.wait, true].join(\", \") }}", "a string 1, 1.30, 5m, true"),
        (
            "${{ inputs.data.pools.web.map(|it| it.name).join('+') + [].join(\"x\") }}",
            "a string a+b",
        ),
        ("${{ [\"Bearer\", inputs.token].join(\" \") }}", "a secret ***"),
    ] {
        assert_eq!(evaluate(scalar).await, expected, "{scalar}");
    }
}

#[tokio::test]
async fn what_would_pass_by_accident_is_an_error() {
    for (scalar, expected) in [
        ("${{ [inputs.text][0] > 2 }}", "cannot compare a string with an int"),
        ("${{ [inputs.text][0] != 3 }}", "cannot compare a string with an int"),
        ("${{ [inputs.none][0] > 0 }}", "cannot compare nothing with an int"),
        (
            "${{ [inputs.next][0] >= \"1.30\" }}",
            "cannot compare a version with a string; make a version with version(\"1.30\")",
        ),
        ("${{ inputs.token == \"guess\" }}", "cannot compare a secret with a string"),
        ("${{ inputs.token.to_string() }}", "a secret cannot become plain text"),
        ("${{ `t=${inputs.token}` }}", "a secret cannot become plain text"),
        ("'${{ #{t: inputs.token}.to_json() }}'", "a secret cannot become plain text"),
        ("${{ [1, inputs.none].join(\",\") }}", "cannot join item 1, which is nothing"),
        ("${{ inputs.data.pools.web.join(\",\") }}", "cannot join item 0, which is a map"),
        ("${{ version(1.30) }}", "put the version in quotes"),
        ("${{ inputs.data.pools.wbe }}", "there is no `wbe`"),
        ("name-${{ inputs.none }}", "`inputs.none` gives nothing to put in the text"),
    ] {
        let said = evaluate(scalar).await;
        assert!(said.contains(expected), "{scalar}: {said}");
    }
}

#[tokio::test]
async fn a_condition_must_give_a_bool() {
    let only_if = |condition| {
        Bench::new(&format!(
            "steps: {{ a: {{ uses: t/act, if: '${{{{ {condition} }}}}', with: {{ name: a }} }} }}"
        ))
    };
    assert_eq!(
        only_if("\"false\"").problems(),
        "main.yaml:1: expected a bool, but this is a string"
    );
    let bench = only_if("false.to_string()");
    assert_eq!(failure(&bench.run().await), "a: bad `if`: expected a bool, but got a string");
    assert_eq!(bench.trace(), "");
}

#[tokio::test(start_paused = true)]
async fn a_closure_may_read_the_name_that_its_method_is_called_on() {
    let scalar =
        "${{ inputs.data.pools.web.filter(|it| it.name != inputs.data.pools.web[0].name).len() }}";
    assert_eq!(evaluate(scalar).await, "an int 1");
}

#[tokio::test(start_paused = true)]
async fn a_word_that_rhai_reserves_is_read_with_a_dot() {
    let words = "go default match new in if for until true this eval import print call type_of";
    for word in words.split(' ') {
        let workflow = r#"
inputs: { "WORD": { type: int, default: 3 } }
steps:
  "WORD": { uses: core/script, with: { args: { "WORD": 4 }, source: 'let it = args; it.WORD += 1; it' } }
outputs:
  it: ${{ inputs.WORD - 1 }} ${{ steps.WORD.outputs.value?.WORD + 1 }} ${{ inputs.WORD.type_of() }} ${{ "x.WORD".len }}
"#;
        let outcome = Bench::new(&workflow.replace("WORD", word)).run().await;
        let said = outcome.outputs.get("it").map_or_else(|| failure(&outcome), ToString::to_string);
        assert_eq!(said, format!("2 6 i64 {}", word.len() + 2));
    }
    let misspelt = Bench::new("steps: {}\noutputs: { it: '${{ inputs.go }}' }").problems();
    assert!(misspelt.contains("`inputs` has no `go`"), "{misspelt}");
}

#[tokio::test(start_paused = true)]
async fn texts_split_and_values_print_as_rhai_documents_it() {
    for expression in [
        r#"["a,b,,c".split(","), "a,b,c".split(',', 2), "a,b".split(",", -1), "".split(""), "ab".split(1)]"#,
        r#"["a,b,c".split_rev(','), "a,b,c".split_rev(",", 2), " a  b".split(), "".split(), "aé".to_chars()]"#,
        r#"#{ a: [1, 2.0, (), true, "x\"y", 'c', []], "b c": #{} }"#,
    ] {
        let source = format!("const IT = {expression}; `${{IT}} ${{IT.to_debug()}}`");
        let expected: String = rhai::Engine::new().eval(&source).unwrap();
        let workflow =
            "steps: { s: { uses: ./s.rhai } }\noutputs: { it: '${{ steps.s.outputs.value }}' }";
        let outcome = Bench::new(workflow).file("s.rhai", &source).run().await;
        assert_eq!(outcome.outputs.get("it"), Some(&expected.as_str().into()), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_script_joins_lists_and_may_still_have_a_join_of_its_own() {
    let workflow =
        "steps: { s: { uses: ./s.rhai } }\noutputs: { it: '${{ steps.s.outputs.value }}' }";
    for (source, expected) in [
        (r#"const ALL = [1, 2]; ALL.join("-")"#, "1-2"),
        (r#"fn join(all, between) { between } join([1, 2], "own")"#, "own"),
    ] {
        let outcome = Bench::new(workflow).file("s.rhai", source).run().await;
        assert_eq!(outcome.outputs.get("it"), Some(&expected.into()), "{outcome:?}");
    }
}
