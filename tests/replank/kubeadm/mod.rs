//! `kubeadm-upgrade` and `rolling-reboot`, on the twin's hosts.

mod etcd;
mod guards;
mod install;
mod preflight;
mod reboot;
mod upgrade;

use replank::engine::{Outcome, Status};
use replank::rehearsal::twin::{HostAnswer, HostCommand};

use crate::stage::{Inputs, Stage, said};

const MANIFESTS: &str = "/etc/kubernetes/manifests";

fn stage() -> Stage {
    Stage::of("kubeadm")
}

impl Stage {
    async fn kubeadm_upgrade(&self, inputs: Inputs<'_>) -> Outcome {
        self.run("kubeadm-upgrade", inputs).await
    }

    /// Kills a pipeline, with no cleanup, once `condition` holds.
    async fn kill(&self, pipeline: &str, condition: impl Fn(&Self) -> bool) {
        tokio::select! {
            () = self.until(condition) => {}
            outcome = self.run(pipeline, &[]) => panic!("it ended before the crash: {}", said(&outcome)),
        }
    }

    /// As an operator who is root on that machine. `None` if the command fails.
    fn on(&self, short: &str, line: &str) -> Option<String> {
        let (address, words) = (self.vm(short), shlex::split(line).unwrap());
        match self.twin().run_on_host(&HostCommand {
            address,
            words,
            as_root: true,
            stdin: Vec::new(),
        }) {
            HostAnswer::Exited { code, stdout, .. } => (code == 0).then_some(stdout),
            other => panic!("{line}: {other:?}"),
        }
    }

    /// The machines that were sent a command of this name, in order, as `master-0`.
    fn ran(&self, name: &str) -> Vec<String> {
        let commands = self.twin().commands().into_iter().filter(|command| command.name == name);
        commands.map(|it| it.machine.replace("k8s-", "").replace("-34641016", "")).collect()
    }

    fn assert_hosts_untouched(&self) {
        let changing = self.twin().commands().into_iter().filter(|command| command.changes);
        assert_eq!(Vec::from_iter(changing), []);
    }

    fn assert_refused(&self, outcome: &Outcome, words: &[&str]) {
        self.assert_refused_untouched(outcome, words);
        self.assert_hosts_untouched();
    }

    fn assert_succeeded(&self, outcome: &Outcome) {
        self.assert_stopped(outcome, Status::Succeeded, &[]);
    }
}
