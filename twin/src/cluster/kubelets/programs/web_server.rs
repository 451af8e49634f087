//! Three commands of busybox, in whatever image: `httpd`, `cp` and `false`.

use serde_json::Value;

use crate::cluster::controllers::services::Unanswered;
use crate::cluster::kubelets::containers::{ContainerState, Run};
use crate::cluster::kubelets::pods::node_of;
use crate::cluster::{Cluster, Key};
use crate::exchange::Reply;
use crate::json::Lookup;

fn command_of(container: &Value) -> Vec<&str> {
    let words = container["command"].items().iter().chain(container["args"].items());
    words.map(Lookup::text).collect()
}

/// The port that `httpd` listens on, and the folder that it serves.
fn site_of(container: &Value) -> Option<(u64, &str)> {
    let command = command_of(container);
    let option = |name| command.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    let port = option("-p").map_or(Some(80), |port| port.parse().ok())?;
    (command.first() == Some(&"httpd")).then_some((port, option("-h").unwrap_or_default()))
}

pub(crate) fn start(cluster: &mut Cluster, pod: &Value, container: &Value) -> Option<Run> {
    let (state, log) = match command_of(container)[..] {
        ["false"] => (ContainerState::Exited(1), String::new()),
        ["cp", from, to] => match cluster.read_file(pod, container, from) {
            Some(text) => {
                cluster.write_file(pod, container, to, text);
                (ContainerState::Exited(0), String::new())
            }
            None => (
                ContainerState::Exited(1),
                format!("cp: can't stat '{from}': No such file or directory\n"),
            ),
        },
        // Without `-f` it goes into the background, and the container ends.
        ["httpd", ref options @ ..] if !options.contains(&"-f") => {
            (ContainerState::Exited(0), String::new())
        }
        ["httpd", ..] => {
            let probed = container["readinessProbe"]["httpGet"]["path"].as_str();
            let ready = probed.is_none_or(|path| cluster.page(pod, container, path).is_some());
            (ContainerState::Running { ready }, String::new())
        }
        _ => return None,
    };
    Some(Run { state, log })
}

impl Cluster {
    /// A GET at one of a pod's ports.
    pub fn ask_pod(&self, pod: &Value, port: u64, path: &str) -> Result<Reply, Unanswered> {
        let containers = pod["spec"]["containers"].items();
        if self.kubelet_of(node_of(pod)).is_none() {
            return Err(Unanswered::Down("no route to host"));
        }
        let listens = |container: &&Value| {
            site_of(container).is_some_and(|(listening, _)| listening == port)
                && self.is_running(&Key::of(pod), container["name"].text())
        };
        match containers.iter().find(listens) {
            Some(server) => Ok(match self.page(pod, server, path) {
                Some(text) => Reply::text(200, &text),
                None => Reply::text(404, "404 Not Found"),
            }),
            None if containers.iter().all(|it| site_of(it).is_some()) => {
                Err(Unanswered::Down("connection refused"))
            }
            None => Err(Unanswered::NotModelled),
        }
    }

    fn page(&self, pod: &Value, server: &Value, path: &str) -> Option<String> {
        let (_, root) = site_of(server)?;
        let index = if path.ends_with('/') { "index.html" } else { "" };
        self.read_file(pod, server, &format!("{}{path}{index}", root.trim_end_matches('/')))
    }
}
