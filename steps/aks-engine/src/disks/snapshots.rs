//! Snapshots of etcd disks. Each rebuild takes one, and one of each upgrade stays.

use std::time::Duration;

use replank_engine::{StepError, Version};

use crate::azure::{Arm, Resource, ResourceId};
use crate::inventory::record::{DeletionReason, Record, TAKEN, VERSION, VM, tag};
use crate::names::Slot;
use crate::vm::guarded::GuardedVm;

const SNAPSHOT_LIMIT: Duration = Duration::from_secs(30 * 60);

/// This cluster's snapshots from the upgrade to `target`, oldest first.
pub(crate) async fn of_upgrade(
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

/// The latest of the control-plane node that went first: the data as it was just before the new version touched it.
pub(crate) fn keeper(oldest_first: &[Resource]) -> Option<&Resource> {
    let first_master = tag(&oldest_first.first()?.tags, VM);
    oldest_first.iter().rfind(|snapshot| tag(&snapshot.tags, VM) == first_master)
}

impl GuardedVm<'_> {
    /// One name for each deletion, so that a retry finds its snapshot and a later night takes a new one.
    pub fn snapshot_name(&self, record: &Record, target: &Version) -> String {
        format!(
            "replank-etcd-{}-{target}-{}",
            self.name,
            record.deleted_id.chars().take(8).collect::<String>()
        )
    }

    /// Only while the disk is detached: Hub promises nothing of a running VM's snapshot.
    pub async fn take_snapshot(
        &self,
        etcd_disk: &ResourceId,
        target: &Version,
    ) -> Result<(), StepError> {
        let record =
            self.kept_disks().find(|(_, record)| record.reason == DeletionReason::Recreated);
        let name = record.map_or_else(
            || format!("replank-etcd-{}-{target}", self.name),
            |(_, record)| self.snapshot_name(&record, target),
        );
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
