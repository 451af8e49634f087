//! A control plane of Kubernetes 1.17, the last that can serve the API versions of Calico 2.6's manifest.

use std::path::PathBuf;
use std::sync::Once;

use super::control_plane::{ControlPlane, Programs, program};
use super::process::{Process, new_folder};
use super::{Api, CASE_LIMIT, binaries, block_on, leave_out};

/// The folder that holds `kube-apiserver` and `kube-controller-manager` 1.17.
const OLD_BINARIES: &str = "REPLANK_TEST_OLD_BINARIES";
const FLAGS: [&str; 3] = [
    "--insecure-port=0",
    "--allow-privileged",
    "--runtime-config=extensions/v1beta1/daemonsets=true,extensions/v1beta1/deployments=true,apps/v1beta1=true",
];

/// Runs the case on servers of its own, with the real controllers of workloads. It is given a kubeconfig's text.
pub fn of_calicos_time(case: impl AsyncFnOnce(&Api, &str)) {
    static SAID: Once = Once::new();
    let Some(etcd) = binaries() else { return };
    let Some(old) = std::env::var_os(OLD_BINARIES).filter(|it| !it.is_empty()) else {
        let why = format!("{OLD_BINARIES} is not set; tests/run sets it");
        return leave_out(&SAID, &format!("Calico's migration on Kubernetes 1.17: {why}"));
    };
    let old: PathBuf = std::path::absolute(old).unwrap();
    block_on(async {
        let plane =
            ControlPlane::on_loopback(Programs { etcd: &etcd, api_server: &old, flags: &FLAGS })
                .await;
        let folder = new_folder();
        std::fs::write(folder.path().join("kubeconfig"), &plane.kubeconfig).unwrap();
        let mut controllers = program(&old, "kube-controller-manager");
        controllers.args([
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--port=0",
            "--secure-port=0",
        ]);
        controllers.arg("--controllers=daemonset,deployment,replicaset");
        let controllers = Process::start(&mut controllers, folder);
        let ended = tokio::time::timeout(CASE_LIMIT, case(&plane.api(), &plane.kubeconfig)).await;
        ended.unwrap_or_else(|_| panic!("the case did not end:\n{}", controllers.output()));
    });
}
