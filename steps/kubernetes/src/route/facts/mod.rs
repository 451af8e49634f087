//! What addons, runtimes and etcd say of Kubernetes' versions: `facts.yaml`, and a site's own file.

mod component;
mod file;
mod guarded;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

pub use component::Fit;
pub(crate) use component::{Component, Rule};
pub(crate) use guarded::RemovedApi;
use guarded::RemovedApis;
pub use guarded::{EtcdFacts, EtcdFloor};
use jiff::civil::Date;
use replank_engine::host::Files;
use replank_engine::{StepError, Version, decode_text};

use super::Minor;

/// Far more than any table of versions.
const LARGEST_FILE: usize = 1 << 20;

/// Everything that is known of versions. What it does not hold is unknown.
#[derive(Clone)]
pub struct Facts {
    /// The last day of upstream's support, for each minor version that the facts cover.
    pub(crate) support_ends: BTreeMap<Minor, Date>,
    pub(crate) breaks: Vec<Break>,
    pub(crate) addons: BTreeMap<String, Component>,
    pub(crate) runtimes: BTreeMap<String, Component>,
    /// Which etcd each kind of cluster installs, and what each needs first.
    pub etcd: EtcdFacts,
    /// The first Kubernetes whose kubelet does not start on cgroup v1, unless it is told to.
    pub refuses_cgroup_v1_from: Minor,
    pub(crate) removed_apis: RemovedApis,
}

/// Something that stops working with a minor version, and that the API does not show.
#[derive(Clone)]
pub(crate) struct Break {
    pub minor: Minor,
    pub problem: String,
}

impl Facts {
    /// Those that are part of replank.
    #[expect(clippy::expect_used, reason = "the file is compiled in, and every test reads it")]
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Facts> = LazyLock::new(|| {
            file::shipped(include_str!("../facts.yaml")).expect("the shipped facts are valid")
        });
        &SHIPPED
    }

    /// The shipped facts, with those of the site's file laid over them.
    pub fn load(files: &dyn Files, site: Option<&Path>) -> Result<Cow<'static, Self>, StepError> {
        let Some(path) = site else { return Ok(Cow::Borrowed(Self::shipped())) };
        let text = match files.read(path) {
            Ok(bytes) if bytes.len() > LARGEST_FILE => Err("it is larger than 1 MiB".to_owned()),
            Ok(bytes) => decode_text(&bytes),
            Err(error) => Err(error.to_string()),
        };
        let text = text.map_err(|reason| {
            StepError::refused(format!("cannot read the facts in {}: {reason}", path.display()))
                .help("check the path that --facts gives")
        })?;
        Self::shipped().extended(&text).map(Cow::Owned).map_err(|mistake| {
            StepError::refused(format!("the facts in {} have a mistake: {mistake}", path.display()))
                .help("a version is written as in `1.20: { kubernetes: 1.33-1.36, support_ends: 2027-01-31 }`; docs/route.md has the whole format")
        })
    }

    pub(crate) fn extended(&self, text: &str) -> Result<Self, String> {
        file::extend(self.clone(), text)
    }

    /// The last day of upstream's support for this Kubernetes, if the facts cover it.
    pub fn end_of_support(&self, kubernetes: &Version) -> Option<Date> {
        self.support_ends.get(&Minor::of(kubernetes)).copied()
    }

    /// Whether there are facts about this addon.
    pub fn knows(&self, addon: &str) -> bool {
        self.addons.contains_key(addon)
    }

    /// What this version of an addon says of that Kubernetes. Without a patch, it stands for its newest.
    pub fn fit(&self, addon: &str, version: &Version, kubernetes: &Version) -> Fit {
        self.addons.get(addon).map_or(Fit::Unknown, |it| it.fit(version, Minor::of(kubernetes)))
    }

    /// The addon's minor versions that name each of these Kubernetes versions, the oldest first. `None` is "unknown".
    pub fn versions_naming(&self, addon: &str, kubernetes: &[Version]) -> Option<Vec<Version>> {
        let minors = Vec::from_iter(kubernetes.iter().map(Minor::of));
        Some(self.addons.get(addon)?.naming(&minors)?.into_iter().map(Minor::version).collect())
    }

    /// The newest Kubernetes that the facts cover.
    pub(crate) fn last_minor(&self) -> Option<Minor> {
        self.support_ends.keys().next_back().copied()
    }
}
