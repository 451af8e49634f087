//! `kube/record-baseline`.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, ReplicationController};
use kube::{Resource, ResourceExt};
use replank_engine::{Context, Effect, Step, StepError, Version};

use crate::records::operation::owner;
use crate::records::store;
use crate::records::store::Owned;
use crate::{Kube, KubeError};

/// Its usual key in the cluster's store.
pub(crate) const KEY: &str = "baseline";

/// Notes in the cluster what `kube/inspect-outcome` is going to compare with, until `kube/forget` of its key.
///
/// A workload that an unfinished run of the same operation found ready still counts.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The version that the run is for.
    version: Option<Version>,
    /// The boot IDs of the machines that are going to be replaced or rebooted.
    #[serde(default)]
    old_boots: BTreeSet<String>,
    /// The key to keep it under, by default `baseline`. With another, an unfinished upgrade keeps its own.
    key: Option<String>,
}

/// A cluster before a run.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Baseline {
    /// The version that the run is for.
    pub version: Option<Version>,
    /// The UID of the namespace `kube-system`, which tells one cluster from another.
    pub cluster_uid: String,
    /// The boot IDs that must be gone.
    pub old_boots: BTreeSet<String>,
    /// The workloads that were ready, as `Deployment shop/storefront`.
    pub workloads: BTreeSet<String>,
}

impl Baseline {
    /// What an unfinished run has left, if this step may go by it. Outside an operation, that is any recent one to `version`.
    pub async fn kept(
        context: &Context,
        kube: &Kube,
        key: &str,
        version: Option<&Version>,
    ) -> Result<Option<Self>, StepError> {
        let Some(Owned { owner: earlier, mut record }) =
            store::read::<Owned<Self>>(kube, key).await?
        else {
            return Ok(None);
        };
        let (reader, is_same_version) = (owner(context)?, record.version.as_ref() == version);
        if reader.operation.is_none() {
            let is_recent =
                earlier.is_none_or(|it| it.run == reader.run || it.is_recent(reader.at));
            return Ok((is_recent && (is_same_version || version.is_none())).then_some(record));
        }
        let is_ours = match &earlier {
            Some(earlier) => reader.shares_goal_with(earlier),
            None => is_same_version && record.cluster_uid == cluster_uid(kube).await?,
        };
        // Which machines have to go is for this run's own plan to say.
        if earlier.is_none_or(|it| it.run != reader.run) {
            record.old_boots.clear();
        }
        Ok(is_ours.then_some(record))
    }
}

pub(super) struct RecordBaseline;

impl Step for RecordBaseline {
    const NAME: &'static str = "kube/record-baseline";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Baseline;

    async fn run(
        &self,
        context: &Context,
        Inputs { version, old_boots, key }: Inputs,
    ) -> Result<Baseline, StepError> {
        let kube = Kube::of(context).await?;
        let key = key.as_deref().unwrap_or(KEY);
        let (cluster_uid, now, earlier) = futures::join!(
            cluster_uid(&kube),
            workloads(&kube),
            Baseline::kept(context, &kube, key, version.as_ref())
        );
        let ready = now?.into_iter().filter(|(_, (ready, wanted))| ready >= wanted && *wanted > 0);
        let mut workloads = BTreeSet::from_iter(ready.map(|(name, _)| name));
        workloads.extend(
            earlier?.filter(|it| it.version == version).into_iter().flat_map(|it| it.workloads),
        );
        let baseline = Baseline { version, cluster_uid: cluster_uid?, old_boots, workloads };
        store::write_owned(context, &kube, key, &baseline).await?;
        Ok(baseline)
    }
}

pub(crate) async fn cluster_uid(kube: &Kube) -> Result<String, StepError> {
    let system = kube.get::<Namespace>(None, "kube-system").await?;
    system
        .and_then(|it| it.uid())
        .ok_or_else(|| StepError::failed("the cluster has no namespace kube-system"))
}

/// How many pods of each workload are ready, and how many it wants.
pub(crate) async fn workloads(kube: &Kube) -> Result<BTreeMap<String, (i32, i32)>, KubeError> {
    fn name<K: Resource<DynamicType = ()>>(it: &K) -> String {
        format!("{} {}/{}", K::kind(&()), it.namespace().unwrap_or_default(), it.name_any())
    }
    let (deployments, sets, daemons, controllers) = futures::try_join!(
        kube.list::<Deployment>(None, &[]),
        kube.list::<StatefulSet>(None, &[]),
        kube.list::<DaemonSet>(None, &[]),
        kube.list::<ReplicationController>(None, &[]),
    )?;
    let counts =
        |ready: Option<i32>, wanted: Option<i32>| (ready.unwrap_or(0), wanted.unwrap_or(1));
    let mut all = BTreeMap::new();
    all.extend(deployments.into_iter().map(|it| {
        (
            name(&it),
            counts(it.status.and_then(|it| it.ready_replicas), it.spec.and_then(|it| it.replicas)),
        )
    }));
    all.extend(sets.into_iter().map(|it| {
        (
            name(&it),
            counts(it.status.and_then(|it| it.ready_replicas), it.spec.and_then(|it| it.replicas)),
        )
    }));
    all.extend(controllers.into_iter().map(|it| {
        (
            name(&it),
            counts(it.status.and_then(|it| it.ready_replicas), it.spec.and_then(|it| it.replicas)),
        )
    }));
    all.extend(daemons.into_iter().map(|it| {
        (name(&it), it.status.map_or((0, 1), |it| (it.number_ready, it.desired_number_scheduled)))
    }));
    Ok(all)
}
