//! `kubeadm/read-host`.

use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::existing_node;
use replank_kubernetes::ssh::Remote;

use super::host::Host;
use super::kubelet::{KUBEADM_CONFIG, KubeletUnit};
use super::runtime::Runtime;
use crate::packages::output::excluding_sections;
use crate::upgrade::arguments::value_of;

/// Finds how programs and images get onto a node, from its kubelet's unit and its package manager's settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    node: String,
    /// The version that it is going to.
    version: Version,
    /// Fail unless apt or dnf can replace its kubelet.
    #[serde(default)]
    needs_packages: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PackageManager {
    Apt,
    Dnf,
    None,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The folder of the kubelet that systemd starts.
    bin_dir: String,
    /// Whether Kubernetes' packages put the kubelet there.
    is_packaged: bool,
    /// The package manager that the node has.
    package_manager: PackageManager,
    /// The repositories, by ID, that exclude Kubernetes' packages, as dnf's `disable_excludes` takes them. `main` is dnf.conf.
    dnf_excludes: String,
    /// `containerd`, `CRI-O` or `Docker`.
    runtime: String,
    /// The program that loads images from a file into that runtime.
    importer: String,
    /// Its command line, to which the file is added. It is empty if the node lacks that program.
    import_command: Vec<String>,
}

pub(super) struct ReadHost;

impl Step for ReadHost {
    const NAME: &'static str = "kubeadm/read-host";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { node, version, needs_packages }: Inputs,
    ) -> Result<Outputs, StepError> {
        let node = existing_node(&Kube::of(context).await?, &node).await?;
        let host = Host::open(Remote::of_node(context, &node)?).await?;
        let has = async |program| {
            Ok::<_, StepError>(host.remote.ask(true, &["test", "-x", program]).await?.code == 0)
        };
        let (package_manager, dnf_excludes) = if has("/usr/bin/apt-get").await? {
            (PackageManager::Apt, Vec::new())
        } else if has("/usr/bin/dnf").await? {
            let grep = [
                "grep",
                "-R",
                "-h",
                "-E",
                r"^\s*(\[|exclude)",
                "/etc/yum.repos.d",
                "/etc/dnf/dnf.conf",
            ];
            (PackageManager::Dnf, excluding_sections(&host.remote.ask(true, &grep).await?.stdout))
        } else {
            (PackageManager::None, Vec::new())
        };

        let bin_dir = host.kubelet.as_ref().map_or("/usr/bin", KubeletUnit::folder).to_owned();
        let is_packaged = host.kubelet.as_ref().is_none_or(KubeletUnit::is_packaged);
        if needs_packages && (!is_packaged || matches!(package_manager, PackageManager::None)) {
            return Err(StepError::failed(format!(
                "the kubelet of {} is in {bin_dir}, and neither apt nor dnf can replace it there",
                host.remote.name
            ))
            .help(
                "give --set install.folder=DIR, or --set install=FILE with a workflow of your own",
            ));
        }

        let arguments = host.kubelet_arguments(&version).await?;
        let config_path = value_of(&arguments, "--config").unwrap_or(KUBEADM_CONFIG);
        let config =
            host.parse(&host.files(&[config_path]).await?, config_path).unwrap_or_default();
        let runtime = Runtime::of(&arguments, &config);
        let import = runtime.import_command();
        let importer = import.first().cloned().unwrap_or_default();
        let can_import = host.ask(&[importer.as_str(), "--version"]).await?.code == 0;
        Ok(Outputs {
            bin_dir,
            is_packaged,
            package_manager,
            dnf_excludes: dnf_excludes.join(","),
            runtime: runtime.name().to_owned(),
            importer,
            import_command: if can_import { host.command(&import) } else { Vec::new() },
        })
    }
}
