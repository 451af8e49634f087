fn detect(ctx) {
    addon::running_version("Deployment", "metrics-server", "metrics-server")
}

fn target(ctx) {
    addon::image_version(addon::image(objects(ctx), "metrics-server"))
}

// The whole manifest, since the new version needs other flags.
fn apply_all(ctx) {
    kube::apply(objects(ctx), #{ replace: true });
}

fn serves(ctx) {
    detect(ctx) == ctx.to && addon::is_rolled_out("Deployment", "metrics-server")
}

private fn objects(ctx) {
    addon::manifest(ctx.manifest ?? throw "give the input `manifest`")
}
