//! The pure decisions of migrations.

use http::Method;
use replank_engine::Version;
use serde_json::json;

use super::placeholders::fill;
use super::route::{Phase, Rule, is_past, route};
use super::versions::{Range, version_of};
use super::writes::written;

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn rules(hops: &[(&str, &str, Phase)]) -> Vec<Rule> {
    let rule = |(from, to, phase): &(&str, &str, Phase)| Rule {
        from: from.parse().unwrap(),
        to: to.parse().unwrap(),
        phase: *phase,
        reversible: true,
        description: None,
        check: None,
        apply: String::new(),
        verify: String::new(),
        undo: None,
    };
    hops.iter().map(rule).collect()
}

fn stops(rules: &[Rule], from: &str, to: &str) -> Option<String> {
    let legs = route(rules, &version(from), &version(to))?;
    Some(Vec::from_iter(legs.iter().map(|leg| leg.to.to_string())).join(" "))
}

#[test]
fn the_route_passes_each_needed_stop_and_no_other() {
    let rules = rules(&[
        (">=2.6.0, <2.6.5", "2.6.10", Phase::BeforeControlPlane),
        (">=2.6.5, <3", ">=3.1.1, <=3.1.3", Phase::AfterNodes),
    ]);
    for (from, to, expected) in [
        ("2.6.3", "3.1.1", Some("2.6.10 3.1.1")),
        ("2.6.4", "3.1.3", Some("2.6.10 3.1.3")),
        ("2.6.5", "3.1.1", Some("3.1.1")),
        ("2.6.3", "2.6.10", Some("2.6.10")),
        ("3.1.1", "3.1.1", Some("")),
        ("3.3.0", "3.1.1", Some("")),
        ("2.6.3", "2.6.7", None),
        ("2.6.3", "3.1.4", None),
        ("2.5.1", "3.1.1", None),
        ("3.0.8", "3.1.1", None),
    ] {
        assert_eq!(stops(&rules, from, to).as_deref(), expected, "{from} to {to}");
    }
    assert_eq!(
        ["2.5.1", "2.6.12", "3.0.0"].map(|it| is_past(&rules, &version(it))),
        [false, false, true]
    );
}

#[test]
fn the_route_avoids_a_dead_end_and_its_phases_never_go_back() {
    let rules = rules(&[
        ("1", "2", Phase::BeforeControlPlane),
        ("1", "3", Phase::AfterNodes),
        ("3", "4", Phase::BeforeControlPlane),
    ]);
    assert_eq!(stops(&rules, "1.0", "4.0").unwrap(), "3.0 4.0");
    let legs = route(&rules, &version("1.0"), &version("4.0")).unwrap();
    assert!(legs.iter().all(|leg| leg.phase == Phase::AfterNodes));
}

#[test]
fn versions_come_from_ranges_and_tags() {
    for bad in ["", "2.x", ">=", "~2.6", ">=1 <2"] {
        assert!(bad.parse::<Range>().is_err(), "{bad}");
    }
    for (image, expected) in [
        ("registry.example:5000/node:v2.6.3", Some("2.6.3")),
        ("node:1.30-amd64@sha256:00", Some("1.30")),
        ("registry.example:5000/node", None),
        ("node@sha256:12", None),
        ("node:latest", None),
    ] {
        assert_eq!(version_of(image).ok().map(|it| it.to_string()).as_deref(), expected, "{image}");
    }
}

#[test]
fn a_value_stays_what_it_is() {
    let values = json!({"count": 2, "text": "a: b\n- ${{ count }} <count>"});
    let values = serde_json::from_value(values).unwrap();
    let mut manifest = json!(["${{ count }}", "${{text}}", "é <count>/${{ text }} <b> $x <"]);
    fill(&mut manifest, &values).unwrap();
    let text = "a: b\n- ${{ count }} <count>";
    assert_eq!(manifest, json!([2, text, format!("é 2/{text} <b> $x <")]));
    for unfilled in ["<img>", "x ${{ img }}"] {
        assert_eq!(fill(&mut json!({"image": unfilled}), &values), Err("img".to_owned()));
    }
}

#[test]
fn a_write_is_known_by_its_object() {
    let body = json!({"metadata": {"name": "n"}});
    for (method, url, identity) in [
        (
            Method::PATCH,
            "/apis/apps/v1/namespaces/a/daemonsets/n?force=true",
            Some("daemonsets/a/n"),
        ),
        (Method::POST, "/apis/extensions/v1beta1/namespaces/a/daemonsets", Some("daemonsets/a/n")),
        (Method::PUT, "/apis/apps/v1/namespaces/a/deployments/n/scale", Some("deployments/a/n")),
        (Method::DELETE, "/api/v1/namespaces/n", Some("namespaces//n")),
        (Method::PUT, "/apis/acme.example/v1/nodes/n", Some("nodes.acme.example//n")),
        (Method::GET, "/api/v1/namespaces/a/configmaps/n", None),
        (Method::PUT, "/api/v1/namespaces/a/configmaps/n?dryRun=All", None),
        (Method::PATCH, "/api/v1/nodes/n", None),
        (Method::DELETE, "/api/v1/namespaces/a/pods/n", None),
        (Method::PATCH, "/api/v1/namespaces/kube-system/configmaps/replank", None),
    ] {
        let place = written(&method, url, Some(&body));
        assert_eq!(place.as_ref().map(|it| &*it.identity), identity, "{url}");
        assert!(place.is_none_or(|it| it.path.ends_with("/n")), "{url}");
    }
}

#[test]
fn an_object_is_the_same_however_its_name_is_escaped() {
    let body = json!({"metadata": {"name": "system:dns"}});
    for (method, end) in
        [(Method::POST, "?"), (Method::PUT, "/system:dns?"), (Method::PUT, "/system%3Adns")]
    {
        let url = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles{end}");
        let place = written(&method, &url, Some(&body)).unwrap();
        assert_eq!(place.identity, "clusterroles//system%3Adns", "{url}");
    }
}
