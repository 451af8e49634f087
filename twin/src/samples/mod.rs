//! Made-up clusters, each with the generator's output before and after an upgrade.

mod apimodel;
mod shape;
mod template;

use std::collections::BTreeMap;

use self::shape::Shape;
use crate::{
    AddonMode, Amount, Autoscaler, Budget, Description, ForeignVm, GeneratorOutput, NodeSettings,
    Taint, Workload,
};

/// The sample to use when none is named.
pub const DEFAULT: &str = "three-masters";

const OLD_VERSION: &str = "1.33.4";
const NEW_VERSION: &str = "1.34.3";

/// A cluster, and the files for upgrading it.
#[derive(Debug, Clone)]
pub struct Sample {
    /// The cluster as it runs.
    pub description: Description,
    /// The files that it was deployed from.
    pub before: GeneratorOutput,
    /// The same cluster's files at the next version.
    pub after: GeneratorOutput,
}

/// The names that [`get`] knows.
pub fn names() -> &'static [&'static str] {
    &[DEFAULT, "one-master", "minimal", "five-masters"]
}

/// The sample of that name.
pub fn get(name: &str) -> Option<Sample> {
    get_at(name, OLD_VERSION, NEW_VERSION)
}

/// The sample of that name, going from one Kubernetes version to another, such as `1.13.11`.
///
/// None if the name is unknown or a version is not three numbers.
pub fn get_at(name: &str, before: &str, after: &str) -> Option<Sample> {
    let is_version = |text: &str| {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        text.split('.').count() == 3 && text.split('.').all(is_number)
    };
    let versions = (is_version(before) && is_version(after)).then_some([before, after])?;
    match name {
        DEFAULT => three_masters(versions),
        "one-master" => one_master(versions),
        "minimal" => minimal(versions),
        "five-masters" => five_masters(versions),
        _ => None,
    }
}

fn sample(shape: &Shape, [before, after]: [&str; 2]) -> Option<Sample> {
    let generate = |version| GeneratorOutput {
        apimodel: apimodel::apimodel(shape, version),
        template: template::template(shape, version),
        parameters: template::parameters(shape),
    };
    let before = generate(before);
    let description = Description::from_generated(before.clone()).ok()?;
    Some(Sample { description, before, after: generate(after) })
}

fn three_masters(versions: [&str; 2]) -> Option<Sample> {
    let shape = Shape {
        name: DEFAULT,
        suffix: "31415926",
        on_hub: true,
        masters: 3,
        pools: &[("web", 3), ("web2", 2)],
        autoscaler_mode: "EnsureExists",
    };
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
            .on_masters()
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
    description.foreign_vms = vec![ForeignVm {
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
            name: "one-master",
            suffix: "27182818",
            on_hub: false,
            masters: 1,
            pools: &[("web", 2)],
            autoscaler_mode: "Reconcile",
        },
        versions,
    )?;
    sample.description.autoscaler = Some(Autoscaler { replicas: 1, mode: AddonMode::Reconcile });
    sample.description.azure_named_etcd_disks = true;
    Some(sample)
}

fn minimal(versions: [&str; 2]) -> Option<Sample> {
    let shape = Shape {
        name: "minimal",
        suffix: "14142135",
        on_hub: true,
        masters: 3,
        pools: &[("web", 1)],
        autoscaler_mode: "EnsureExists",
    };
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
    let shape = Shape {
        name: "five-masters",
        suffix: "17320508",
        on_hub: true,
        masters: 5,
        pools: &[("web", 2)],
        autoscaler_mode: "EnsureExists",
    };
    sample(&shape, versions)
}

fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
