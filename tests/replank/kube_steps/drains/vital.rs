//! A webhook that fails closed, and DNS.

use super::*;

on_both!(sites: a_webhook_is_not_left_on_one_node_while_its_pods_move, dns_is_not_left_on_one_node_while_its_pods_move);

/// Half of the pods are on the third node, so by their number alone both drains could go ahead at once.
async fn counts_nodes(site: &Site, app: &str, role: &str) {
    let [first, second, third] = site.nodes();
    site.deploy(app, &[first, second, third, third]).await;
    site.keep_pods_from_starting().await;

    let mut run = site.operator().start(&site.drain_at_once(&[first, second]));
    run.waits_for(&format!("{role} to be served by more nodes")).await;
    assert!(site.pods.extremes(app).await.fewest_ready >= 3);
    site.let_pods_start().await;

    succeeded(&run.ends().await);
    assert!(site.wait_for_pods(app, 4).await.iter().all(|pod| node_of(pod) == third));
    assert_eq!(site.pods.extremes(app).await.fewest_ready, 3);
}

async fn a_webhook_is_not_left_on_one_node_while_its_pods_move(site: &Site) {
    site.expose("policy").await;
    // No Secret is made here, so the server never calls it.
    let secrets = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]});
    let webhook = json!({
        "name": "policy.shop.example",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": site.namespace, "name": "policy"}},
        "namespaceSelector": site.selector(),
        "rules": [secrets],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let collection = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    site.api
        .create(collection, json!({"metadata": {"name": site.name}, "webhooks": [webhook]}))
        .await;

    counts_nodes(site, "policy", "webhook policy.shop.example").await;
}

async fn dns_is_not_left_on_one_node_while_its_pods_move(site: &Site) {
    let site = &site.within("kube-system").await;
    site.expose("kube-dns").await;
    counts_nodes(site, "kube-dns", "DNS").await;
}
