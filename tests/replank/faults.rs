//! `rehearse --fault`: every kind, and the ways to say when.

use crate::workdir::{Ran, Workdir};

#[track_caller]
fn upgrade(flags: &str, code: i32, words: &[&str]) -> Ran {
    Workdir::new().run(&format!("rehearse upgrade --cluster minimal {flags}")).expect(code, words)
}

#[test]
fn a_rejected_template_is_refused_before_any_change() {
    upgrade(
        "--fault 'reject-template:message=no, not that'",
        3,
        &["no, not that", "Replaced: 0 VMs"],
    );
}

#[test]
fn a_failed_deployment_is_tried_again_until_the_attempts_run_out() {
    let failure = "VMExtensionProvisioningError";
    upgrade("--fault fail-disks:vm=web", 0, &["DiskProcessingError", "Replaced: 4 VMs"]);
    upgrade("--fault fail-deployment:vm=web", 0, &[failure, "trying again", "Replaced: 4 VMs"]);
    upgrade(
        "--fault fail-deployment:vm=web-1,times=3",
        1,
        &[failure, "Replaced: 3 VMs", "Harm: none"],
    );
}

#[test]
fn no_quota_is_refused_at_the_start_and_fails_a_deployment_later() {
    upgrade("--fault no-quota", 3, &["2 short"]);
    upgrade("--fault no-quota:step=successor/create", 1, &["Cores quota", "Harm: none"]);
}

#[test]
fn throttling_is_waited_out() {
    let ran = upgrade("--fault throttle:for=5m,at=10m --output json", 0, &[]);
    let rehearsal = ran.events().pop().unwrap()["rehearsal"].take();
    assert!(rehearsal["throttled_requests"].as_u64() > Some(0), "{rehearsal}");
    assert!(rehearsal["faults"][0]["time"].as_str().unwrap().starts_with("2026-01-10T22:10:"));
}

#[test]
fn an_expired_token_is_renewed() {
    let requests = |flags: &str| {
        let last = upgrade(&format!("{flags} --output json"), 0, &[]).events().pop().unwrap();
        last["rehearsal"]["azure_requests"].as_u64().unwrap()
    };
    assert!(requests("--fault expire-token:at=5m") > requests(""));
}

#[test]
fn lost_replies_and_errors_strike_the_requests_that_they_name() {
    upgrade(
        "--fault lost-reply:method=delete,path=virtualMachines/*web",
        0,
        &["a lost reply to DELETE /sub"],
    );
    upgrade(
        "--fault http-error:status=403,path=/eviction,step=surge/drain",
        1,
        &["a 403 to POST", "cannot be evicted"],
    );
}

#[test]
fn a_node_that_never_joins_or_runs_the_old_version_leaves_the_old_one_serving() {
    upgrade(
        "--fault never-joins:vm=web",
        1,
        &["k8s-web-14142135-1 to register", "Replaced: 3 VMs", "Harm: none"],
    );
    upgrade(
        "--fault old-version:vm=web",
        1,
        &["(it runs 1.33.4)", "Replaced: 3 VMs", "Harm: none"],
    );
}

#[test]
fn with_an_etcd_member_down_no_other_master_is_taken() {
    let ran = upgrade(
        "--fault etcd-down:vm=master-2,step=master-*-0]/in_place/drain",
        1,
        &["Replaced: 0 VMs", "Harm: none"],
    );
    assert!(ran.stderr.contains("cannot be taken down"), "{}", ran.stderr);
}

#[test]
fn a_master_whose_api_server_dies_is_brought_back() {
    upgrade(
        "--fault api-server-dies:vm=master-0",
        1,
        &["(1.33.4) rebuilt in place (1.33.4)", "Harm: none"],
    );
}

#[test]
fn an_agent_that_is_powered_off_is_replaced() {
    upgrade(
        "--fault power-off:at=5m",
        0,
        &["power-off:vm=k8s-web-14142135-0,at=5m: at 5m", "Replaced: 4 VMs"],
    );
}

#[test]
fn the_ending_and_the_report_say_that_a_master_was_brought_back() {
    let (workdir, words) = (Workdir::new(), "k8s-master-14142135-0 was brought back at 1.33.4.");
    let fault = "--fault api-server-dies:vm=master,after=5m";
    let ran = workdir.run(&format!("rehearse upgrade --cluster minimal {fault} --report r.html"));
    let ending = ran.expect(1, &["Harm: none"]).stderr;
    assert!(ending.lines().any(|line| line == words), "{ending}");
    let report = workdir.read("r.html");
    assert!(report.split("<svg").next().unwrap().contains(words), "it is not in the verdict");
}

