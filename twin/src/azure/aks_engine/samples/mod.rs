//! Made-up aks-engine clusters, each with the generator's output before and after an upgrade.

mod addon_files;
mod apimodel;
mod calico;
mod layout;
mod machines;
mod shape;
mod template;

use std::collections::BTreeMap;

pub use self::layout::{Layout, PoolLayout};
use self::shape::{Identity, Pool, Shape, System};
use crate::azure::{ForeignVm, GeneratorOutput};
use crate::json::Lookup;
use crate::{
    AddonMode, Amount, Autoscaler, Budget, Description, Error, NodeSettings, Sample,
    SampleTemplates, Taint, Workload,
};

pub(crate) const THREE_MASTERS: &str = "three-masters";
pub(crate) const CALICO: &str = calico::NAME;
pub(crate) const CALICO_VERSIONS: [&str; 2] = calico::VERSIONS;

impl Sample {
    /// The cluster that `before` deploys, as [`Description::from_generated`] describes it, on its way to `after`.
    pub fn from_generated(before: GeneratorOutput, after: GeneratorOutput) -> Result<Self, Error> {
        let profile = after.apimodel.field("properties").field("orchestratorProfile");
        let version = profile.field("orchestratorVersion").filled();
        let version = version
            .ok_or(Error::MissingField("properties.orchestratorProfile.orchestratorVersion"))?;
        Ok(Self {
            description: Description::from_generated(before.clone())?,
            target_version: version.to_owned(),
            templates: Some(SampleTemplates { before, after }),
        })
    }
}

pub(crate) fn sample_named(name: &str, versions: [&str; 2]) -> Option<Sample> {
    match name {
        THREE_MASTERS => three_masters(versions),
        "one-master" => one_master(versions),
        "minimal" => minimal(versions),
        "five-masters" => five_masters(versions),
        "scale-set" => scale_set(versions),
        "zones" => zones(versions),
        "windows" => windows(versions),
        "unmanaged-disks" => sample(
            &Shape {
                unmanaged: true,
                ..Shape::plain("unmanaged-disks", "26457513", 3, &[Pool::of("web", 2)])
            },
            versions,
        ),
        "system-identity" => system_identity(versions),
        "data-disks" => data_disks(versions),
        calico::NAME => calico::calico(versions),
        other => of_size(other, versions),
    }
}

fn generate(shape: &Shape, version: &str) -> GeneratorOutput {
    GeneratorOutput {
        apimodel: apimodel::apimodel(shape, version),
        template: template::template(shape, version),
        parameters: template::parameters(shape, version),
    }
}

fn sample(shape: &Shape, [before, after]: [&str; 2]) -> Option<Sample> {
    let before = generate(shape, before);
    let mut today = shape.clone();
    for pool in today.pools.iter_mut().filter(|pool| pool.is_windows()) {
        pool.system = System::Windows;
    }
    Sample::from_generated(before, generate(&today, after)).ok()
}

/// `10x100` is three masters, and ten pools of a hundred agents.
fn of_size(name: &str, versions: [&str; 2]) -> Option<Sample> {
    const POOLS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let (pools, agents) = name.split_once('x')?;
    let agents = agents.parse().ok().filter(|agents| *agents <= 100)?;
    let pools =
        Vec::from_iter(POOLS.get(..pools.parse().ok()?)?.iter().map(|name| Pool::of(name, agents)));
    let mut sample = sample(&Shape::plain("sized", "36055512", 3, &pools), versions)
        .filter(|_| !pools.is_empty())?;
    let azure = sample.description.azure_mut()?;
    (azure.core_quota, azure.page_size) = (10_000, 100);
    Some(sample)
}

fn three_masters(versions: [&str; 2]) -> Option<Sample> {
    let shape =
        Shape::plain(THREE_MASTERS, "31415926", 3, &[Pool::of("web", 3), Pool::of("web2", 2)]);
    let mut sample = sample(&shape, versions)?;
    let description = &mut sample.description;
    description.workloads.extend([
        Workload { volume: true, ..Workload::deployment("ledger", 1).in_namespace("shop") },
        Workload::deployment("search", 3)
            .in_namespace("shop")
            .in_pool("web")
            .with_budget(Budget::MinAvailable(Amount::Percent(50))),
        Workload::deployment("gatekeeper", 2)
            .in_namespace("platform")
            .on_control_plane()
            .with_budget(Budget::MinAvailable(Amount::Count(1))),
    ]);
    description.nodes = vec![
        NodeSettings {
            node: format!("{}0", shape.prefix("web")),
            labels: map([("shop.example/tier", "gold")]),
            annotations: map([("shop.example/owner", "storefront-team")]),
            ..NodeSettings::default()
        },
        NodeSettings {
            node: format!("{}1", shape.prefix("web2")),
            labels: map([("shop.example/tier", "reports")]),
            taints: vec![Taint {
                key: "shop.example/dedicated".to_owned(),
                value: "reports".to_owned(),
                effect: "NoSchedule".to_owned(),
            }],
            ..NodeSettings::default()
        },
    ];
    description.azure_mut()?.foreign_vms = vec![ForeignVm {
        name: "k8s-web-16180339-0".to_owned(),
        tags: map([
            ("orchestrator", "Kubernetes:1.32.7"),
            ("poolName", "web"),
            ("resourceNameSuffix", "16180339"),
        ]),
    }];
    Some(sample)
}

