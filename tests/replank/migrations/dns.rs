//! kube-dns to CoreDNS, and CoreDNS's image.

use super::*;

const WITH_IMAGE: [(&str, &str); 2] =
    [("migration", "kube-dns"), ("values", "{image: 'registry.example/coredns:1.6.6'}")];
pub const STUBS: &str = r#"{"corp.example": ["10.1.0.4", "10.1.0.5:5353"]}"#;

pub fn kube_dns(stubs: &str) -> [Value; 3] {
    let mut server = reconciled(workload(
        "Deployment",
        "kube-dns-v20",
        "kube-dns",
        ("kubedns", "kube-dns:1.14.8"),
    ));
    server["spec"]["replicas"] = json!(2);
    server["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--domain=shop.local."]);
    let settings =
        json!({"stubDomains": stubs, "upstreamNameservers": r#"["10.2.0.1", "10.2.0.2"]"#});
    [server, config_map("kube-dns", settings), service("10.0.0.53")]
}

fn service(address: &str) -> Value {
    let spec = json!({"clusterIP": address, "selector": {"k8s-app": "kube-dns"}, "ports": [{"port": 53, "protocol": "UDP"}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kube-dns", "namespace": "kube-system"}, "spec": spec})
}

pub fn coredns(tag: &str, corefile: &str) -> [Value; 2] {
    let server =
        workload("Deployment", "coredns", "kube-dns", ("coredns", &format!("coredns:{tag}")));
    [config_map("coredns", json!({"Corefile": corefile})), server]
}

pub async fn corefile(fixture: &Fixture) -> String {
    fixture.get(&format!("{CORE}/configmaps/coredns")).await["data"]["Corefile"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn fixture_with(objects: impl IntoIterator<Item = Value>) -> Fixture {
    Fixture::with("minimal", |sample| sample.description.objects.extend(objects))
}

#[tokio::test(start_paused = true)]
async fn coredns_takes_over_the_address_the_stub_domains_and_the_upstream_servers() {
    let fixture = fixture_with(kube_dns(STUBS));
    let service = fixture.get(&format!("{CORE}/services/kube-dns")).await;
    fixture.assert_done(&fixture.run("migrate-addon", &WITH_IMAGE).await);
    let corefile = corefile(&fixture).await;
    for part in [
        "kubernetes shop.local in",
        "forward . 10.2.0.1 10.2.0.2\n",
        "corp.example:53 {",
        "forward . 10.1.0.4 10.1.0.5:5353\n",
    ] {
        assert!(corefile.contains(part), "{corefile}");
    }
    assert_eq!(fixture.tags("kube-dns").await, ["1.6.6"; 2]);
    assert_eq!(fixture.get(&format!("{CORE}/services/kube-dns")).await, service);
}

#[tokio::test(start_paused = true)]
async fn f33_a_superseded_dns_addon_goes_only_once_its_successor_serves() {
    let [config, mut server] = coredns("1.2.2", ".:53 {\n    proxy . /etc/resolv.conf\n}\n");
    server["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["false"]);
    let fixture = fixture_with(kube_dns(STUBS).into_iter().chain([config, reconciled(server)]));
    let inputs = [("migration", "kube-dns")];
    let outcome = fixture.run("migrate-addon", &inputs).await;
    assert!(said(&outcome).contains("CoreDNS to be ready"), "{outcome:?}");
    assert_eq!(fixture.tags("kube-dns").await[..2], ["1.14.8"; 2]);

    let container = json!({"name": "coredns", "image": "registry.example/coredns:1.2.2"});
    let mended = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    fixture.kube("PATCH", &format!("{APPS}/deployments/coredns"), mended).await;
    fixture.assert_done(&fixture.run("migrate-addon", &inputs).await);
    assert_eq!(fixture.tags("kube-dns").await, ["1.2.2"]);
    let corefile = corefile(&fixture).await;
    assert_eq!(
        (corefile.matches("corp.example").count(), corefile.matches("proxy . 10.").count()),
        (1, 2),
        "{corefile}"
    );
}

#[tokio::test(start_paused = true)]
async fn settings_that_cannot_be_carried_over_are_refused() {
    let fixture = fixture_with(kube_dns(r#"{"a.example": ["10.1.0.4\n}\n. {"]}"#));
    fixture.assert_refused_untouched(
        &fixture.run("migrate-addon", &WITH_IMAGE).await,
        &["neither a name nor an address"],
    );
    let fixture = fixture_with(kube_dns(STUBS));
    fixture.assert_refused_untouched(
        &fixture.run("migrate-addon", &WITH_IMAGE[..1]).await,
        &["no CoreDNS to start"],
    );
    let [config, server] = coredns("1.6.6", ".:53 {\n    forward . /etc/resolv.conf\n}\n");
    let fixture = fixture_with(kube_dns(STUBS).into_iter().chain([reconciled(config), server]));
    fixture.assert_refused_untouched(
        &fixture.run("migrate-addon", &WITH_IMAGE).await,
        &["reconciles the Corefile"],
    );
}

#[tokio::test(start_paused = true)]
async fn f31_a_dns_server_that_is_only_created_gets_the_new_image_and_keeps_its_zone() {
    let zone = "corp.example:53 {\n    forward . 10.1.0.4\n}\n";
    let fixture = Fixture::with("minimal", |sample| {
        sample.description.objects.extend(coredns("1.8.6", zone));
        sample.give_masters("coredns.yaml", &documents(&coredns("1.9.4", ".:53 {}")));
    });
    fixture.assert_done(&fixture.run("migrate-addon", &[("migration", "coredns")]).await);
    assert_eq!(
        (fixture.tags("kube-dns").await, corefile(&fixture).await),
        (vec!["1.9.4".to_owned()], zone.to_owned())
    );
}

#[tokio::test(start_paused = true)]
async fn coredns_keeps_its_image_if_it_is_reconciled_or_would_not_start_with_its_corefile() {
    let fixture = |objects: [Value; 2]| {
        Fixture::with("minimal", |sample| {
            sample.description.objects.extend(objects);
            sample.give_masters("coredns.yaml", &documents(&coredns("1.6.6", ".:53 {}")));
        })
    };
    let (inputs, old) =
        ([("migration", "coredns")], coredns("1.2.2", ".:53 {\n  proxy . 10.2.0.1\n}\n"));
    let own = fixture(old.clone());
    own.assert_refused_untouched(&own.run("migrate-addon", &inputs).await, &["uses \"proxy\""]);
    let managed = fixture(old.map(reconciled));
    assert_eq!(
        managed.assert_done(&managed.run("migrate-addon", &inputs).await)["hops"],
        json!([])
    );
}

#[tokio::test(start_paused = true)]
async fn only_addresses_are_forwarded_to_and_the_probe_asks_ready() {
    for (servers, words) in [
        (r#"["ns1.corp.example"]"#, "ns1.corp.example, in the ConfigMap"),
        (r#"["10.1.0.4", "consul.default.svc:8600"]"#, "only to IP addresses"),
        (r#"["10.1.0.400"]"#, "only to IP addresses"),
        ("[]", "has no servers"),
    ] {
        let fixture = fixture_with(kube_dns(&format!(r#"{{"corp.example": {servers}}}"#)));
        fixture
            .assert_refused_untouched(&fixture.run("migrate-addon", &WITH_IMAGE).await, &[words]);
    }
    let fixture = fixture_with(kube_dns(r#"{"corp.example": ["fd00::4", "[fd00::5]:5353"]}"#));
    let too_old = [WITH_IMAGE[0], ("values", "{image: 'registry.example/coredns:1.4.0'}")];
    fixture.assert_refused_untouched(
        &fixture.run("migrate-addon", &too_old).await,
        &["1.5.0 or later"],
    );

    fixture.assert_done(&fixture.run("migrate-addon", &WITH_IMAGE).await);
    let server = fixture.get(&format!("{APPS}/deployments/coredns")).await;
    let probe = &server["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["httpGet"];
    assert_eq!((&probe["path"], &probe["port"]), (&json!("/ready"), &json!(8181)));
    assert!(corefile(&fixture).await.contains("\n    ready\n"));
}

const ONLY_COREDNS: [(&str, &str); 1] = [("migration", "coredns")];

fn going_to(tag: &str, objects: impl IntoIterator<Item = Value>) -> Fixture {
    Fixture::with("minimal", |sample| {
        sample.description.objects.extend(objects);
        sample.give_masters("coredns.yaml", &documents(&coredns(tag, ".:53 {}")));
    })
}

#[tokio::test(start_paused = true)]
async fn what_the_new_coredns_would_not_start_with_is_refused() {
    let corefile = ".:53 {\n  kubernetes cluster.local {\n    resyncperiod 5m\n    upstream\n    \
                    transfer to *\n  }\n  import conf.d/*\n}\n";
    let [config, mut server] = coredns("1.6.6", corefile);
    server["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "custom", "configMap": {"name": "coredns-custom"}}]);
    let imported =
        config_map("coredns-custom", json!({"Corefile": "federation {\n  a a.example\n}"}));
    let fixture = going_to("1.8.0", [config, server, imported]);
    let words = [
        "kubernetes resyncperiod",
        "kubernetes upstream",
        "kubernetes transfer",
        "\"federation\"",
        "kube-system/coredns-custom",
    ];
    fixture.assert_refused_untouched(&fixture.run("migrate-addon", &ONLY_COREDNS).await, &words);

    let still_taken = ".:53 {\n  file db {\n    upstream\n  }\n  # proxy . 10.2.0.1\n  \
                       secondary a.example { transfer from 10.1.0.4 }\n  transfer {\n    to *\n  }\n}\n";
    let fixture = going_to("1.9.4", coredns("1.8.0", still_taken));
    fixture.assert_done(&fixture.run("migrate-addon", &ONLY_COREDNS).await);
}

#[tokio::test(start_paused = true)]
async fn coredns_gets_the_right_to_list_endpoint_slices_if_it_lacks_it() {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    const ADDED: &str = "system:coredns:endpointslices";
    let account = json!([{"kind": "ServiceAccount", "name": "dns", "namespace": "kube-system"}]);
    for (tag, resource, is_added) in
        [("1.8.0", "endpoints", false), ("1.8.1", "endpoints", true), ("1.8.1", "*", false)]
    {
        let [config, mut server] = coredns("1.7.0", ".:53 {\n  kubernetes\n}\n");
        server["spec"]["template"]["spec"]["serviceAccountName"] = json!("dns");
        let role = json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "dns"},
            "rules": [{"apiGroups": ["*"], "resources": [resource], "verbs": ["list", "watch"]}]});
        let binding = json!({"apiVersion": RBAC, "kind": "ClusterRoleBinding", "metadata": {"name": "dns"},
            "roleRef": {"kind": "ClusterRole", "name": "dns"}, "subjects": account});
        let fixture = going_to(tag, [config, server, role, binding]);
        fixture.assert_done(&fixture.run("migrate-addon", &ONLY_COREDNS).await);

        let bindings = format!("/apis/{RBAC}/clusterrolebindings");
        assert_eq!(fixture.names(&bindings).await.contains(&ADDED.to_owned()), is_added, "{tag}");
        if is_added {
            assert_eq!(fixture.get(&format!("{bindings}/{ADDED}")).await["subjects"], account);
            let role = fixture.get(&format!("/apis/{RBAC}/clusterroles/{ADDED}")).await;
            assert_eq!(role["rules"][0]["resources"], json!(["endpointslices"]));
        }
    }
}
