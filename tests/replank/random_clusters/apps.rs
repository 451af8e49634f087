//! The workloads of a random cluster.

use fastrand::Rng;
use serde_json::{Value, json};

use super::nodes::{Agent, MILLICORES, Nodes, TAINT};
use crate::manifests::*;

/// None is a part of another, or a word of any message.
const NAMES: [&str; 6] = ["alder", "birch", "cedar", "hazel", "larch", "maple"];
const OPERATOR: &str = "Database";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone)]
pub struct App {
    pub name: &'static str,
    pub objects: Vec<Value>,
}

pub fn random(dice: &mut Rng, nodes: &Nodes) -> Vec<App> {
    let (count, is_tight) = (dice.usize(2..=NAMES.len()), dice.u8(..3) == 0);
    let free = vec![MILLICORES; nodes.agents.len()];
    let mut maker = Maker { dice, nodes, free, is_tight };
    NAMES[..count].iter().map(|name| App { name, objects: maker.app(name) }).collect()
}

struct Maker<'a> {
    dice: &'a mut Rng,
    nodes: &'a Nodes,
    /// The millicores that each agent has left.
    free: Vec<u32>,
    is_tight: bool,
}

/// An app while it is being made.
struct Draft {
    name: &'static str,
    kind: &'static str,
    template: Value,
    replicas: usize,
    millicores: u32,
    /// The agents that its pods may be on, by their places in [`Nodes::agents`].
    allowed: Vec<usize>,
    one_per_node: bool,
    others: Vec<Value>,
}

impl Draft {
    fn add(&mut self, spec: Value) {
        self.template = with(self.template.take(), json!({"spec": spec}));
    }

    fn keep_to(&mut self, nodes: &Nodes, fits: impl Fn(&Agent) -> bool) {
        self.allowed.retain(|at| fits(&nodes.agents[*at]));
    }
}

