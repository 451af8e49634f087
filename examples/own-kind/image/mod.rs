//! Clusters whose machines boot an image that has Kubernetes in it. A node is upgraded by booting a newer image.

mod install;

use std::collections::BTreeSet;

use async_trait::async_trait;
use clap::Args;
use install::{Install, Installer};
use k8s_openapi::api::core::v1::{Node, Pod};
use replank::engine::host::Host;
use replank::engine::{Registry, StepError};
use replank::rehearsal::SimulatedKind;
use replank::rehearsal::twin::{Sample, Twin, samples};
use replank::steps::kubernetes::control_plane::{ApiServers, ControlPlane};
use replank::steps::kubernetes::kind::{Connected, ConnectionFlags};
use replank::steps::kubernetes::nodes::state::is_control_plane;
use replank::steps::kubernetes::{ClusterKind, Kube, KubeError};

const DEFAULT_INSTALLER: &str = "install-image";

pub struct Image;

#[derive(Args)]
struct Flags {
    /// The program on each node that writes an image to its disk
    #[arg(long, default_value = DEFAULT_INSTALLER, value_name = "PROGRAM")]
    image_installer: String,
}

#[async_trait]
impl ClusterKind for Image {
    fn name(&self) -> &'static str {
        "image"
    }

    fn register(&self, registry: Registry) -> Registry {
        registry.with(Install)
    }

    fn workflows(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("plan.yaml", include_str!("workflows/plan.yaml")),
            ("control-plane.yaml", include_str!("workflows/control-plane.yaml")),
            ("workers.yaml", include_str!("workflows/workers.yaml")),
            ("boot-image.yaml", include_str!("workflows/boot-image.yaml")),
        ]
    }

    async fn recognises(&self, kube: &Kube) -> Result<bool, KubeError> {
        let nodes: Vec<Node> = kube.list(None, &[]).await?;
        let control_plane = nodes.iter().filter(|node| is_control_plane(node));
        let mut systems = control_plane.filter_map(|node| node.status.as_ref()?.node_info.as_ref());
        Ok(systems.any(|system| system.os_image == "Image Linux"))
    }

    fn flags(&self, command: clap::Command) -> clap::Command {
        Flags::augment_args(command)
    }

    fn read_flags(&self, flags: &ConnectionFlags, host: Host) -> Result<Connected, StepError> {
        Ok(host.with_client(Installer(flags.read::<Flags>()?.image_installer)).into())
    }

    async fn control_plane(
        &self,
        kube: &Kube,
        api_servers: &ApiServers,
    ) -> Result<Option<Box<dyn ControlPlane>>, KubeError> {
        let members = Members(api_servers.keys().cloned().collect());
        Ok(self.recognises(kube).await?.then(|| Box::new(members) as _))
    }
}

/// The nodes that run an API server. Each runs an etcd member too, which is asked in the default way.
struct Members(BTreeSet<String>);

#[async_trait]
impl ControlPlane for Members {
    async fn members(&self, _: &Kube, nodes: &[Node]) -> Result<Option<Vec<String>>, StepError> {
        let control_plane = nodes.iter().filter(|node| is_control_plane(node));
        let names = BTreeSet::from_iter(control_plane.filter_map(|it| it.metadata.name.clone()));
        Ok(Some(names.union(&self.0).cloned().collect()))
    }

    fn api_port(&self, _: Option<&Pod>) -> u16 {
        6443
    }
}

impl SimulatedKind for Image {
    fn sample_names(&self) -> Vec<&'static str> {
        vec!["image"]
    }

    fn sample(&self, name: &str, versions: Option<[&str; 2]>) -> Option<Sample> {
        let [from, to] = versions.unwrap_or(["1.33.4", "1.34.3"]);
        samples::get_at(name, from, to).filter(|_| self.sample_names().contains(&name))
    }

    fn connect(&self, _: &Sample, _: &Twin, host: Host) -> Host {
        host.with_client(Installer(DEFAULT_INSTALLER.to_owned()))
    }
}
