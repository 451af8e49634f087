const SYSTEM = #{ namespace: "kube-system" };
// For an annotation, which the addon manager leaves alone, and for an object whose file is gone.
const DESPITE = #{ namespace: "kube-system", despite_addon_manager: true };
const RESOLVER = " . /etc/resolv.conf";

fn detect(ctx) {
    let servers = servers();
    let has_coredns = servers.some(|it| it.metadata.name == "coredns");
    if !servers.some(is_kube_dns) {
        return if has_coredns { version("2.0") };
    }
    let corefile = if has_coredns { live_corefile() };
    version(if corefile != () && with_settings(corefile) == corefile { "1.1" } else { "1.0" })
}

fn can_carry_over(ctx) {
    let objects = coredns(ctx);
    let config = named(objects, "ConfigMap");
    let corefile = with_settings(config.data.Corefile);
    if corefile != config.data.Corefile && addon::is_reconciled(config) {
        throw "the addon manager reconciles the Corefile, and would drop kube-dns's stub domains and upstream servers; put them into its file";
    }
    require_the_service_selects(named(objects, "Deployment"));
    if ctx.manifest == () && live("Deployment") == () {
        require_ready(corefile, ctx.values.image);
    }
    if "federations" in settings() {
        throw "the ConfigMap kube-system/kube-dns has `federations`, which are not carried over; remove the key";
    }
    // Only what is added to the Corefile is judged.
    let own = config.data.Corefile.split("\n");
    for line in corefile.split("\n").filter(|line| line !in own) {
        let parts = line.split();
        if parts.len() > 1 && parts[0] in ["forward", "proxy"] {
            require_addresses(parts.extract(2).filter(|it| it != "{"));
        }
    }
}

