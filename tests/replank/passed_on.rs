//! The inputs of a workflow that is itself an input.

use crate::workdir::Workdir;

fn workdir() -> Workdir {
    let outer = r#"
inputs:
  job: { type: workflow, default: ./middle.yaml }
  note: { type: string, optional: true }
steps:
  run: { uses: "${{ inputs.job }}", with: { size: 1, note: "${{ inputs.note }}" } }
outputs:
  said: ${{ steps.run.outputs.said }}
"#;
    let middle = r#"
inputs:
  size: { type: int, default: 5 }
  colour: { type: string, default: red, tunable: true, description: Of the paint. }
  tool: { type: workflow, default: ./brush.yaml }
steps:
  run: { uses: ./part.yaml, with: { with_what: "${{ inputs.tool }}" } }
outputs:
  said: ${{ inputs.size }} ${{ inputs.colour }} ${{ steps.run.outputs.said }}
"#;
    let part = r#"
inputs:
  with_what: { type: workflow, default: ./brush.yaml }
steps:
  run: { uses: "${{ inputs.with_what }}" }
outputs:
  said: ${{ steps.run.outputs.said }}
"#;
    let tool = |name: &str, input: &str| {
        format!(
            "inputs:\n  {input}: {{ type: int, default: 2 }}\nsteps:\n  s: {{ uses: core/assert, with: {{ that: true }} }}\n\
             outputs:\n  said: {name} ${{{{ inputs.{input} }}}}\n"
        )
    };
    let workdir = Workdir::new()
        .file("outer.yaml", outer)
        .file("middle.yaml", middle)
        .file("part.yaml", part);
    workdir
        .file("brush.yaml", tool("brush", "bristles"))
        .file("roller.yaml", tool("roller", "width"))
}

#[test]
fn they_are_set_by_a_dotted_name_through_any_depth() {
    let workdir = workdir().file("inputs.yaml", "job.colour: green");
    for (flags, said) in [
        ("", "1 red brush 2"),
        ("--set note=unused --inputs inputs.yaml --set job.tool.bristles=9", "1 green brush 9"),
        ("--set job.tool=roller.yaml --set job.tool.width=7", "1 red roller 7"),
    ] {
        workdir.run(&format!("run outer.yaml {flags}")).expect(0, &[said]);
    }
    workdir
        .run("run outer.yaml --help")
        .expect(0, &["job.colour", "Of the paint.", "job.tool.bristles"]);
}

#[test]
fn a_mistake_in_one_is_found_before_the_run() {
    for (assignment, words) in [
        ("job.color=blue", "`job.colour`"),
        ("job.size=3", "has no input `job.size`"),
        ("job.tool.width=7", "has no input `job.tool.width`"),
        ("job.tool.bristles=many", "bad value for the input `job.tool.bristles`"),
    ] {
        workdir().run(&format!("run outer.yaml --set {assignment}")).expect(2, &[words]);
    }
    let misspelt = workdir().read("outer.yaml").replace("size: 1", "sise: 1");
    workdir()
        .file("outer.yaml", misspelt)
        .run("check outer.yaml")
        .expect(2, &["unknown input `sise`"]);
}
