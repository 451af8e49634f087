// Take a node only while every replica of the StatefulSet `db` is ready, and has been for a minute.

fn before_node(ctx) {
    let set = kube::get("StatefulSet", "db", #{ namespace: "default" });
    if set == () {
        throw "there is no StatefulSet default/db";
    }
    // Kubernetes leaves out a count that is zero.
    let ready = set.status.get("readyReplicas") ?? 0;
    if ready < set.spec.replicas {
        wait(`db to be ready (${ready} of ${set.spec.replicas})`, #{ hold: "1m" });
    }
}
