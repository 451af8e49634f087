//! What a case is written against.

mod api;
mod permission;
pub mod real;
mod runs;
mod site;
pub mod twin;

use std::time::Duration;

pub use api::*;
pub use permission::Permission;
use replank_engine::host::Clock;
pub use runs::*;
pub use site::*;

/// What every kubelet reports, and every API server's image is tagged with.
pub const VERSION: &str = "1.34.3";
pub const MASTERS: [&str; 3] =
    ["k8s-master-31415926-0", "k8s-master-31415926-1", "k8s-master-31415926-2"];
pub const AGENTS: [&str; 5] = [
    "k8s-web-31415926-0",
    "k8s-web-31415926-1",
    "k8s-web-31415926-2",
    "k8s-web2-31415926-0",
    "k8s-web2-31415926-1",
];

/// A cluster of [`MASTERS`] and [`AGENTS`], all Ready and with no workload, that one case has to itself.
pub trait Cluster {
    /// Longer than two heartbeats, and than a pod takes to stop: the timeout of a wait that must fail.
    const A_WHILE: &str;

    fn api(&self) -> &Api;
    fn clock(&self) -> Clock;
    /// Silences an agent's kubelet. Its Node stays Ready.
    async fn power_off(&self, agent: &str);
    /// Gives an agent a new boot ID. Its kubelet adopts its Node, or registers a new one.
    async fn reboot(&self, agent: &str);
    /// Stops the etcd member of a master other than the first.
    async fn stop_etcd(&self, master: &str);
    /// Adds an etcd member that never starts. It returns once the others probe it.
    async fn add_etcd_member(&self);
    async fn remove_etcd_member(&self);
}

pub fn a_while<C: Cluster>(_: &C) -> &'static str {
    C::A_WHILE
}

/// Looks until `condition` holds. The limit on the whole case ends a wait for what never comes.
pub async fn until(what: &str, condition: impl AsyncFn() -> bool) {
    println!("waiting until {what}");
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Makes the tests `twin::CASE` and `real::CASE` of each case. `$plane` is a function of [`real`].
/// With `sites`, each case is given a [`Site`].
macro_rules! on_both {
    (sites: $($case:ident),+ $(,)?) => {
        on_both!(on_site, on_site: $($case),+);
    };
    ($plane:ident: $($case:ident),+ $(,)?) => {
        on_both!(run, $plane: $($case),+);
    };
    ($twin:ident, $plane:ident: $($case:ident),+) => {
        mod twin {
            $(#[test]
            fn $case() {
                $crate::kube_steps::harness::twin::$twin(async |it| super::$case(it).await);
            })+
        }
        mod real {
            $(#[test]
            fn $case() {
                let test = concat!(module_path!(), "::", stringify!($case));
                $crate::kube_steps::harness::real::$plane(test, async |it| super::$case(it).await);
            })+
        }
    };
}
pub(crate) use on_both;
