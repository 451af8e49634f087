//! The example's gate, against a real Prometheus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Fleet;
use crate::left_out::program;
use crate::workdir::{Ran, repository};

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// The address of an application's metrics. Half of its answers are errors until it is healthy, and it then gets far more traffic.
fn application(is_healthy: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let (mut good, mut bad) = (0_u64, 0_u64);
        for mut stream in listener.incoming().flatten() {
            let (more_good, more_bad) =
                if is_healthy.load(Ordering::Relaxed) { (1_000_000, 0) } else { (1, 1) };
            (good, bad) = (good + more_good, bad + more_bad);
            let page = format!(
                "http_requests_total{{code=\"200\"}} {good}\nhttp_requests_total{{code=\"503\"}} {bad}\n"
            );
            if stream.read(&mut [0; 4096]).is_ok() {
                write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{page}").ok();
            }
        }
    });
    address
}

/// Reads on until a line has `words`, and gives what follows them.
fn line_with(lines: &mut impl Iterator<Item = std::io::Result<String>>, words: &str) -> String {
    let mut lines = lines.map(Result::unwrap).inspect(|line| println!("{line}"));
    lines.find_map(|line| Some(line.split_once(words)?.1.to_owned())).expect(words)
}

#[test]
fn a_real_prometheus_holds_a_stage_back_and_then_releases_it() {
    let Some(prometheus) = program("prometheus", "a fleet's gate on a real Prometheus") else {
        return;
    };
    let gate = repository("examples/fleet/error-rate.rhai");
    let stages = format!(
        "stages:
  - {{ name: dev, clusters: [dev], soak: 1s, gate: '{gate}', gate_every: 200ms, gate_timeout: 2m }}
  - {{ name: prod, clusters: [prod] }}"
    );
    let (fleet, is_healthy) =
        (Fleet::of(&["dev", "prod"], &stages), Arc::new(AtomicBool::new(false)));
    let target = application(is_healthy.clone());
    let job = format!(
        "{{ job_name: shop, scrape_interval: 500ms, static_configs: [{{ targets: ['{target}'] }}] }}"
    );
    fleet.write("prometheus.yaml", &format!("scrape_configs: [{job}]"));
    let mut server = Command::new(prometheus);
    server.args([
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let mut server =
        Killed(server.current_dir(fleet.workdir.path()).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let address = line_with(&mut log, "msg=\"Listening on\" address=");
    std::thread::spawn(move || log.count());
    fleet.add_to_profile("dev", &format!("hook_args: {{ prometheus: 'http://{address}' }}"));

    let mut child = fleet.workdir.start("fleet run fleet.yaml");
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    line_with(&mut said, "waiting for an error rate under 1% in dev");
    assert_eq!(fleet.begun(), "dev");
    assert_eq!(fleet.twins[1].0.requests().iter().filter(|it| it.changes()).count(), 0);

    is_healthy.store(true, Ordering::Relaxed);
    line_with(&mut said, "the stage prod is done");
    Ran::of(child).expect(0, &[]);
    assert_eq!(fleet.begun(), "dev prod");
}
