//! No workflow can talk the destructive steps out of their guards.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};

use crate::fixture::Fixture;

fn drain(fixture: &Fixture, vm: &str) -> String {
    format!("  drain-{vm}: {{ uses: kube/drain, with: {{ node: {} }} }}\n", fixture.vm(vm))
}

fn recreate(fixture: &Fixture, vm: &str, needs: &str) -> String {
    let with = format!(
        "templates: TEMPLATES, name: {}, vm_id: {}",
        fixture.vm(vm),
        fixture.machine(vm).unwrap().vm_id
    );
    format!(
        "  recreate-{vm}: {{ uses: aks-engine/recreate-vm, needs: [{needs}], with: {{ {with} }} }}\n"
    )
}

fn delete(name: &str, vm_id: &str) -> String {
    format!(
        "  delete: {{ uses: aks-engine/delete-vm, with: {{ name: {name}, vm_id: {vm_id} }} }}\n"
    )
}

#[tokio::test(start_paused = true)]
async fn a_master_that_quorum_needs_is_not_taken() {
    for (sample, dead) in
        [("minimal", &["master-2"][..]), ("five-masters", &["master-3", "master-4"])]
    {
        let fixture = Fixture::of(sample);
        dead.iter()
            .for_each(|vm| fixture.twin().inject(Fault::EtcdMemberDown { vm: fixture.vm(vm) }));
        let outcome = fixture
            .steps(
                &[drain(&fixture, "master-0"), recreate(&fixture, "master-0", "drain-master-0")]
                    .concat(),
            )
            .await;
        fixture.assert_stopped(&outcome, Status::Failed, &["cannot be taken down", "quorum needs"]);
        assert_eq!(fixture.rehearsal.replaced(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn masters_go_one_at_a_time_even_where_quorum_could_spare_two() {
    let fixture = Fixture::of("five-masters");
    let drains = "drain-master-0, drain-master-1";
    let steps = ["master-0", "master-1"]
        .map(|vm| [drain(&fixture, vm), recreate(&fixture, vm, drains)].concat());
    fixture.steps(&steps.concat()).await;
    assert!(!fixture.rehearsal.replaced().is_empty());
    assert_eq!(fixture.twin().fewest_ready("master"), 4);
}

#[tokio::test(start_paused = true)]
async fn a_vm_is_not_deleted_for_a_template_that_azure_rejects() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::RejectTemplate { message: "no value for 'x'".into() });
    let outcome = fixture
        .steps(
            &[drain(&fixture, "master-0"), recreate(&fixture, "master-0", "drain-master-0")]
                .concat(),
        )
        .await;
    fixture.assert_stopped(&outcome, Status::Failed, &["no value for 'x'"]);
    assert_eq!(fixture.rehearsal.replaced(), []);
}

#[tokio::test(start_paused = true)]
async fn only_a_drained_agent_of_this_cluster_is_deleted() {
    let fixture = Fixture::of("three-masters");
    for machine in fixture.twin().machines() {
        let reason = match machine.pool.as_deref() {
            None => "is not the name of a control-plane node or a worker of this cluster",
            Some("master") => "is a control-plane node",
            Some(_) => "is not drained",
        };
        fixture.assert_refused_untouched(
            &fixture.steps(&delete(&machine.name, &machine.vm_id)).await,
            &[reason],
        );
    }
    fixture.assert_refused_untouched(
        &fixture.steps(&recreate(&fixture, "web-0", "")).await,
        &["is not drained"],
    );
    assert_eq!(
        fixture.steps(&delete(&fixture.vm("web-0"), "an-earlier-vm")).await.status,
        Status::Succeeded
    );
    assert_eq!(fixture.changes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn no_master_is_made_with_an_empty_disk_and_no_agent_over_another() {
    let fixture = Fixture::of("minimal");
    let create = |vm| {
        format!(
            "  create: {{ uses: aks-engine/create-vm, with: {{ templates: TEMPLATES, name: {} }} }}",
            fixture.vm(vm)
        )
    };
    fixture.assert_refused_untouched(
        &fixture.steps(&create("master-3")).await,
        &["needs its etcd disk"],
    );
    fixture.assert_refused_untouched(
        &fixture.steps(&create("web-0")).await,
        &["is not the one that was planned for"],
    );
    for _twice in 0..2 {
        assert_eq!(
            (fixture.steps(&create("web-5")).await.status, fixture.twin().vms_made()),
            (Status::Succeeded, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_way_back_is_not_discarded_before_the_new_vm_is_ready() {
    let fixture = Fixture::of("minimal");
    let with = format!("templates: TEMPLATES, name: {}", fixture.vm("web-0"));
    let discard = format!(
        "  discard: {{ uses: aks-engine/discard-old-disks, needs: recreate-web-0, with: {{ {with} }} }}"
    );
    fixture.inject(Fault::NodeNeverJoins { vm: "web".into() });
    let outcome = fixture
        .steps(
            &[drain(&fixture, "web-0"), recreate(&fixture, "web-0", "drain-web-0"), discard]
                .concat(),
        )
        .await;
    fixture.assert_stopped(&outcome, Status::Failed, &["may yet have to be brought back"]);
    assert!(fixture.machine("web-0").unwrap().ready);
}

#[tokio::test(start_paused = true)]
async fn a_404_that_names_no_node_does_not_pass_for_a_node_that_is_gone() {
    let fixture = Fixture::of("minimal");
    let agent = fixture.machine("web-0").unwrap();
    fixture.inject(Fault::Request {
        method: "GET".into(),
        path_contains: format!("/nodes/{}", agent.name),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(404),
    });
    let outcome = fixture.steps(&delete(&agent.name, &agent.vm_id)).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["Kubernetes answered 404"]);
    assert_eq!(fixture.changes(), [""; 0]);
}
