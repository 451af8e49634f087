const SYSTEM = #{ namespace: "kube-system" };
// The directives that stop CoreDNS from starting, each with the first version that lacks it.
const DROPPED = #{ proxy: "1.5.0", upstream: "1.7.0" };

fn detect(ctx) {
    addon::running_version("Deployment", "coredns", "coredns")
}

// One that is reconciled needs no hop: the addon manager takes it to the new masters' file.
fn target(ctx) {
    if is_reconciled() { detect(ctx) } else { addon::image_version(image(ctx)) }
}

fn knows_the_corefile(ctx) {
    if addon::image_version(image(ctx)) != ctx.to {
        throw `the image ${image(ctx)} is not CoreDNS ${ctx.to}`;
    }
    let config = kube::get("ConfigMap", "coredns", global::SYSTEM);
    // The new masters' file replaces a Corefile that is reconciled.
    if config == () || addon::is_reconciled(config) {
        return;
    }
    let lines = (config.get("data")?.get("Corefile") ?? "").split("\n");
    let directives = lines.map(|line| line.split().get(0) ?? "");
    let dropped = global::DROPPED;
    let names = dropped.keys();
    let unknown = names.filter(|name| name in directives && ctx.to >= version(dropped[name]));
    unknown.map(|name| #{
        severity: "blocker",
        problem: `the Corefile uses "${name}", which CoreDNS ${ctx.to} no longer has`,
        remedy: "rewrite it in the ConfigMap kube-system/coredns",
    })
}

fn set_image(ctx) {
    if !is_reconciled() {
        addon::set_image("Deployment", "coredns", #{ coredns: image(ctx) });
    }
}

fn serves(ctx) {
    if detect(ctx) < ctx.to || !addon::is_rolled_out("Deployment", "coredns") {
        wait(`CoreDNS ${ctx.to} to be ready`);
    }
    true
}

private fn is_reconciled() {
    addon::is_reconciled(kube::get("Deployment", "coredns", global::SYSTEM))
}

private fn image(ctx) {
    let manifest = ctx.manifest ?? throw "there is no new image: give `manifest`, or templates that have it";
    addon::image(addon::manifest(manifest), "coredns")
}