#[test]
fn an_api_outage_is_waited_out() {
    for length in ["40s", "4m"] {
        let fault = format!("--fault api-outage:for={length},step=surge/drain --verbose");
        upgrade(&fault, 0, &["waiting for the Kubernetes API"]);
    }
}

#[test]
fn evictions_that_admission_denies_for_a_while_are_asked_for_again() {
    upgrade(
        "--fault deny-evictions:pod=shop/storefront,for=3m",
        0,
        &["to be let go", "Harm: none"],
    );
}

#[test]
fn a_stuck_pod_fails_the_drain_and_its_machine_stays() {
    upgrade(
        "--fault stuck-pod:pod=shop/storefront",
        1,
        &["shop/storefront-", "such as a finalizer", "Replaced: 3 VMs", "Harm: none"],
    );
}

#[test]
fn after_each_crash_the_same_command_runs_again() {
    let flags = "--fault crash:method=DELETE,path=virtualMachines --fault crash:step=surge/drain,journal=lost";
    let ran = upgrade(flags, 0, &["a crash after DELETE", "Replaced: 4 VMs", "Harm: none"]);
    let count = |words| ran.stderr.matches(words).count();
    assert_eq!((count("starting run 1"), count("resuming run 1")), (2, 1));
}

#[test]
fn the_seed_decides_what_is_left_open() {
    let run = |seed| upgrade(&format!("--fault crash --seed {seed}"), 0, &["resuming run 1"]);
    let moment = |ran: &Ran| {
        ran.stdout.split("crash:moment=").nth(1).unwrap().split(':').next().unwrap().to_owned()
    };
    let (first, again, other) = (run(1), run(1), run(2));
    assert!(first.stderr == again.stderr && moment(&first) != moment(&other));
    let spelt_out = upgrade(&format!("--fault crash:moment={} --seed 1", moment(&first)), 0, &[]);
    assert!(spelt_out.stderr == first.stderr);
}

#[test]
fn a_fault_that_never_strikes_is_no_success() {
    for fault in ["never-joins:vm=wbe", "etcd-down:vm=web", "throttle:step=dran", "crash:at=9h"] {
        upgrade(&format!("--fault {fault}"), 2, &[&format!("--fault {fault} never struck")]);
    }
}

#[test]
fn a_bad_fault_is_explained() {
    for (fault, said) in [
        ("crsh", "there is no fault `crsh`; did you mean `crash`?"),
        ("meteor", "with one of reject-template, "),
        ("crash:vm=a", "`crash` takes no `vm`"),
        ("throttle:fro=1m", "did you mean `for`?"),
        ("throttle:for=5", "not a duration"),
        ("throttle:for", "`for` has no value"),
        ("crash:at=1m,step=a", "only one of"),
        ("crash:journal=gone", "`lost` or `kept`"),
        ("http-error:status=200", "from 400 to 599"),
        ("lost-reply:times=0", "from 1"),
        ("power-off:vm=a,vm=b", "given twice"),
        ("crash --sweep", "cannot be used with"),
    ] {
        upgrade(&format!("--fault {fault}"), 2, &[said]);
    }
}

#[test]
fn a_sweep_prints_the_fault_that_reproduces_each_failure() {
    // After a crash, the second run finds the first one's cordon, and so takes another node.
    let workflow = r#"
steps:
  open: { uses: kube/list, with: { kind: Node } }
  cordon:
    uses: kube/cordon
    with:
      node: ${{ steps.open.outputs.items.filter(|node| !("unschedulable" in node.spec))[0].metadata.name }}
"#;
    let workdir = Workdir::new().file("w.yaml", workflow);
    let line = "rehearse w.yaml --cluster minimal";
    let swept =
        workdir.run(&format!("{line} --sweep")).expect(1, &["4 did not end well", "journal=lost"]);
    let (failure, advice) = swept.stdout.split_once("\n  in place of --sweep: ").unwrap();
    let problem = failure.split_once("the run succeeded: ").unwrap().1;
    workdir
        .run(&format!("{line} {}", advice.lines().next().unwrap()))
        .expect(1, &[problem, "resuming run 1"]);
}
