use crate::bench::Bench;

fn in_file(source: &str) -> String {
    Bench::new("steps: { s: { uses: ./s.rhai, with: { pool: web, size: 3 } } }")
        .file("s.rhai", source)
        .problems()
}

#[test]
fn every_mistake_in_a_script_is_reported_on_its_line_of_the_workflow() {
    let bench = Bench::new(
        r#"steps:
  s:
    uses: core/script
    with:
      args: { pool: web }
      source: |
        let count = 1;
        fn twice(n) { n * count }

        log(cuont + args.poll);
        lgo(twice(1, 2));
        [1].map(|n| n + m);
        step("t/atc");
        step("t/act", #{ nmae: "a" });
        step("t/act");
        step("t/hold", #{ name: "a" });
        http::gte("u"); http::get("u", #{ header: 1 });
        wait("x"); wait_until(|| args.pool > 2, #{ evry: "1s" });
"#,
    );
    let expected = r#"main.yaml:8: unknown variable `count` (a function sees only its parameters; pass it in, or make it a `const` and write `global::count`)
main.yaml:10: unknown variable `cuont` (did you mean `count`?)
main.yaml:10: `args` has no `poll` (did you mean `pool`?)
main.yaml:11: unknown function `lgo` (did you mean `log`?)
main.yaml:11: `twice` takes 1 argument, not 2
main.yaml:12: unknown variable `m` (the choices are `count`, `args`)
main.yaml:13: unknown step `t/atc` (did you mean `t/act`?)
main.yaml:14: unknown input `nmae` (did you mean `name`?)
main.yaml:15: the input `name` is missing (give it a string.)
main.yaml:16: `t/hold` keeps working until its block ends, so a script cannot call it (give it a step of its own in the workflow)
main.yaml:17: unknown function `http::gte` (did you mean `http::get`?)
main.yaml:17: unknown input `header` (did you mean `headers`?)
main.yaml:18: `wait` is for gates and hooks (use `wait_until`)
main.yaml:18: cannot compare a string with a number (read a number from text with `parse_int` or `parse_float`)
main.yaml:18: unknown option `evry` (did you mean `every`?)"#;
    assert_eq!(bench.problems(), expected);
}

#[test]
fn a_variable_is_known_only_where_it_is_declared() {
    assert!(in_file("{ let a = 1; }\na").starts_with("s.rhai:2: `a` is not declared here"));
    assert!(in_file("fn f() { args }").starts_with("s.rhai:1: unknown variable `args`"));
}

#[tokio::test]
async fn sound_scripts_pass_and_run() {
    for source in [
        "for (x, i) in [1] { log(x + i) } try { throw 1 } catch (e) { log(e) }",
        "const N = 2; fn f() { global::N } f()",
        "fn double() { this *= 2 } let x = 1; x.double(); x",
        "fn inc(n) { n + 1 } [1].map(inc) + [2].map(Fn(\"inc\"))",
        "let add = |a, b| a + b + args.size; add.call(1, 2)",
        "let it = #{ act: |n| n + 1 }; it.act(1)",
        "[[1]].map(|list| { let own = 2; list.filter(|n| n < own + args.size) })",
        "args.extra = 1; args.extra",
        "if \"other\" in args { args.other } else { args.get(\"more\") ?? args.pool.len }",
        "let args = #{ own: 1 }; args.own",
        "switch args.size { 3 => print(\"three\"), _ => debug(type_of(args)) }",
        "let n = 0; do { n += 1 } while n < 2; while true { break } `${n}`.to_upper().contains(\"2\")",
    ] {
        let bench = Bench::new("steps: { s: { uses: ./s.rhai, with: { pool: web, size: 3 } } }")
            .file("s.rhai", source);
        assert_eq!(bench.problems(), "", "{source}");
        assert_eq!(crate::bench::failure(&bench.run().await), "", "{source}");
    }
}

#[test]
fn a_comparison_of_unlike_types_is_found_before_the_run() {
    let bench = Bench::new(
        r#"inputs: { v: { type: version }, flag: { type: bool }, wait: { type: duration }, n: { type: int } }
steps: {}
outputs:
  a: ${{ inputs.v >= 1.30 }}
  b: ${{ inputs.flag == "false" }}
  c: ${{ 60 < inputs.wait }}
  fine: ${{ inputs.v.minor > 1.5 && inputs.n != () && inputs.wait.seconds == inputs.n }}
"#,
    );
    let expected = r#"main.yaml:4: cannot compare a version with a number (make a version with version("1.30"))
main.yaml:5: cannot compare a bool with a string (write true and false without quotes)
main.yaml:6: cannot compare a number with a duration (make a duration with duration("5m"))"#;
    assert_eq!(bench.problems(), expected);
}
