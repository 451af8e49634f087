const NAME = "kube-proxy";
const SYSTEM = #{ namespace: "kube-system" };

// One that the addon manager does not keep is the operator's own, whatever its image's tag says.
fn detect(ctx) {
    let live = kube::get("DaemonSet", global::NAME, global::SYSTEM);
    if live != () && addon::is_reconciled(live) {
        addon::running_version("DaemonSet", global::NAME, global::NAME)
    }
}

// Early manifests leave the image for the master to fill in, so the selector tells instead.
fn target(ctx) {
    let live = kube::get("DaemonSet", global::NAME, global::SYSTEM);
    if live == () || has_old_selector(ctx, live) { version("1.16") } else { detect(ctx) }
}

fn delete_old(ctx) {
    let live = kube::get("DaemonSet", global::NAME, global::SYSTEM);
    if live != () && has_old_selector(ctx, live) {
        let options = #{ namespace: "kube-system", uid: live.metadata.uid, despite_addon_manager: true };
        kube::delete("DaemonSet", global::NAME, options);
    }
}

fn is_made_again(ctx) {
    let running = detect(ctx);
    if running == () || running < ctx.to || !addon::is_rolled_out("DaemonSet", global::NAME) {
        wait("the addon manager to start the new kube-proxy");
    }
    true
}

private fn has_old_selector(ctx, live) {
    let manifest = ctx.manifest ?? throw "there is no new manifest: give `manifest`, or templates that have it";
    let wanted = addon::manifest(manifest).find(|it| it.kind == "DaemonSet");
    let selector = (wanted ?? throw "the manifest has no DaemonSet").spec.get("selector");
    selector != () && selector != live.spec.selector
}