fn start_coredns(ctx) {
    let is_new = live("Deployment") == ();
    let objects = coredns(ctx);
    let config = named(objects, "ConfigMap");
    let corefile = with_settings(config.data.Corefile);
    if live("ConfigMap") == () {
        config.data.Corefile = corefile;
        kube::apply([config]);
    } else if corefile != config.data.Corefile {
        // A running CoreDNS need not read its file again. The note comes first, so that a crash loses no restart.
        ctx.notes.restart = addon::note("restart", !is_new);
        kube::patch("ConfigMap", "coredns", #{ data: #{ Corefile: corefile } }, global::SYSTEM);
    }
    if is_new {
        // The Service is never written, so it keeps its address. The Deployment goes last, as the sign that all is there.
        let rest = objects.filter(|it| it.kind != "Service" && (it.kind != "ConfigMap" || it.metadata.name != "coredns"));
        kube::apply(rest.filter(|it| it.kind != "Deployment") + rest.filter(|it| it.kind == "Deployment"));
    } else if ctx.notes.get("restart") ?? false {
        let annotations = #{ "replank/restarted": `${now()}` };
        kube::patch("Deployment", "coredns", #{ spec: #{ template: #{ metadata: #{ annotations: annotations } } } }, global::DESPITE);
    }
    addon::note("restart", ());
}

fn coredns_serves(ctx) {
    let coredns = live("Deployment");
    require_the_service_selects(coredns);
    if (coredns.status.get("readyReplicas") ?? 0) == 0 || !addon::is_rolled_out("Deployment", "coredns") {
        wait("CoreDNS to be ready");
    }
    true
}

fn remove_kube_dns(ctx) {
    let coredns = live("Deployment");
    require_the_service_selects(coredns);
    wait_until("CoreDNS to be ready", || addon::is_rolled_out("Deployment", "coredns"));
    if coredns.spec.replicas == 0 {
        throw "CoreDNS has no replicas, so kube-dns has to stay";
    }
    for old in servers().filter(is_kube_dns) {
        kube::delete("Deployment", old.metadata.name, global::DESPITE);
    }
    // The addon manager's round is a minute.
    sleep("70s");
}

fn stays_away(ctx) {
    if servers().some(is_kube_dns) {
        throw "the addon manager has made kube-dns again, since a master still has its file; upgrade the masters first";
    }
    coredns_serves(ctx)
}

// What runs already, and otherwise the manifest.
private fn coredns(ctx) {
    let deployment = live("Deployment");
    let config = live("ConfigMap");
    if deployment != () && config != () {
        return [deployment, config];
    }
    if ctx.manifest == () && "image" !in ctx.values {
        throw "there is no CoreDNS to start: give `manifest`, or `values` with an `image`";
    }
    let old = servers().find(is_kube_dns);
    let values = #{ domain: domain_of(old), replicas: old.spec.replicas } + ctx.values;
    let objects = addon::manifest(ctx.manifest ?? ctx.manifests["coredns.yaml"], #{ values: values });
    if config != () {
        objects[objects.index_of(|it| it.kind == "ConfigMap" && it.metadata.name == "coredns")] = config;
    }
    objects
}

// A zone that the Corefile has already is the operator's own, and stays.
private fn with_settings(corefile) {
    let data = settings();
    // CoreDNS before 1.5 may still say `proxy`.
    let verb = if corefile.contains("proxy .") { "proxy" } else { "forward" };
    let upstream = words(parse_json(data.get("upstreamNameservers") ?? "[]"));
    if upstream != "" && !corefile.contains(`${verb} .${upstream}`) {
        if !corefile.contains(verb + global::RESOLVER) {
            throw `the Corefile does not forward to /etc/resolv.conf, so it has no place for the upstream servers${upstream}; add them yourself`;
        }
        corefile.replace(verb + global::RESOLVER, `${verb} .${upstream}`);
    }
    let stubs = parse_json(data.get("stubDomains") ?? "{}");
    let zones = corefile.split();
    for zone in stubs.keys() {
        if ![zone, `${zone}.`, `${zone}:53`, `${zone}.:53`].some(|it| it in zones) {
            corefile += "\n" + words([zone]).trim() + ":53 {\n    errors\n    cache 30\n    " + verb + " ." + words(stubs[zone]) + "\n}\n";
        }
    }
    corefile
}

private fn settings() {
    kube::get("ConfigMap", "kube-dns", global::SYSTEM)?.get("data") ?? #{}
}

// kube-dns looks a server's name up. CoreDNS before 1.14.4 does not start with one, and later ones cannot find a Service by it.
private fn require_addresses(servers) {
    if servers.is_empty() {
        throw "a stub domain in the ConfigMap kube-system/kube-dns has no servers; give it one, or remove it";
    }
    for server in servers {
        if !is_address(server) {
            throw `CoreDNS forwards only to IP addresses, and ${server}, in the ConfigMap kube-system/kube-dns, is not one; put its address there`;
        }
    }
}

// With or without a port.
private fn is_address(server) {
    let parts = server.to_lower().split(":");
    if parts.len() > 2 {
        return consists_of(server.to_lower(), "0123456789abcdef.:[]");
    }
    let bytes = parts[0].split(".");
    bytes.len() == 4 && bytes.all(|it| is_number(it, 255)) && (parts.len() == 1 || is_number(parts[1], 65535))
}

private fn is_number(text, highest) {
    text.len() in 1..=5 && consists_of(text, "0123456789") && parse_int(text) <= highest
}

private fn consists_of(text, letters) {
    text.to_chars().all(|letter| letter in letters)
}

// The shipped manifest probes `ready`, since `health` answers before CoreDNS knows the cluster's Services.
private fn require_ready(corefile, image) {
    if "ready" !in corefile.split() {
        throw "the Corefile in kube-system/coredns lacks `ready`, which the readiness probe asks; add it";
    }
    // An image that is named by its digest tells no version. If it is too old, its pods never become ready.
    let given = ();
    try { given = addon::image_version(image); } catch { return; }
    if given < version("1.5.0") {
        throw `${image} cannot tell when it is ready; give CoreDNS 1.5.0 or later, or a manifest of your own`;
    }
}

// Each with a space before it. Anything but a name or an address would be read as part of the Corefile.
private fn words(list) {
    let joined = "";
    for word in list {
        for letter in word.to_lower().chars() {
            if letter !in "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]" {
                throw `${word}, in the ConfigMap kube-system/kube-dns, is neither a name nor an address`;
            }
        }
        joined += " " + word;
    }
    joined
}

private fn require_the_service_selects(deployment) {
    let service = kube::get("Service", "kube-dns", global::SYSTEM) ?? throw "there is no Service kube-system/kube-dns";
    let selector = service.spec.selector;
    let labels = deployment.spec.template.metadata.labels;
    let keys = selector.keys();
    if keys.some(|key| labels.get(key) != selector[key]) {
        throw `the Service kube-dns selects ${selector.to_json()}, which the pods of CoreDNS do not match`;
    }
}

private fn domain_of(kube_dns) {
    let container = kube_dns.spec.template.spec.containers.find(|it| it.name == "kubedns");
    let flag = (container.get("args") ?? []).find(|it| it.starts_with("--domain=")) ?? "--domain=cluster.local";
    let domain = words([flag.sub_string(9)]).trim();
    if domain.ends_with(".") { domain.sub_string(0, domain.len() - 1) } else { domain }
}

private fn named(objects, kind) {
    objects.find(|it| it.kind == kind && it.metadata.name == "coredns") ?? throw `the manifest has no ${kind} coredns`
}

private fn servers() {
    kube::list("Deployment", #{ namespace: "kube-system", labels: "k8s-app=kube-dns" })
}

private fn is_kube_dns(deployment) {
    deployment.spec.template.spec.containers.some(|it| it.name == "kubedns")
}

private fn live(kind) {
    kube::get(kind, "coredns", global::SYSTEM)
}

private fn live_corefile() {
    live("ConfigMap")?.get("data")?.get("Corefile")
}
