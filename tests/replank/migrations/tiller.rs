//! The migration of Tiller's image.

use super::*;
use crate::samples::SampleParts;

fn tiller(tag: &str) -> Value {
    workload("Deployment", "tiller-deploy", "helm", ("tiller", &format!("tiller:{tag}")))
}

fn fixture_with(live: Value) -> Fixture {
    Fixture::with("minimal", |sample| {
        sample.description.objects.push(live);
        // As early templates have it.
        sample.give_masters(
            "kube-tiller-deployment.yaml",
            &tiller("v0")
                .to_string()
                .replace("registry.example/tiller:v0", "<kubernetesTillerSpec>"),
        );
        sample.before_mut().parameters["parameters"]["kubernetesTillerSpec"] =
            json!({"value": "registry.example/tiller:v2.8.1"});
    })
}

#[tokio::test(start_paused = true)]
async fn tiller_gets_the_image_of_the_boot_data_or_a_given_one() {
    let fixture = fixture_with(tiller("v2.5.1"));
    fixture.assert_done(&fixture.run("migrate-addon", &[("migration", "tiller")]).await);
    assert_eq!(fixture.tags("helm").await, ["v2.8.1"]);
    let given = |image| [("migration", "tiller"), ("values", image)];
    fixture.assert_done(
        &fixture.run("migrate-addon", &given("{image: 'registry.example/tiller:v2.16.1'}")).await,
    );
    assert_eq!(fixture.tags("helm").await, ["v2.16.1"]);
    let outcome =
        fixture.run("migrate-addon", &given("{image: 'registry.example/tiller:v3.0.0'}")).await;
    fixture.assert_stopped(&outcome, Status::Refused, &["no way from tiller 2.16.1 to 3.0.0"]);
}

#[tokio::test(start_paused = true)]
async fn a_tiller_that_is_reconciled_is_not_given_an_image_that_would_be_reverted() {
    let fixture = fixture_with(reconciled(tiller("v2.5.1")));
    let inputs =
        [("migration", "tiller"), ("values", "{image: 'registry.example/tiller:v2.16.1'}")];
    fixture.assert_refused_untouched(
        &fixture.run("migrate-addon", &inputs).await,
        &["would revert the image"],
    );
}
