//! Whether the control plane can do without a control-plane node.

use replank_engine::Version;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// One control-plane node, as it was just seen.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Member {
    /// Its Node.
    pub name: String,
    /// Whether its etcd member has a leader and answers a quorum read.
    pub etcd: bool,
    /// Whether etcd runs elsewhere. Then `etcd` only repeats `api_server`, and taking it down costs no member.
    pub external_etcd: bool,
    /// Whether its API server answers.
    pub api_server: bool,
    /// Whether its controller manager and its scheduler are both ready.
    pub controllers: bool,
    /// Whether it is only an etcd member, which runs on no control-plane node.
    #[serde(skip)]
    pub is_stranger: bool,
    /// The version of its API server.
    pub version: Option<Version>,
    /// Whether replank has cordoned it, to take it down.
    pub marked: bool,
    /// What is wrong with it. No answer is a problem too.
    pub problems: Vec<String>,
}

impl Member {
    /// Whether nothing is wrong with it.
    pub fn is_healthy(&self) -> bool {
        self.problems.is_empty()
    }

    /// Its name and its problems, for a message.
    pub fn describe(&self) -> String {
        let marked = self.marked.then(|| "replank has cordoned it, to take it down".to_owned());
        format!(
            "{}: {}",
            self.name,
            self.problems.iter().cloned().chain(marked).collect::<Vec<_>>().join(", ")
        )
    }
}

/// A dead member still counts towards the size.
pub fn quorum(members: usize) -> usize {
    members / 2 + 1
}

/// The members that vote, from etcd's own list. One that has never started has no name yet, and counts all the same.
pub(crate) fn voters(list: &Value) -> Option<Vec<String>> {
    let voters = list["members"].as_array()?.iter().filter(|member| member["isLearner"] != true);
    let name = |member: &Value| match member["name"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => name.to_owned(),
        None => {
            // The second is how etcd's v2 API spells it.
            let id = member.get("ID").unwrap_or(&member["id"]);
            format!("unstarted-etcd-member-{}", id.to_string().trim_matches('"'))
        }
    };
    Some(Vec::from_iter(voters.map(name))).filter(|names| !names.is_empty())
}

/// Why `name` cannot go now. A lone control-plane node can always go: the outage is the price of upgrading it.
///
/// A healthy control-plane node goes only while all the others are healthy. One that is not may be rebuilt, as its repair,
/// if what still works on it works on another too.
pub(crate) fn objection_to_sparing(members: &[Member], name: &str) -> Option<String> {
    let others = || members.iter().filter(|member| member.name != name);
    let Some(own) = members.iter().find(|member| member.name == name) else {
        return Some(format!("{name} is not one of the control-plane nodes"));
    };
    // Taking a member that is down already costs nothing, so it need not wait for one that is only marked.
    let staying: Vec<&Member> =
        others().filter(|member| member.etcd && (!member.marked || !own.etcd)).collect();
    let unfit = || {
        others()
            .filter(|it| it.marked || !it.is_healthy())
            .map(Member::describe)
            .collect::<Vec<_>>()
            .join("; ")
    };
    let needed = if members.iter().any(|it| it.external_etcd) { 0 } else { quorum(members.len()) };
    if members.len() == 1 {
        None
    } else if staying.len() < needed {
        let (staying, all) = (staying.len(), members.len());
        Some(format!(
            "without {name}, {staying} of {all} etcd members would be healthy, and quorum needs {needed} ({})",
            unfit()
        ))
    } else if !staying.iter().any(|member| member.api_server) {
        Some(format!("without {name}, no API server would be left ({})", unfit()))
    } else if own.controllers && !staying.iter().any(|member| member.controllers) {
        Some(format!(
            "without {name}, no controller manager or scheduler would be left ({})",
            unfit()
        ))
    } else if own.is_healthy() && others().any(|it| !it.is_healthy() && !it.is_stranger) {
        Some(format!(
            "{name} is healthy, and stays up while another control-plane node is not ({})",
            unfit()
        ))
    } else {
        None
    }
}
