//! Room for copies of etcd's data, and how many snapshots are kept.

use super::fixture;

const FOLDER: &str = "/var/lib/replank/etcd";

#[tokio::test(start_paused = true)]
async fn a_disk_without_room_for_kubeadms_backup_blocks() {
    let fixture = fixture();
    fixture.on("control-plane-2", "fallocate --length 19500MiB /var/large").unwrap();
    fixture
        .assert_blocked(&[], &["1 blocker", "[disk_space] control-plane-2", "500 MiB free"])
        .await;
}

#[tokio::test(start_paused = true)]
async fn no_snapshot_is_begun_that_could_fill_etcds_disk() {
    let fixture = fixture();
    fixture.on("control-plane-0", "fallocate --length 19000MiB /var/large").unwrap();
    fixture.assert_blocked(&[], &["1000 MiB free", "free some space"]).await;
}

#[tokio::test(start_paused = true)]
async fn the_newest_three_snapshots_stay_and_so_do_the_operators_own_files() {
    let fixture = fixture();
    for name in ["20200101T000000Z.db", "20210101T000000Z.db", "20220101T000000Z.db", "mine.db"] {
        fixture.put("control-plane-0", &format!("{FOLDER}/{name}"), "a snapshot");
    }
    let outcome = fixture.kubeadm_upgrade(&[("control_plane_only", "true")]).await;
    let path = outcome.outputs.get("etcd_snapshot").unwrap().get("path").unwrap().to_string();
    let names = fixture.on("control-plane-0", &format!("ls -1 -- {FOLDER}")).unwrap();
    let own = path.rsplit('/').next().unwrap();
    assert_eq!(
        Vec::from_iter(names.lines()),
        ["20210101T000000Z.db", "20220101T000000Z.db", own, "mine.db"]
    );
}
