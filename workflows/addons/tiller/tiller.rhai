const NAME = "tiller-deploy";
const SYSTEM = #{ namespace: "kube-system" };

fn detect(ctx) {
    addon::running_version("Deployment", global::NAME, "tiller")
}

fn target(ctx) {
    addon::image_version(image(ctx))
}

fn can_be_set(ctx) {
    if target(ctx) != ctx.to {
        throw `the image ${image(ctx)} is not Tiller ${ctx.to}`;
    }
    if is_reconciled() && "image" in ctx.values {
        throw "the addon manager reconciles Tiller, and would revert the image; set it in the apimodel";
    }
}

fn set_image(ctx) {
    // The addon manager then does it, from the new control plane's file.
    if !is_reconciled() {
        addon::set_image("Deployment", global::NAME, #{ tiller: image(ctx) });
    }
}

fn runs_it(ctx) {
    if detect(ctx) < ctx.to || !addon::is_rolled_out("Deployment", global::NAME) {
        wait(`Tiller ${ctx.to} to be ready`);
    }
    true
}

private fn is_reconciled() {
    addon::is_reconciled(kube::get("Deployment", global::NAME, global::SYSTEM))
}

private fn image(ctx) {
    if "image" in ctx.values {
        return ctx.values.image;
    }
    if ctx.manifest == () {
        throw "there is no new image: give `manifest`, or `values` with an `image`";
    }
    addon::image(addon::manifest(ctx.manifest), "tiller")
}
