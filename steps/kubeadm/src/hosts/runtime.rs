//! A node's container runtime, and how images get into it from a file.

use serde_json::Value;

use crate::upgrade::arguments::value_of;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Runtime {
    Containerd { socket: Option<String> },
    CriO,
    Docker,
}

impl Runtime {
    /// By the socket that the kubelet's arguments name, or else its config.
    pub fn of(arguments: &[String], config: &Value) -> Self {
        let endpoint = value_of(arguments, "--container-runtime-endpoint")
            .or(config["containerRuntimeEndpoint"].as_str())
            .unwrap_or_default();
        let socket = endpoint.trim_start_matches("unix://");
        match socket.rsplit('/').next().unwrap_or_default() {
            "crio.sock" => Self::CriO,
            "cri-dockerd.sock" | "dockershim.sock" => Self::Docker,
            _ => Self::Containerd { socket: (!socket.is_empty()).then(|| socket.to_owned()) },
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Containerd { .. } => "containerd",
            Self::CriO => "CRI-O",
            Self::Docker => "Docker",
        }
    }

    /// The file's path goes after it. CRI-O has no such command, but shares its store with podman.
    pub fn import_command(&self) -> Vec<String> {
        let words = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
        match self {
            Self::Containerd { socket } => {
                let address = Vec::from_iter(socket.iter().map(|it| format!("--address={it}")));
                [words(&["ctr"]), address, words(&["--namespace=k8s.io", "images", "import"])]
                    .concat()
            }
            Self::CriO => words(&["podman", "load", "--input"]),
            Self::Docker => words(&["docker", "load", "--input"]),
        }
    }
}
