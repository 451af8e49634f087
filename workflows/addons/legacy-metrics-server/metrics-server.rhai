const NAME = "metrics-server";

fn detect(ctx) {
    addon::running_version("Deployment", global::NAME, global::NAME)
}

fn target(ctx) {
    let manifest = ctx.manifest ?? throw "there is no new manifest: give `manifest`, or templates that have it";
    let wanted = version_in(addon::manifest(manifest));
    if is_legacy(wanted) { detect(ctx) } else { wanted }
}

fn delete_old(ctx) {
    let live = kube::get("Deployment", global::NAME, #{ namespace: "kube-system" });
    if live != () && is_legacy(version_in([live])) {
        // The role goes first, since the Deployment tells whether there is anything left to do.
        kube::delete("ClusterRole", "system:metrics-server", #{ despite_addon_manager: true });
        let options = #{ namespace: "kube-system", uid: live.metadata.uid, despite_addon_manager: true };
        kube::delete("Deployment", global::NAME, options);
    }
}

fn is_made_again(ctx) {
    let running = detect(ctx);
    if running == () || running < ctx.to || !addon::is_rolled_out("Deployment", global::NAME) {
        wait(`the addon manager to start metrics-server ${ctx.to}`);
    }
    true
}

private fn version_in(objects) {
    addon::image_version(addon::image(objects, global::NAME))
}

private fn is_legacy(release) {
    release < version("0.3")
}
