//! Snapshots of etcd disks. Each rebuild takes one, and the first of an upgrade is the one that stays.

use std::time::Duration;

use replank_engine::{StepError, Version};

use super::site::Site;
use crate::clients::arm::{Arm, Resource, ResourceId};
use crate::decide::names::Slot;
use crate::decide::record::{TAKEN, VERSION, VM, tag};

const SNAPSHOT_LIMIT: Duration = Duration::from_secs(30 * 60);

/// This cluster's snapshots from the upgrade to `target`, oldest first.
pub(super) async fn of_upgrade(
    arm: &Arm,
    suffix: &str,
    target: &Version,
) -> Result<Vec<Resource>, StepError> {
    let mut snapshots = arm.list_snapshots().await?;
    snapshots.retain(|snapshot| {
        let of_this_cluster =
            tag(&snapshot.tags, VM).and_then(Slot::parse).is_some_and(|slot| slot.suffix == suffix);
        of_this_cluster
            && tag(&snapshot.tags, TAKEN).is_some()
            && tag(&snapshot.tags, VERSION) == Some(&target.to_string())
    });
    snapshots.sort_by_key(|snapshot| tag(&snapshot.tags, TAKEN).map(str::to_owned));
    Ok(snapshots)
}

impl Site<'_> {
    pub fn snapshot_name(&self, vm_id: &str) -> String {
        format!("replank-etcd-{}-{}", self.name, vm_id.chars().take(8).collect::<String>())
    }

    /// Only while the disk is detached: Hub promises nothing of a running VM's snapshot.
    pub async fn take_snapshot(
        &self,
        etcd_disk: &ResourceId,
        vm_id: &str,
        target: &Version,
    ) -> Result<(), StepError> {
        let name = self.snapshot_name(vm_id);
        let disk = self.disk(etcd_disk).ok_or_else(|| {
            StepError::failed(format!("the etcd disk {} is gone", etcd_disk.name()))
        })?;
        let earlier = self
            .arm
            .list_snapshots()
            .await?
            .into_iter()
            .find(|snapshot| snapshot.name.eq_ignore_ascii_case(&name));
        let taken = self.context.clock().now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let tags = [(VM, self.name.clone()), (VERSION, target.to_string()), (TAKEN, taken)];
        let tags = earlier.map_or_else(
            || tags.map(|(key, value)| (key.to_owned(), value)).into(),
            |earlier| earlier.tags,
        );
        self.arm.create_snapshot(&name, disk, &tags, SNAPSHOT_LIMIT).await.map_err(|error| {
            StepError::from(error)
                .help("if the site is short of disk quota, run again with --no-etcd-snapshot")
        })
    }
}
