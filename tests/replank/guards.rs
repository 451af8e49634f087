//! No workflow can talk the destructive steps out of their guards.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};

use crate::stage::Stage;

fn drain(stage: &Stage, vm: &str) -> String {
    format!("  drain-{vm}: {{ uses: kube/drain, with: {{ node: {} }} }}\n", stage.vm(vm))
}

fn recreate(stage: &Stage, vm: &str, needs: &str) -> String {
    let with = format!(
        "templates: TEMPLATES, name: {}, vm_id: {}",
        stage.vm(vm),
        stage.machine(vm).unwrap().vm_id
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
        let stage = Stage::of(sample);
        dead.iter().for_each(|vm| stage.twin().inject(Fault::EtcdMemberDown { vm: stage.vm(vm) }));
        let outcome = stage
            .steps(
                &[drain(&stage, "master-0"), recreate(&stage, "master-0", "drain-master-0")]
                    .concat(),
            )
            .await;
        stage.assert_stopped(&outcome, Status::Failed, &["cannot be taken down", "quorum needs"]);
        assert_eq!(stage.rehearsal.replaced(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn masters_go_one_at_a_time_even_where_quorum_could_spare_two() {
    let stage = Stage::of("five-masters");
    let drains = "drain-master-0, drain-master-1";
    let steps = ["master-0", "master-1"]
        .map(|vm| [drain(&stage, vm), recreate(&stage, vm, drains)].concat());
    stage.steps(&steps.concat()).await;
    assert!(!stage.rehearsal.replaced().is_empty());
    assert_eq!(stage.twin().fewest_ready("master"), 4);
}

#[tokio::test(start_paused = true)]
async fn a_vm_is_not_deleted_for_a_template_that_azure_rejects() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::RejectTemplate { message: "no value for 'x'".into() });
    let outcome = stage
        .steps(
            &[drain(&stage, "master-0"), recreate(&stage, "master-0", "drain-master-0")].concat(),
        )
        .await;
    stage.assert_stopped(&outcome, Status::Failed, &["no value for 'x'"]);
    assert_eq!(stage.rehearsal.replaced(), []);
}

#[tokio::test(start_paused = true)]
async fn only_a_drained_agent_of_this_cluster_is_deleted() {
    let stage = Stage::of("three-masters");
    for machine in stage.twin().machines() {
        let reason = match machine.pool.as_deref() {
            None => "is not the name of a control-plane node or a worker of this cluster",
            Some("master") => "is a control-plane node",
            Some(_) => "is not drained",
        };
        stage.assert_refused_untouched(
            &stage.steps(&delete(&machine.name, &machine.vm_id)).await,
            &[reason],
        );
    }
    stage.assert_refused_untouched(
        &stage.steps(&recreate(&stage, "web-0", "")).await,
        &["is not drained"],
    );
    assert_eq!(
        stage.steps(&delete(&stage.vm("web-0"), "an-earlier-vm")).await.status,
        Status::Succeeded
    );
    assert_eq!(stage.changes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn no_master_is_made_with_an_empty_disk_and_no_agent_over_another() {
    let stage = Stage::of("minimal");
    let create = |vm| {
        format!(
            "  create: {{ uses: aks-engine/create-vm, with: {{ templates: TEMPLATES, name: {} }} }}",
            stage.vm(vm)
        )
    };
    stage.assert_refused_untouched(
        &stage.steps(&create("master-3")).await,
        &["needs its etcd disk"],
    );
    stage.assert_refused_untouched(
        &stage.steps(&create("web-0")).await,
        &["is not the one that was planned for"],
    );
    for _twice in 0..2 {
        assert_eq!(
            (stage.steps(&create("web-5")).await.status, stage.twin().vms_made()),
            (Status::Succeeded, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_way_back_is_not_discarded_before_the_new_vm_is_ready() {
    let stage = Stage::of("minimal");
    let with = format!("templates: TEMPLATES, name: {}", stage.vm("web-0"));
    let discard = format!(
        "  discard: {{ uses: aks-engine/discard-old-disks, needs: recreate-web-0, with: {{ {with} }} }}"
    );
    stage.inject(Fault::NodeNeverJoins { vm: "web".into() });
    let outcome = stage
        .steps(
            &[drain(&stage, "web-0"), recreate(&stage, "web-0", "drain-web-0"), discard].concat(),
        )
        .await;
    stage.assert_stopped(&outcome, Status::Failed, &["may yet have to be brought back"]);
    assert!(stage.machine("web-0").unwrap().ready);
}

#[tokio::test(start_paused = true)]
async fn a_404_that_names_no_node_does_not_pass_for_a_node_that_is_gone() {
    let stage = Stage::of("minimal");
    let agent = stage.machine("web-0").unwrap();
    stage.inject(Fault::Request {
        method: "GET".into(),
        path_contains: format!("/nodes/{}", agent.name),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(404),
    });
    let outcome = stage.steps(&delete(&agent.name, &agent.vm_id)).await;
    stage.assert_stopped(&outcome, Status::Failed, &["Kubernetes answered 404"]);
    assert_eq!(stage.changes(), [""; 0]);
}
