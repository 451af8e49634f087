const SYSTEM = #{ namespace: "kube-system" };
// What stops CoreDNS from starting: a plugin, or a plugin and its option. Each has the first version that lacks it.
const DROPPED = #{
    "startup": ["1.1.1", "use `on startup`"],
    "shutdown": ["1.1.1", "use `on shutdown`"],
    "reverse": ["1.2.0", "use `template`"],
    "proxy": ["1.5.0", "use `forward`"],
    "auto no_reload": ["1.5.0", "use `reload 0`"],
    "file no_reload": ["1.5.0", "use `reload 0`"],
    "federation": ["1.7.0", "remove it"],
    "kubernetes resyncperiod": ["1.7.0", "remove it"],
    "kubernetes upstream": ["1.7.0", "remove it"],
    "auto transfer": ["1.8.0", "remove it, and add the plugin `transfer` afterwards"],
    "file transfer": ["1.8.0", "remove it, and add the plugin `transfer` afterwards"],
    "kubernetes transfer": ["1.8.0", "remove it, and add the plugin `transfer` afterwards"],
    "secondary transfer to": ["1.8.0", "remove it, and add the plugin `transfer` afterwards"],
    "secondary upstream": ["1.8.0", "remove it"],
    "header clear": ["1.12.4", "use `response clear`"],
    "header set": ["1.12.4", "use `response set`"],
};
// From this version on it watches EndpointSlices, and without the right it never learns of any Service.
const FIRST_WITH_SLICES = "1.8.1";
const SLICES_ROLE = "system:coredns:endpointslices";

fn detect(ctx) {
    addon::running_version("Deployment", "coredns", "coredns")
}

// One that is reconciled needs no hop: the addon manager takes it to the new control plane's file.
fn target(ctx) {
    if is_reconciled() { detect(ctx) } else { addon::image_version(image(ctx)) }
}

fn knows_the_corefile(ctx) {
    if addon::image_version(image(ctx)) != ctx.to {
        throw `the image ${image(ctx)} is not CoreDNS ${ctx.to}`;
    }
    let dropped = global::DROPPED;
    let findings = [];
    for config in config_maps() {
        let used = (config.get("data") ?? #{}).values().reduce(|all, text| all + directives(text), []);
        for name in dropped.keys() {
            if name in used && ctx.to >= version(dropped[name][0]) {
                findings.push(#{
                    severity: "blocker",
                    problem: `the Corefile uses "${name}", which CoreDNS ${ctx.to} no longer has`,
                    remedy: `in the ConfigMap kube-system/${config.metadata.name}, ${dropped[name][1]}`,
                });
            }
        }
    }
    findings
}

fn set_image(ctx) {
    if is_reconciled() {
        return;
    }
    if ctx.to >= version(global::FIRST_WITH_SLICES) {
        allow_endpoint_slices();
    }
    addon::set_image("Deployment", "coredns", #{ coredns: image(ctx) });
}

fn serves(ctx) {
    if detect(ctx) < ctx.to || !addon::is_rolled_out("Deployment", "coredns") {
        wait(`CoreDNS ${ctx.to} to be ready`);
    }
    true
}

// The Corefile's, and those that it may import from. The new control plane's file replaces one that is reconciled.
private fn config_maps() {
    let names = ["coredns"];
    for volume in pod().get("volumes") ?? [] {
        let name = volume.get("configMap")?.get("name");
        if name != () && name !in names {
            names.push(name);
        }
    }
    let configs = [];
    for name in names {
        let config = kube::get("ConfigMap", name, global::SYSTEM);
        if config != () && !addon::is_reconciled(config) {
            configs.push(config);
        }
    }
    configs
}

// Each directive's name, alone and after the name of the block that it is in, and that with its first argument.
private fn directives(corefile) {
    let found = [];
    let blocks = [""];
    for line in corefile.split("\n") {
        let words = [];
        for word in line.split("#")[0].split() {
            if word == "{" {
                blocks.push(words.get(0) ?? "");
                words = [];
            } else if word == "}" {
                blocks.truncate(max(1, blocks.len() - 1));
                words = [];
            } else {
                words.push(word);
                if words.len() == 1 {
                    found += [word, `${blocks[-1]} ${word}`];
                } else if words.len() == 2 {
                    found.push(`${blocks[-1]} ${words[0]} ${word}`);
                }
            }
        }
    }
    found
}

// In a role of its own, since the addon manager may put `system:coredns` back.
private fn allow_endpoint_slices() {
    let account = #{ kind: "ServiceAccount", name: pod().get("serviceAccountName") ?? "default", namespace: "kube-system" };
    for binding in kube::list("ClusterRoleBinding") {
        let subjects = binding.get("subjects") ?? [];
        if subjects.some(|it| it.kind == account.kind && it.name == account.name && it.get("namespace") == account.namespace) {
            let rules = kube::get("ClusterRole", binding.roleRef.name)?.get("rules") ?? [];
            if rules.some(|rule| allows_endpoint_slices(rule)) {
                return;
            }
        }
    }
    let group = "rbac.authorization.k8s.io";
    let common = #{ apiVersion: group + "/v1", metadata: #{ name: global::SLICES_ROLE } };
    let rule = #{ apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: ["list", "watch"] };
    let role = #{ apiGroup: group, kind: "ClusterRole", name: global::SLICES_ROLE };
    kube::apply([
        common + #{ kind: "ClusterRole", rules: [rule] },
        common + #{ kind: "ClusterRoleBinding", roleRef: role, subjects: [account] },
    ]);
}

private fn allows_endpoint_slices(rule) {
    let needs = [["apiGroups", "discovery.k8s.io"], ["resources", "endpointslices"], ["verbs", "list"], ["verbs", "watch"]];
    for need in needs {
        let given = rule.get(need[0]) ?? [];
        if need[1] !in given && "*" !in given {
            return false;
        }
    }
    "resourceNames" !in rule
}

private fn pod() {
    kube::get("Deployment", "coredns", global::SYSTEM).spec.template.spec
}

private fn is_reconciled() {
    addon::is_reconciled(kube::get("Deployment", "coredns", global::SYSTEM))
}

private fn image(ctx) {
    let manifest = ctx.manifest ?? throw "there is no new image: give `manifest`, or templates that have it";
    addon::image(addon::manifest(manifest), "coredns")
}