impl Maker<'_> {
    fn one_in(&mut self, odds: u8) -> bool {
        self.dice.u8(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())].clone()
    }

    fn app(&mut self, name: &'static str) -> Vec<Value> {
        let kinds = [
            "Deployment",
            "Deployment",
            "Deployment",
            "Deployment",
            "StatefulSet",
            "StatefulSet",
            OPERATOR,
            "Job",
        ];
        let kind = self.pick(&kinds);
        let mut draft = Draft {
            name,
            kind,
            template: plain(name),
            replicas: if kind == "Job" { 1 } else { self.pick(&[1, 1, 2, 2, 3, 4]) },
            millicores: if self.is_tight { self.pick(&[300, 600, 900, 1200]) } else { 50 },
            allowed: (0..self.nodes.agents.len()).collect(),
            one_per_node: false,
            others: Vec::new(),
        };
        self.choose_nodes(&mut draft);
        self.choose_volume(&mut draft);
        self.choose_rules(&mut draft);
        let places = self.place(&draft);
        if places.is_empty() {
            return Vec::new();
        }
        // What finds no room is left out, so every app is whole at the start.
        draft.replicas = places.len();
        let Draft { template, replicas, .. } = &draft;
        let owner = match kind {
            OPERATOR => None,
            "Job" => Some(job(self.pick(&[0, 6]), template)),
            "Deployment" => Some(with(controller(kind, *replicas, template), self.strategy())),
            _ => Some(controller(kind, *replicas, template)),
        };
        let pods = places.iter().enumerate().map(|(at, node)| pod(kind, template, at, Some(node)));
        let objects = Vec::from_iter(owner.into_iter().chain(pods).chain(self.budget(&draft)));
        [objects, draft.others].concat()
    }

    fn choose_nodes(&mut self, draft: &mut Draft) {
        let (nodes, home) = (self.nodes, self.pick(&self.nodes.agents));
        match self.dice.u8(..20) {
            0..=3 => {
                draft.add(json!({"nodeSelector": {"agentpool": home.pool}}));
                draft.keep_to(nodes, |it| it.pool == home.pool);
            }
            4 => {
                draft.add(json!({"nodeSelector": {HOSTNAME: home.name}}));
                draft.keep_to(nodes, |it| it.name == home.name);
            }
            5 | 6 if home.zone.is_some() => {
                draft.add(json!({"affinity": {"nodeAffinity": {REQUIRED: one_of(ZONE, home.zone.unwrap())}}}));
                draft.keep_to(nodes, |it| it.zone == home.zone);
            }
            _ => {}
        }
        let mut tolerated =
            Vec::from_iter(self.one_in(12).then_some("node.kubernetes.io/unschedulable"));
        match home.pool == "batch" {
            true => tolerated.push(TAINT),
            false => draft.keep_to(nodes, |it| it.pool != "batch" || !nodes.is_tainted),
        }
        let tolerations = tolerated.iter().map(|key| json!({"key": key, "operator": "Exists"}));
        draft.add(json!({"tolerations": Vec::from_iter(tolerations)}));
    }

    fn choose_volume(&mut self, draft: &mut Draft) {
        let (name, nodes) = (draft.name, self.nodes);
        let home = &nodes.agents[self.pick(&draft.allowed)];
        let claim = |draft: &mut Draft, mode, volume| {
            draft.others.extend(bound_claim(name, mode, volume));
            json!({"persistentVolumeClaim": {"claimName": name}})
        };
        let source = match self.dice.u8(..24) {
            0 | 1 => json!({"emptyDir": {}}),
            2 => json!({"hostPath": {"path": format!("/srv/{name}")}}),
            3 => claim(
                draft,
                "ReadWriteMany",
                json!({"nfs": {"server": "files.example", "path": "/"}}),
            ),
            4 => {
                draft.replicas = 1;
                draft.keep_to(nodes, |it| it.name == home.name);
                claim(draft, "ReadWriteOnce", local(HOSTNAME, &home.name))
            }
            5..=7 => {
                draft.replicas = 1;
                draft.keep_to(nodes, |it| it.zone == home.zone);
                claim(draft, "ReadWriteOnce", disk(name, home.zone))
            }
            _ => return,
        };
        draft.add(writing_to(name, source)["spec"].take());
    }

    fn choose_rules(&mut self, draft: &mut Draft) {
        let container = &mut draft.template["spec"]["containers"][0];
        container["resources"] = json!({"requests": {"cpu": format!("{}m", draft.millicores)}});
        let own = json!({"matchLabels": {"app": draft.name}});
        match self.dice.u8(..12) {
            0..=2 => {
                draft.one_per_node = true;
                let term = json!({"labelSelector": own, "topologyKey": HOSTNAME});
                draft.add(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}));
            }
            3 => {
                draft.one_per_node = true;
                let port = 8000 + NAMES.iter().position(|name| *name == draft.name).unwrap();
                container["ports"] = json!([{"containerPort": port, "hostPort": port}]);
            }
            _ => {}
        }
        draft.add(json!({"terminationGracePeriodSeconds": self.pick(&[1, 30, 90])}));
        let notes = &mut draft.template["metadata"]["annotations"];
        if draft.kind == "Job" {
            draft.template["spec"]["restartPolicy"] = json!("Never");
            let seconds = self.pick(&["900", "1500", "36000"]);
            // No plan can know that a Job will be done with its data before its node's turn.
            let seconds =
                if draft.template["spec"]["volumes"].is_null() { seconds } else { "36000" };
            draft.template["metadata"]["annotations"] = json!({"twin.replank/runs-for": seconds});
        } else if self.one_in(30) {
            *notes = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
        }
    }

    /// Any legal placement, so that two replicas often share a node.
    fn place(&mut self, draft: &Draft) -> Vec<String> {
        let (mut allowed, mut places) = (draft.allowed.clone(), Vec::new());
        for _ in 0..draft.replicas {
            allowed.retain(|at| self.free[*at] >= draft.millicores);
            let Some(&chosen) = self.dice.choice(&allowed) else { break };
            self.free[chosen] -= draft.millicores;
            allowed.retain(|at| *at != chosen || !draft.one_per_node);
            places.push(self.nodes.agents[chosen].name.clone());
        }
        places
    }

    fn strategy(&mut self) -> Value {
        let strategy = match self.dice.u8(..8) {
            0 => json!({"type": "Recreate"}),
            1 => json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
            _ => Value::Null,
        };
        json!({"spec": {"strategy": strategy, "minReadySeconds": self.pick(&[0, 0, 20])}})
    }

    fn budget(&mut self, draft: &Draft) -> Option<Value> {
        let rule = match self.dice.u8(..24) {
            _ if draft.kind == "Job" => return None,
            0..=3 => json!({"minAvailable": 1}),
            4 => json!({"minAvailable": draft.replicas}),
            // The other rules need a controller that tells its scale.
            _ if draft.kind == OPERATOR => return None,
            5..=7 => json!({"maxUnavailable": 1}),
            8 => json!({"minAvailable": "50%"}),
            9 => json!({"maxUnavailable": 0}),
            _ => return None,
        };
        let is_owned = draft.kind == OPERATOR && self.dice.bool();
        let owners = Vec::from_iter(is_owned.then(|| owner(OPERATOR, draft.name)));
        Some(with(budget(draft.name, rule), json!({"metadata": {"ownerReferences": owners}})))
    }
}
