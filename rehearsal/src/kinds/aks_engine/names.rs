//! What the name of a VM tells.

use crate::snapshot::Pool;

/// The pool and the suffix in `k8s-web-31415926-3`.
pub(super) fn pool_and_suffix(name: &str) -> Option<(&str, &str)> {
    let ["k8s", pool, suffix, _] = Vec::from_iter(name.split('-'))[..] else { return None };
    (suffix.len() == 8 && suffix.bytes().all(|it| it.is_ascii_digit())).then_some((pool, suffix))
}

/// A name that aks-engine could have given a machine of a pool.
pub(super) struct VmName<'a> {
    pub prefix: &'a str,
    /// Or its instance id.
    pub index: u32,
    /// On Windows, the place of its pool in the apimodel.
    pub position: Option<usize>,
}

impl<'a> VmName<'a> {
    pub fn parse(name: &'a str, pool: &Pool, suffix: &str) -> Option<Self> {
        let (rest, position) = if pool.windows {
            // As the generator writes them, and as it once did.
            let mut schemes = [(4, "k8s"), (5, "k8s9")].into_iter();
            let rest = schemes.find_map(|(digits, word)| {
                name.strip_prefix(suffix.get(..digits)?)?.strip_prefix(word)
            })?;
            let (position, rest) = rest.split_at_checked(2)?;
            (rest, Some(position.parse().ok()?))
        } else {
            let word = if pool.scale_set { "vmss" } else { "" };
            (name.strip_prefix(&format!("k8s-{}-{suffix}-{word}", pool.name))?, None)
        };
        let index = u32::from_str_radix(rest, if pool.scale_set { 36 } else { 10 }).ok()?;
        Some(Self { prefix: name.strip_suffix(rest)?, index, position })
    }
}
