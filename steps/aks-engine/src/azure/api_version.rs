//! The versions of Hub's 2020-09-01-hybrid profile. Azure accepts them too, so both get these, except for roles.

/// VMs and scale sets.
pub(crate) const COMPUTE: &str = "2020-06-01";
pub(crate) const DISKS: &str = "2019-07-01";
/// Hub has no galleries.
pub(crate) const GALLERIES: &str = "2019-12-01";
pub(crate) const NETWORK: &str = "2018-11-01";
pub(crate) const DEPLOYMENTS: &str = "2019-10-01";
pub(crate) const AUTHORIZATION_ON_HUB: &str = "2015-07-01";
/// Hub's version hides an assignment's condition, and cannot assign a role that has data actions.
pub(crate) const AUTHORIZATION: &str = "2022-04-01";
pub(crate) const KEY_VAULTS: &str = "2019-09-01";
pub(crate) const LOCKS: &str = "2016-09-01";
pub(crate) const STORAGE: &str = "2019-06-01";
pub(crate) const BLOBS: &str = "2017-11-09";
pub(super) const SUBSCRIPTIONS: &str = "2016-06-01";
pub(super) const METADATA: &str = "2015-01-01";
