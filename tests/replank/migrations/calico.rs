//! `calico-2.6-to-3`, with the Kubernetes datastore.

use replank::rehearsal::twin::samples;

use super::*;
use crate::fixture::sleep;
use crate::workdir::Workdir;

const DAEMONS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node";
const CUSTOM: &str = "/apis/crd.projectcalico.org/v1";
const POLICY: &str = "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies/deny-ingress";

/// The sample's own objects, with the tags and the definition of 3.x.
pub fn v3_manifest(sample: &Sample, tag: &str) -> Vec<Value> {
    let own = sample.description.objects.iter().filter(|it| it["kind"] != "NetworkPolicy");
    let text =
        json!(Vec::from_iter(own)).to_string().replace("v2.6.3", tag).replace("v1.11.1", tag);
    let text = text
        .replace("OnDelete", "RollingUpdate")
        .replace("globalfelixconfig", "clusterinformation");
    serde_json::from_str(&text.replace("GlobalFelixConfig", "ClusterInformation")).unwrap()
}

pub fn running(tag: &str) -> Fixture {
    Fixture::with(CALICO, |sample| {
        let image = json!(format!("registry.example/calico/node:{tag}"));
        calico_node(sample)["spec"]["template"]["spec"]["containers"][0]["image"] = image;
    })
}

/// Does what an operator might by hand.
async fn apply_v3_at_once(fixture: &Fixture) {
    let objects = json!(v3_manifest(&samples::get(CALICO).unwrap(), "v3.1.1"));
    let with = json!({"objects": objects, "replace": true});
    let workdir = Workdir::new()
        .file("w.yaml", format!("steps: {{ it: {{ uses: kube/apply, with: {with} }} }}"));
    fixture.assert_done(&fixture.run(workdir.path().join("w.yaml").to_str().unwrap(), &[]).await);
    sleep(300).await;
}

#[tokio::test(start_paused = true)]
async fn f33_calico_passes_through_2_6_10_and_a_rerun_repeats_no_hop() {
    let fixture = Fixture::of(CALICO);
    let (before, policy) = (fixture.get(DAEMONS).await, fixture.get(POLICY).await);

    let outputs = fixture.assert_done(&fixture.run(CALICO, &[("to", "2.6.10")]).await);
    assert_eq!(outputs["hops"], json!(["calico 2.6.10"]));
    assert_eq!(fixture.tags("calico-node").await, ["v2.6.10"; 3]);
    let raised =
        before["spec"].to_string().replace("v2.6.3", "v2.6.10").replace("v1.11.1", "v1.11.6");
    assert_eq!(fixture.get(DAEMONS).await["spec"], serde_json::from_str::<Value>(&raised).unwrap());

    assert_eq!(
        fixture.assert_done(&fixture.run(CALICO, &[]).await)["hops"],
        json!(["calico 3.1.1"])
    );
    assert!(fixture.said("calico 2.6.10 to 3.1.1, which is irreversible"));
    assert_eq!(fixture.tags("calico-node").await, ["v3.1.1"; 3]);
    let daemons = fixture.get(DAEMONS).await.to_string();
    assert!(daemons.contains("10.200.0.0/16") && !daemons.contains("10.244.0.0/16"), "{daemons}");
    let guid =
        fixture.get(&format!("{CUSTOM}/globalfelixconfigs/clusterguid")).await["spec"]["value"]
            .take();
    let expected = json!({"calicoVersion": "v3.1.1", "clusterGUID": guid, "datastoreReady": true});
    assert_eq!(
        fixture.get(&format!("{CUSTOM}/clusterinformations/default")).await["spec"],
        expected
    );
    assert_eq!(fixture.get(POLICY).await, policy);
    fixture.assert_unmarked().await;

    let changes = fixture.changes();
    assert_eq!(fixture.assert_done(&fixture.run(CALICO, &[]).await)["hops"], json!([]));
    assert_eq!(fixture.changes(), changes);
}

