//! Mistakes in a fleet's file.

use crate::workdir::Workdir;

const CLUSTERS: &str = "clusters: { dev: { snapshot: kubeadm }, prod: { snapshot: kubeadm } }\n";

#[test]
fn each_mistake_is_shown_in_its_place_with_what_to_do() {
    let staged =
        |stage: &str| format!("{CLUSTERS}stages: [{{ name: a, clusters: ['*'], {stage} }}]");
    for (file, said) in [
        (String::new(), "a fleet has 1 to 500 clusters"),
        (format!("{CLUSTERS}stage: []"), "did you mean `stages`"),
        ("clusters: { dev: {} }".into(), "nothing says where `dev` is"),
        ("clusters: { dev: { profile: dev.yaml } }".into(), "there is no file `dev.yaml`"),
        ("clusters: { 'a*': { snapshot: kubeadm } }".into(), "cannot be a name"),
        ("clusters: [dev]".into(), "must be a map"),
        (format!("{CLUSTERS}window: 22:00-05:00"), "a time zone"),
        (format!("{CLUSTERS}pipeline: upgrad"), "did you mean `upgrade`"),
        (format!("{CLUSTERS}inputs: {{ verison: 1.34.3 }}"), "did you mean `version`"),
        (format!("{CLUSTERS}stages: [{{ name: a, clusters: [dev] }}]"), "`prod` is in no stage"),
        (format!("{CLUSTERS}stages: [{{ name: a, clusters: [dve] }}]"), "did you mean `dev`"),
        (format!("{CLUSTERS}stages: [{{ clusters: ['*'] }}]"), "has no `name`"),
        (
            format!(
                "{CLUSTERS}stages: [{{ name: a, clusters: ['*'] }}, {{ name: b, clusters: [dev] }}]"
            ),
            "is in a stage already",
        ),
        (
            format!(
                "{CLUSTERS}stages: [{{ name: a, clusters: [dev] }}, {{ name: a, clusters: [prod] }}]"
            ),
            "two stages are called",
        ),
        (staged("at_once: 0"), "no cluster could start"),
        (staged("tolerate: -1"), "give a whole number"),
        (staged("approve: yes"), "give true or false"),
        (staged("soak: 4"), "`soak` cannot be `4`"),
        (staged("gate: none.rhai"), "there is no file `none.rhai`"),
        (staged("gate_timeout: 1h"), "has no `gate`"),
        (staged("gate: changes.rhai"), "which a gate or a hook cannot"),
        (staged("gate: hooks.rhai"), "this gate has no condition"),
    ] {
        let workdir = (Workdir::new()
            .file("fleet.yaml", &file)
            .file("hooks.rhai", "fn after_node(ctx) { true }"))
        .file("changes.rhai", "step(\"kube/cordon\", #{ node: \"a\" }); true");
        println!("{file}");
        workdir.run("fleet rehearse fleet.yaml").expect(2, &[said]);
    }
}

#[test]
fn flags_of_one_cluster_and_names_that_match_none_are_refused() {
    let workdir = Workdir::new().file("fleet.yaml", CLUSTERS);
    workdir.run("fleet run fleet.yaml --context prod").expect(2, &["is for one cluster"]);
    workdir.run("fleet run fleet.yaml --except pord").expect(2, &["did you mean `prod`"]);
    workdir.run("fleet run fleet.yaml").expect(2, &["dev: it has no profile"]);
    workdir.run("fleet status fleet.yaml").expect(0, &["dev: it has no profile"]);
}

#[test]
fn names_stay_text_and_paths_are_relative_to_the_file() {
    let name = "<b>a\"; ${{ 1 }} [x]";
    let file = format!(
        "\u{feff}pipeline: w.yaml\r\nclusters:\r\n  '{name}': {{ snapshot: kubeadm }}\r\nstages: [{{ name: '1.30', clusters: ['*'], gate: 'g \"2\".rhai' }}]\r\n"
    );
    let workdir = (Workdir::new().file("site/fleet.yaml", file))
        .file("site/w.yaml", "steps: { lock: { uses: kube/lock } }")
        .file("site/g \"2\".rhai", "args.stage == \"1.30\"");
    workdir
        .run("fleet rehearse site/fleet.yaml --report r.html")
        .expect(0, &[name, "the stage 1.30 is done"]);
    assert!(!workdir.read("r.html").contains("<b>a"));
}
