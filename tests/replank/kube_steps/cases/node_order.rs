//! Taking nodes down in place.

use replank_engine::Status;
use serde_json::json;

use crate::kube_steps::harness::*;

on_both!(shared:
    the_plan_puts_what_is_half_done_first_and_drops_what_has_rebooted,
    an_upgrade_is_planned_by_the_versions_of_the_kubelets,
    a_drains_note_is_waited_on_later_and_then_removed,
    a_drained_node_takes_up_the_room_for_another,
);

const PLAN: &str = "kube/plan-nodes";

async fn the_plan_puts_what_is_half_done_first_and_drops_what_has_rebooted(cluster: &impl Cluster) {
    let plan = succeeded(&once(cluster, PLAN, json!({"max_unavailable": "50%"})).await);
    assert_eq!(Vec::from_iter(items(&plan["masters"]).iter().map(|it| text(&it["name"]))), MASTERS);
    assert_eq!((items(&plan["workers"]).len(), &plan["window"]), (AGENTS.len(), &json!(3)));

    succeeded(&once(cluster, "kube/drain", json!({"node": AGENTS[2]})).await);
    let mut boots = plan["boots"].clone();
    (boots[AGENTS[0]], boots[AGENTS[2]]) = (json!("an-earlier-boot"), json!("an-earlier-boot"));
    let plan = succeeded(&once(cluster, PLAN, json!({"boots": boots, "nodes": AGENTS[..3]})).await);
    assert_eq!(
        (&plan["names"], &plan["under_way"]),
        (&json!([AGENTS[2], AGENTS[1]]), &json!([AGENTS[2]]))
    );
    assert_eq!(plan["workers"][0]["boot_id"], "an-earlier-boot");
    ended(
        &once(cluster, PLAN, json!({"except": ["nobody"]})).await,
        Status::Refused,
        &["no node `nobody`"],
    );
}

async fn an_upgrade_is_planned_by_the_versions_of_the_kubelets(cluster: &impl Cluster) {
    let upgrade = async |with| succeeded(&once(cluster, "kube/plan-upgrade", with).await);
    let far = upgrade(json!({"version": "1.99.0", "nodes": [AGENTS[1]]})).await;
    assert_eq!(far["names"], json!([&MASTERS[..], &AGENTS[1..2]].concat()));
    assert!(items(&far["findings"]).iter().any(|it| it["check"] == "version_skew"), "{far}");
    let same = upgrade(json!({"version": far["from"], "control_plane_only": true})).await;
    assert_eq!(same["nothing_to_do"], true, "{same}");
}

async fn a_drains_note_is_waited_on_later_and_then_removed(cluster: &impl Cluster) {
    let is_noted = async || {
        cluster.api().get(STORE).await["data"][format!("displaced.{}", AGENTS[0])].is_string()
    };
    succeeded(
        &once(cluster, "kube/drain", json!({"node": AGENTS[0], "note_displaced": true})).await,
    );
    assert!(is_noted().await);
    twice(cluster, "kube/wait-displaced", json!({"node": AGENTS[0]})).await;
    assert!(!is_noted().await);
}

async fn a_drained_node_takes_up_the_room_for_another(cluster: &impl Cluster) {
    let reserve = async |node: &str, limit: u32| {
        let inputs = json!({"node": node, "max_unavailable": limit, "timeout": "0s"});
        once(cluster, "kube/reserve-node", inputs).await
    };
    succeeded(&reserve(AGENTS[1], 1).await);
    succeeded(&once(cluster, "kube/drain", json!({"node": AGENTS[0]})).await);
    ended(&reserve(AGENTS[1], 1).await, Status::Refused, &["are down already", AGENTS[0]]);
    succeeded(&reserve(AGENTS[1], 2).await);
    succeeded(&reserve(AGENTS[0], 1).await);
}
