//! The machines of a random cluster, and how they are upgraded.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::manifests::ZONE;

/// What each agent has room for.
pub const MILLICORES: u32 = 2000;
pub const TAINT: &str = "dedicated";
const ZONES: [&str; 2] = ["north-1", "north-2"];

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub pool: &'static str,
    pub zone: Option<&'static str>,
}

#[derive(Clone)]
pub struct Nodes {
    pub agents: Vec<Agent>,
    /// Whether the pool `batch` keeps off the pods that do not tolerate it.
    pub is_tainted: bool,
    is_scale_set: bool,
    kubeadm: bool,
    surge: u32,
    window: u32,
    canary: bool,
}

impl Nodes {
    pub fn random(dice: &mut Rng) -> Self {
        let (kubeadm, surge) =
            *dice.choice(&[(true, 0), (false, 0), (false, 1), (false, 2)]).unwrap();
        let is_scale_set = surge > 0 && dice.bool();
        // A VM of an availability set has no zone that its successor could be given.
        let has_zones = dice.u8(..3) == 0 && (surge == 0 || is_scale_set);
        let mut agents = Vec::new();
        for (pool, count) in
            [("web", dice.usize(1..=4)), ("batch", dice.usize(..4).saturating_sub(1))]
        {
            agents.extend((0..count).map(|index| Agent {
                name: format!("{pool}{index}"),
                pool,
                zone: has_zones.then_some(ZONES[index % 2]),
            }));
        }
        Self {
            agents,
            is_tainted: dice.bool(),
            is_scale_set,
            kubeadm,
            surge,
            window: 1 + u32::from(dice.u8(..3) == 0),
            canary: dice.bool(),
        }
    }

    /// The arguments of `replank rehearse`, apart from the cluster.
    pub fn arguments(&self) -> String {
        let Self { surge, window, canary, .. } = self;
        let pipeline = match self.kubeadm {
            true => "kubeadm-upgrade".to_owned(),
            false => format!("upgrade --set max_surge={surge}"),
        };
        format!("{pipeline} --set max_unavailable={window} --set canary={canary} --set settle=1s")
    }

    /// A description without objects.
    pub fn describe(&self) -> Value {
        let pool =
            |name: &str| {
                let count = self.agents.iter().filter(|agent| agent.pool == name).count();
                let taint = json!({"key": TAINT, "effect": "NoSchedule"});
                let taints = Vec::from_iter((self.is_tainted && name == "batch").then_some(taint));
                (count > 0).then(|| json!({
                "name": name, "count": count, "scale_set": self.is_scale_set, "taints": taints,
                "allocatable": {"cpu": format!("{MILLICORES}m")},
            }))
            };
        let pools = [Some(json!({"name": "master", "count": 1})), pool("web"), pool("batch")];
        let node = |agent: &Agent| {
            let labels = agent.zone.map_or(json!({}), |zone| json!({ZONE: zone}));
            json!({"name": agent.name, "pool": agent.pool, "labels": labels})
        };
        json!({
            "format": 1, "version": "1.33.4", "kubeadm": self.kubeadm,
            "zones": self.is_scale_set && self.agents[0].zone.is_some(),
            "pools": Vec::from_iter(pools.into_iter().flatten()),
            "nodes": Vec::from_iter(self.agents.iter().map(node)),
        })
    }
}
