//! Stand-ins for the generator's output, for a cluster of which only the layout is known.

use super::shape::{Pool, Shape, System};
use crate::azure::GeneratorOutput;
use crate::azure::resources::scale_sets::base36;

/// What decides a cluster's templates, as far as the twin goes by them.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The DNS prefix.
    pub name: String,
    /// The eight digits in the names of its VMs.
    pub suffix: String,
    /// Whether it is on Azure Stack Hub.
    pub on_hub: bool,
    /// 1, 3 or 5.
    pub masters: usize,
    /// Whether masters and scale sets are spread over three zones.
    pub zones: bool,
    /// Whether disks are blobs.
    pub unmanaged_disks: bool,
    /// The agents.
    pub pools: Vec<PoolLayout>,
}

/// A pool of agents.
#[derive(Debug, Clone, Default)]
pub struct PoolLayout {
    /// Its name.
    pub name: String,
    /// How many VMs it has.
    pub count: usize,
    /// Whether it is a scale set.
    pub scale_set: bool,
    /// Whether it runs Windows.
    pub windows: bool,
    /// How many data disks each VM has.
    pub data_disks: usize,
}

impl Layout {
    /// The three files, for a version of Kubernetes.
    pub fn generate(&self, version: &str) -> GeneratorOutput {
        super::generate(&self.shape(), version)
    }

    /// The name of a Node, by its pool and its index or instance id.
    pub fn machine_name(&self, pool: &str, index: u32) -> String {
        let in_scale_set = self.pools.iter().any(|it| it.name == pool && it.scale_set);
        let number = if in_scale_set { base36(index).to_lowercase() } else { index.to_string() };
        format!("{}{number}", self.shape().prefix(pool))
    }

    fn shape(&self) -> Shape<'_> {
        let pools = Vec::from_iter(self.pools.iter().map(|pool| Pool {
            scale_set: pool.scale_set,
            system: if pool.windows { System::Windows } else { System::Linux },
            data_disks: pool.data_disks,
            ..Pool::of(&pool.name, pool.count)
        }));
        Shape {
            on_hub: self.on_hub,
            zones: self.zones,
            unmanaged: self.unmanaged_disks,
            ..Shape::plain(&self.name, &self.suffix, self.masters, &pools)
        }
    }
}