#[tokio::test(start_paused = true)]
async fn from_2_6_5_calico_goes_straight_to_3() {
    let fixture = running("v2.6.5");
    assert_eq!(
        fixture.assert_done(&fixture.run(CALICO, &[]).await)["hops"],
        json!(["calico 3.1.1"])
    );
}

#[tokio::test(start_paused = true)]
async fn the_twin_refuses_to_migrate_2_6_4_and_no_2_6_image_goes_under_the_3_x_manifest() {
    let fixture = running("v2.6.4");
    apply_v3_at_once(&fixture).await;
    assert_eq!(fixture.tags("calico-node").await, ["v2.6.4", "v2.6.4", "v3.1.1!"]);

    let changes = fixture.changes();
    fixture.assert_stopped(
        &fixture.run(CALICO, &[]).await,
        Status::Refused,
        &["2.6 images must not run under it"],
    );
    assert_eq!(fixture.changes(), changes);
    // Once every pod is a 3.x that has refused, only the datastore tells.
    for pod in fixture.names(&format!("{CORE}/pods?labelSelector=k8s-app%3Dcalico-node")).await {
        fixture.kube("DELETE", &format!("{CORE}/pods/{pod}"), Value::Null).await;
    }
    sleep(300).await;
    assert_eq!(fixture.tags("calico-node").await, ["v3.1.1!"; 3]);
    fixture.assert_stopped(&fixture.run(CALICO, &[]).await, Status::Refused, &["still at 2.6.4"]);
}

#[tokio::test(start_paused = true)]
async fn what_calico_does_not_know_is_refused_before_any_change() {
    let sample = samples::get(CALICO).unwrap();
    let good = v3_manifest(&sample, "v3.1.1");
    let workdir = Workdir::new()
        .file("new.yaml", documents(&v3_manifest(&sample, "v3.8.0")))
        .file("etcd.yaml", documents(&good).replace("\"kubernetes\"", "\"etcdv3\""))
        .file("policy.yaml", documents(&sample.description.objects).replace("v2.6.3", "v3.1.1"))
        .file("old.yaml", documents(&sample.description.objects))
        .file("other.yaml", documents(&good[..1]))
        .file("broken.yaml", "a: [");
    let fixture = Fixture::of(CALICO);
    for (file, words) in [
        ("new.yaml", "no way from calico 2.6.3 to 3.8.0"),
        ("etcd.yaml", "another datastore"),
        ("policy.yaml", "holds a network policy"),
        ("old.yaml", "has Calico 2.6.3, and no 3.x"),
        ("other.yaml", "no DaemonSet kube-system/calico-node"),
        ("broken.yaml", "not valid YAML"),
        ("absent.yaml", "cannot read the manifest"),
    ] {
        let file = workdir.path().join(file);
        fixture.assert_refused_untouched(
            &fixture.run(CALICO, &[("manifest", file.to_str().unwrap())]).await,
            &[words],
        );
    }
    fixture.assert_refused_untouched(
        &fixture.run(CALICO, &[("to", "3.1.3")]).await,
        &["has Calico 3.1.1, not 3.1.3"],
    );
    for (tag, words) in [("v2.5.1", "no way from calico 2.5.1"), ("latest", "is not a version")] {
        let fixture = running(tag);
        fixture.assert_refused_untouched(&fixture.run(CALICO, &[]).await, &[words]);
    }
    let fixture = Fixture::with("minimal", |it| {
        it.description.objects.clone_from(&sample.description.objects)
    });
    fixture
        .assert_refused_untouched(&fixture.run(CALICO, &[]).await, &["there is no 3.x manifest"]);
}

