//! Each gets a clear error, and changes nothing.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, samples};
use serde_json::json;

use crate::fixture::{Fixture, said};

#[tokio::test(start_paused = true)]
async fn a_hop_that_skips_a_minor_or_goes_down_is_refused() {
    for (target, words) in [
        ("1.35.0", ["would skip a minor version", "upgrade to 1.34 first"]),
        ("1.33.1", ["newer than 1.33.1", "rollback"]),
    ] {
        let fixture = Fixture::with("minimal", |sample| {
            *sample = samples::get_at("minimal", "1.33.4", target).unwrap()
        });
        fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &words);
    }
}

#[tokio::test(start_paused = true)]
async fn templates_for_another_version_or_cluster_are_refused() {
    let fixture = Fixture::of("minimal");
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("version", "1.34.4")]).await,
        &["are for 1.34.3, not 1.34.4"],
    );
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("version", "1.34")]).await,
        &["1.34 is not a full version"],
    );
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("template_dir", "nowhere")]).await,
        &["nowhere/azuredeploy.json"],
    );
    fixture.edit_file("after/apimodel.json", |model| {
        model["properties"]["certificateProfile"]["caCertificate"] = json!("made afresh")
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["not for this cluster", "certificateProfile.caCertificate"],
    );
}

#[tokio::test(start_paused = true)]
async fn the_kubeconfig_of_another_cluster_is_refused() {
    let fixture = Fixture::of("minimal");
    fixture.edit_file("after/azuredeploy.json", |template| {
        template["parameters"]["nameSuffix"]["defaultValue"] = json!("99999999")
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["no control-plane node named k8s-master-99999999-INDEX", "--kubeconfig"],
    );
}

#[tokio::test(start_paused = true)]
async fn wrong_connection_flags_are_named() {
    type Change = fn(&mut replank_aks_engine::Settings);
    let cases: [(Change, &str); 4] = [
        (|it| it.client_secret = Some("a-wrong-secret".into()), "--client-secret"),
        (|it| it.resource_group = Some("elsewhere".into()), "--resource-group"),
        (
            |it| it.subscription = Some("00000000-0000-0000-0000-000000000000".into()),
            "--subscription-id",
        ),
        (|it| it.azure_env = Some("AzureMoonCloud".into()), "--azure-env"),
    ];
    for (change, flag) in cases {
        for sample in ["minimal", "one-master"] {
            let mut fixture = Fixture::of(sample);
            fixture.change_flags(change);
            let outcome = fixture.upgrade(&[]).await;
            assert!(
                outcome.status != Status::Succeeded && said(&outcome).contains(flag),
                "{}",
                said(&outcome)
            );
            assert!(
                fixture.changes().is_empty()
                    && fixture.twin().elapsed().as_secs() < 5
                    && !said(&outcome).contains("a-wrong-secret")
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_that_never_answers_is_given_up_on_soon() {
    let fixture = Fixture::of("minimal");
    let outcome = fixture
        .inject(Fault::ApiOutage { duration: std::time::Duration::from_secs(3600) })
        .upgrade(&[])
        .await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["the Kubernetes API did not answer", "--kubeconfig"],
    );
    assert!(fixture.changes().is_empty() && fixture.twin().elapsed().as_secs() < 60);
}
