//! `kubeadm/inspect-programs`.

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError, TimeSpan, Version};
use replank_kubernetes::Kube;

use crate::control_plane::progress::cluster_config;
use crate::hosts::host::Host;
use crate::hosts::roles::{Invocation, Roles};
use crate::upgrade::arguments::{Role, command};

const FLAGS: &str = "kubelet_flags";
const PREFLIGHT: &str = "kubeadm_preflight";

/// The checks `kubelet_flags` and `kubeadm_preflight`, which need the new version's programs on each node.
///
/// kubeadm must be installed, and makes a dry run of the node's upgrade. The new kubelet is looked for in
/// `/var/lib/replank/VERSION`, and in `usr/bin` below that.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    roles: Roles,
    /// Checks of kubeadm's own whose errors count as warnings.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
}

pub(super) struct InspectPrograms;

impl Step for InspectPrograms {
    const NAME: &'static str = "kubeadm/inspect-programs";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] =
        &["kubeadm_preflight", "kubelet_flags"];
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(60));
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Inputs { roles, ignore_preflight_errors: ignored } = &inputs;
        let config = cluster_config(&Kube::of(context).await?).await?;
        let check = |host: Host, invocation: Option<Invocation>| async move {
            let mut findings = Vec::from_iter(kubelet_flags(&host, &roles.version).await);
            if let Some(invocation) = invocation {
                let found = preflight(&host, &invocation, &roles.version, ignored).await;
                let blocker =
                    |error| Some(Blocker.unless_refused(PREFLIGHT, &host.remote.name, error));
                findings.extend(found.unwrap_or_else(blocker));
            }
            Ok(findings)
        };
        roles.check_each(context, &config, PREFLIGHT, check).await
    }
}

async fn kubelet_flags(host: &Host, version: &Version) -> Option<Finding> {
    let (name, staged) = (&host.remote.name, format!("/var/lib/replank/{version}"));
    let installed = host.kubelet_program().to_owned();
    for program in &[format!("{staged}/usr/bin/kubelet"), format!("{staged}/kubelet"), installed] {
        if host.kubelet_version(program).await.is_ok_and(|found| found == *version) {
            let error = host.guard_kubelet_flags(program, version).await.err();
            return error.map(|error| Blocker.unless_refused(FLAGS, name, error));
        }
    }
    Some(Warning.finding(
        FLAGS,
        name,
        "the new kubelet is not there yet, so its arguments are tried only once the node is drained",
        format!("have the workflow `install` leave a copy of it in {staged}"),
    ))
}

async fn preflight(
    host: &Host,
    invocation: &Invocation,
    version: &Version,
    ignored: &[String],
) -> Result<Option<Finding>, StepError> {
    host.guard_installed("kubeadm", &host.kubeadm_version().await?, version)?;
    // Ahead of the arguments too, since the last of them might take the next word for its value.
    let arguments = [&["--dry-run".to_owned()], &invocation.arguments[..]].concat();
    let words = command(invocation.role == Role::Apply, version, ignored, &arguments);
    let output = host.dry_run(&Vec::from_iter(words.iter().map(String::as_str)), None).await?;
    if output.code == 0 {
        return Ok(None);
    }
    let (name, command) = (&host.remote.name, invocation.role.names().0);
    let lines = Vec::from_iter(output.stderr.lines().map(str::trim));
    let errors = Vec::from_iter(lines.iter().copied().filter(|line| line.starts_with("[ERROR ")));
    if !errors.is_empty() {
        let problem = format!("the preflight of `{command}` fails: {}", errors.join("; "));
        let fix = "fix that, or waive it by its name with --set ignore_preflight_errors=NAME";
        return Ok(Some(Blocker.finding(PREFLIGHT, name, problem, fix)));
    }
    let problem = host.remote.complaint(&format!("{command} --dry-run"), &output).message;
    let fix = "fix that; if only the dry run is at fault, waive this";
    Ok(Some(Blocker.finding(PREFLIGHT, name, problem, fix)))
}