#[tokio::test(start_paused = true)]
async fn a_setting_of_calico_node_that_the_manifest_would_drop_or_change_is_refused() {
    let set_mtu = |sample: &mut Sample, mtu: &str| {
        let env = &mut calico_node(sample)["spec"]["template"]["spec"]["containers"][0]["env"];
        env.as_array_mut().unwrap().push(json!({"name": "FELIX_IPINIPMTU", "value": mtu}));
    };
    let fixture = Fixture::with(CALICO, |sample| set_mtu(sample, "1400"));
    let with_mtu = async |mtu| {
        let mut sample = samples::get(CALICO).unwrap();
        set_mtu(&mut sample, mtu);
        let workdir = Workdir::new().file("new.yaml", documents(&v3_manifest(&sample, "v3.1.1")));
        fixture
            .run(CALICO, &[("manifest", workdir.path().join("new.yaml").to_str().unwrap())])
            .await
    };
    fixture.assert_refused_untouched(&fixture.run(CALICO, &[]).await, &["FELIX_IPINIPMTU"]);
    fixture.assert_refused_untouched(&with_mtu("1440").await, &["FELIX_IPINIPMTU"]);
    fixture.assert_done(&with_mtu("1400").await);
}

#[tokio::test(start_paused = true)]
async fn data_of_an_earlier_try_at_3_x_is_refused() {
    let fixture = running("v2.6.10");
    let before = fixture.get(DAEMONS).await;
    apply_v3_at_once(&fixture).await;
    fixture.kube("PATCH", DAEMONS, json!({"spec": {"template": before["spec"]["template"]}})).await;
    sleep(300).await;
    fixture.assert_stopped(
        &fixture.run(CALICO, &[]).await,
        Status::Refused,
        &["earlier try", "delete the CRDs"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_changes_meanwhile_fails_the_hop_and_another_machine_finishes_it() {
    let fixture = running("v2.6.10");
    let meddle = async {
        fixture
            .until(|it| {
                it.changes().iter().any(|it| it.starts_with("PUT") && it.contains("daemonsets"))
            })
            .await;
        sleep(20).await;
        fixture.kube("PATCH", POLICY, json!({"spec": {"policyTypes": ["Egress"]}})).await
    };
    let (outcome, _) = tokio::join!(fixture.run(CALICO, &[]), meddle);
    fixture.assert_stopped(&outcome, Status::Failed, &["shop/deny-ingress"]);
    assert!(fixture.said("is irreversible, and stays half made"));
    assert_eq!(fixture.tags("calico-node").await, ["v3.1.1"; 3]);

    let colleague = fixture.elsewhere();
    colleague.assert_stopped(
        &colleague.run(CALICO, &[("to", "2.6.10")]).await,
        Status::Refused,
        &["in the middle of a hop"],
    );
    assert_eq!(
        colleague.assert_done(&colleague.run(CALICO, &[]).await)["hops"],
        json!(["calico 3.1.1"])
    );
}

#[test]
fn a_passing_fault_in_the_search_for_a_kind_is_outlasted() {
    // Eight failures last longer than a search waits for a group that it can do without.
    for (kind, times) in
        [("networkpolicies.networking.k8s.io", 2), ("NetworkPolicy", 2), ("NetworkPolicy", 8)]
    {
        let with = json!({"kind": kind, "name": "deny-ingress", "namespace": "shop"});
        // `extensions` has the kind too, and would stand in for the group that failed.
        let that = r#"${{ steps.it.outputs.object.apiVersion == "networking.k8s.io/v1" }}"#;
        let workflow = json!({"steps": {
            "it": {"uses": "kube/get", "with": with},
            "place": {"uses": "core/assert", "with": {"that": that, "message": "another group"}},
        }});
        let fault = format!("http-error:path=/apis/networking.k8s.io/v1,times={times},at=0s");
        Workdir::new()
            .file("w.yaml", workflow.to_string())
            .run(&format!("rehearse w.yaml --cluster {CALICO} --fault {fault}"))
            .expect(0, &["Harm: none"]);
    }
}

#[test]
fn calico_is_rehearsed_without_a_file() {
    Workdir::new()
        .run("rehearse calico-2.6-to-3")
        .expect(0, &["calico 2.6.10", "calico 3.1.1", "Harm: none"]);
}
