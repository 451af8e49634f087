//! `replank fleet`: on twins that are served on loopback, and rehearsed.

mod files;
mod prometheus;
mod rehearsed;
mod served;

use replank::rehearsal::twin::{Twin, samples};
use serde_json::Value;

use crate::loopback::serve_plain;
use crate::workdir::{Ran, Workdir};

/// Writes its cluster's name into `begun`, and fails while there is a file `NAME.fails`. With `NAME.holds`, it takes as long as that stays.
const WORK: &str = "
inputs: { name: { type: string }, version: { type: version, optional: true } }
sequence:
  lock: { uses: kube/lock }
  blocker: { uses: kube/get, with: { kind: ConfigMap, name: blocker, namespace: default } }
  refuse: { uses: core/refuse, if: '${{ steps.blocker.outputs.object != () }}', with: { message: it has a blocker, help: remove it } }
  hook: { uses: core/hook, with: { name: before_upgrade } }
  work:
    uses: core/exec
    with: { command: [sh, -c, 'echo $0 >> begun; while [ -e $0.holds ]; do sleep 0.05; done; ! [ -e $0.fails ]', '${{ inputs.name }}'] }
    undo: { uses: core/exec, with: { command: [touch, '${{ inputs.name }}.cleaned'] } }";

/// Served clusters, with a profile each and the file `fleet.yaml`.
struct Fleet {
    workdir: Workdir,
    twins: Vec<(Twin, tokio::runtime::Runtime)>,
}

impl Fleet {
    fn of(names: &[&str], stages: &str) -> Self {
        let clusters = names.iter().map(|it| {
            format!("  {it}: {{ profile: {it}/profile.yaml, inputs: {{ name: {it} }} }}\n")
        });
        let file =
            format!("pipeline: work.yaml\nclusters:\n{}{stages}", String::from_iter(clusters));
        let mut workdir = Workdir::new().file("fleet.yaml", file).file("work.yaml", WORK);
        let mut twins = Vec::new();
        for name in names {
            workdir = workdir
                .file(&format!("{name}/profile.yaml"), "connection: { kubeconfig: kubeconfig }\n");
            let mut description = samples::get("kubeadm").unwrap().description;
            description.start = jiff::Timestamp::now();
            twins.push(serve_plain(&workdir.path().join(name), description));
        }
        Self { workdir, twins }
    }

    fn run(&self, flags: &str) -> Ran {
        self.workdir.run(&format!("fleet run fleet.yaml {flags}"))
    }

    fn write(&self, file: &str, text: &str) {
        std::fs::write(self.workdir.path().join(file), text).unwrap();
    }

    fn remove(&self, file: &str) {
        std::fs::remove_file(self.workdir.path().join(file)).unwrap();
    }

    fn add_to_profile(&self, cluster: &str, line: &str) {
        let file = format!("{cluster}/profile.yaml");
        self.write(&file, &format!("{}{line}\n", self.workdir.read(&file)));
    }

    /// The clusters whose work has begun, in that order and as often as it has.
    fn begun(&self) -> String {
        Vec::from_iter(self.workdir.read("begun").lines()).join(" ")
    }
}

/// Each cluster of the last event, as `name state`.
fn states(ran: &Ran) -> String {
    let last = ran.events().pop().unwrap();
    let state =
        |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["state"].as_str().unwrap());
    Vec::from_iter(last["clusters"].as_array().unwrap().iter().map(state)).join(", ")
}
