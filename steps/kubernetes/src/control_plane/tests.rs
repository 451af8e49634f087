//! When a control-plane node can go, and to which version.

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::quorum::{Member, objection_to_sparing};

#[test]
fn quorum_counts_every_member_and_only_healthy_unmarked_ones_stay() {
    // `+` is healthy, `-` is down, `m` is marked and `s` is an etcd member on no control-plane node. `a` has lost only
    // its API server, `c` only a controller, and `n` only its Node. The first is to go.
    for (states, spared) in [
        ("+", true),
        ("++", false),
        ("+++", true),
        ("++-", false),
        ("-++", true),
        ("++m", false),
        ("-+m", true),
        ("+aa", false),
        ("+a+", false),
        ("+c+", false),
        ("+n+", false),
        ("aa+", true),
        ("aaa", false),
        ("acc", false),
        ("ccc", true),
        ("++++-", false),
        ("+++++s", true),
        ("+++--", false),
        ("-+++-", true),
    ] {
        let member = |(index, state): (usize, char)| Member {
            name: index.to_string(),
            etcd: !matches!(state, '-' | 's'),
            api_server: !matches!(state, '-' | 's' | 'a'),
            controllers: !matches!(state, '-' | 's' | 'c'),
            is_stranger: state == 's',
            problems: Vec::from_iter((!matches!(state, '+' | 'm')).then(|| state.to_string())),
            marked: state == 'm',
            ..Member::default()
        };
        let members: Vec<Member> = states.chars().enumerate().map(member).collect();
        assert_eq!(objection_to_sparing(&members, "0").is_none(), spared, "{states}");
        assert!(objection_to_sparing(&members, "stranger").is_some());
    }
}

#[test]
fn with_an_external_etcd_one_other_api_server_is_enough() {
    let member = |name: &str, up| Member {
        name: name.into(),
        etcd: up,
        api_server: up,
        external_etcd: true,
        ..Member::default()
    };
    assert_eq!(objection_to_sparing(&[member("a", true), member("b", true)], "a"), None);
    assert!(objection_to_sparing(&[member("a", true), member("b", false)], "a").is_some());
}

#[test]
fn a_control_plane_pod_is_waited_for_only_while_it_may_be_restarting() {
    let is_restarting = |status: &str, since: &str| {
        let condition = json!({"type": "Ready", "status": status, "lastTransitionTime": format!("2026-01-10T{since}Z")});
        let pod: Pod =
            serde_json::from_value(json!({"status": {"conditions": [condition]}})).unwrap();
        super::leaders::is_restarting(&pod, "2026-01-10T22:00:00Z".parse().unwrap())
    };
    assert!(is_restarting("False", "21:59:30"));
    assert!(!is_restarting("True", "21:59:30") && !is_restarting("False", "21:50:00"));
}