fn one_master(versions: [&str; 2]) -> Option<Sample> {
    let mut sample = sample(
        &Shape {
            on_hub: false,
            autoscaler_mode: "Reconcile",
            ..Shape::plain("one-master", "27182818", 1, &[Pool::of("web", 2)])
        },
        versions,
    )?;
    sample.description.autoscaler = Some(Autoscaler { replicas: 1, mode: AddonMode::Reconcile });
    sample.description.azure_mut()?.azure_named_etcd_disks = true;
    Some(sample)
}

fn minimal(versions: [&str; 2]) -> Option<Sample> {
    let shape = Shape::plain("minimal", "14142135", 3, &[Pool::of("web", 1)]);
    let mut sample = sample(&shape, versions)?;
    sample.description.workloads = vec![
        Workload::deployment("storefront", 1)
            .in_namespace("shop")
            .with_budget(Budget::MaxUnavailable(Amount::Count(1))),
    ];
    sample.description.nodes = vec![NodeSettings {
        node: format!("{}0", shape.prefix("web")),
        labels: map([("shop.example/tier", "gold")]),
        ..NodeSettings::default()
    }];
    Some(sample)
}

fn five_masters(versions: [&str; 2]) -> Option<Sample> {
    sample(&Shape::plain("five-masters", "17320508", 5, &[Pool::of("web", 2)]), versions)
}

fn scale_set(versions: [&str; 2]) -> Option<Sample> {
    let pools = [Pool::scale_set("web", 3), Pool::scale_set("idle", 0)];
    let shape = Shape { on_hub: false, ..Shape::plain("scale-set", "22360679", 1, &pools) };
    let mut sample = sample(&shape, versions)?;
    let ledger = Workload::deployment("ledger", 1)
        .in_namespace("shop")
        .with_budget(Budget::MaxUnavailable(Amount::Count(1)));
    sample.description.workloads = vec![Workload { volume: true, ..ledger }];
    let settings = |id, key| NodeSettings {
        node: format!("{}{id:06}", shape.prefix("web")),
        labels: map([(key, "true")]),
        ..NodeSettings::default()
    };
    sample.description.nodes =
        vec![settings(1, "shop.example/gold"), settings(2, "shop.example/reports")];
    Some(sample)
}

fn zones(versions: [&str; 2]) -> Option<Sample> {
    let plain = Shape::plain("zones", "24494897", 3, &[Pool::scale_set("web", 3)]);
    sample(&Shape { on_hub: false, zones: true, identity: Identity::User, ..plain }, versions)
}

fn windows(versions: [&str; 2]) -> Option<Sample> {
    let pools = [
        Pool::of("web", 1),
        Pool { system: System::Windows, ..Pool::of("win", 2) },
        Pool { system: System::EarlyWindows, ..Pool::of("early", 1) },
        Pool { system: System::Windows, ..Pool::scale_set("winset", 1) },
    ];
    sample(&Shape { on_hub: false, ..Shape::plain("windows", "28284271", 1, &pools) }, versions)
}

fn system_identity(versions: [&str; 2]) -> Option<Sample> {
    let plain = Shape::plain("system-identity", "31622776", 3, &[Pool::of("web", 1)]);
    sample(
        &Shape { on_hub: false, identity: Identity::System, custom_network: true, ..plain },
        versions,
    )
}

fn data_disks(versions: [&str; 2]) -> Option<Sample> {
    let pools = [Pool::of("web", 1), Pool { data_disks: 2, ..Pool::of("store", 2) }];
    let mut sample = sample(&Shape::plain("data-disks", "33166247", 1, &pools), versions)?;
    let ledger = Workload::deployment("ledger", 1).in_namespace("shop").in_pool("store");
    sample.description.workloads.push(Workload { volume: true, ..ledger });
    Some(sample)
}

fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
