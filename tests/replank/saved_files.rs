//! Files as people save them give the same result as a clean one, or a message that names the cause.

use crate::desk::Desk;

const FILES: [(&str, &str); 5] = [
    (
        "w.yaml",
        r#"inputs:
  to: { type: version }
  pause: { type: duration }
steps:
  hook: { uses: core/hook, with: { name: look } }
  inline:
    uses: core/script
    with:
      source: |
        `é
        b`
  file: { uses: ./s.rhai, needs: inline }
outputs:
  all: ["${{ inputs.to }}", "${{ inputs.pause }}", "${{ steps.inline.outputs.value }}", "${{ steps.file.outputs.value }}"]
"#,
    ),
    ("s.rhai", "// é\n`c\nd`\n"),
    ("h.rhai", "// é\nfn look(ctx) {\n  log(`saw ${ctx.inputs.to}`);\n}\n"),
    ("in.yaml", "to: 1.30\n"),
    ("p.yaml", "hooks: h.rhai\ninputs:\n  pause: 1h30m\n"),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn run(save: impl Fn(&str, &str) -> Vec<u8>) -> crate::desk::Ran {
    let desk =
        FILES.iter().fold(Desk::new(), |desk, (name, text)| desk.file(name, save(name, text)));
    desk.run("run w.yaml --inputs in.yaml --profile p.yaml")
}

#[test]
fn every_encoding_and_line_end_gives_the_same_result() {
    let ways: [fn(&str, &str) -> Vec<u8>; 8] = [
        |_, text| text.into(),
        |_, text| format!("\u{feff}{text}").into(),
        |_, text| text.replace('\n', "\r\n").into(),
        |_, text| text.trim_end().into(),
        |_, text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        |_, text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |name, text| {
            if name.ends_with(".yaml") {
                format!("# A comment.\n---\n{text}...\n")
            } else {
                text.to_owned()
            }
            .into()
        },
        |_, text| text.replace("1h30m", "90 min").replace("to: 1.30", "to: v1.30").into(),
    ];
    for save in ways {
        assert_eq!(
            run(save).expect(0, &["hook: saw 1.30"]).stdout,
            "all: 1.30, 1h30m, é\nb, c\nd\n"
        );
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let latin = |text: &str| text.chars().map(|letter| letter as u8).collect();
    run(|_, text| latin(text)).expect(2, &["save it as UTF-8"]);
    run(|_, text| text.replace("\n  hook", "\n\thook").into()).expect(2, &["w.yaml:5", "tab"]);
    run(|_, text| text.replace("outputs:\n", "---\noutputs:\n").into())
        .expect(2, &["one workflow"]);
    run(|_, text| text.replace("1h30m", "90").into())
        .expect(2, &["`90` is not a duration with a unit"]);
    run(|_, text| text.replace("`c\nd`", "“c”").into()).expect(2, &["typographic quote"]);
}
