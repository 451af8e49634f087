//! Shares out the spare cores among the pools that surge.

use std::collections::BTreeMap;

/// What one pool asks for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Claim {
    pub extra_vms: u32,
    pub cores_each: u64,
}

impl Claim {
    pub fn cores(self) -> u64 {
        u64::from(self.extra_vms) * self.cores_each
    }
}

/// How many extra VMs each pool may have. They fit side by side if there is room for one each, and otherwise in turn.
///
/// No pool gets less than one: where even that does not fit, validation refuses with the shortfall.
pub(crate) fn share_out(mut claims: BTreeMap<String, Claim>, room: u64) -> BTreeMap<String, u32> {
    let fit_together = claims.values().map(|claim| claim.cores_each).sum::<u64>() <= room;
    loop {
        let total: u64 = claims.values().map(|claim| claim.cores()).sum();
        let is_over = |claim: &&mut Claim| {
            claim.extra_vms > 1 && room < if fit_together { total } else { claim.cores() }
        };
        match claims.values_mut().filter(is_over).max_by_key(|claim| claim.extra_vms) {
            Some(largest) => largest.extra_vms -= 1,
            None => {
                return claims.into_iter().map(|(pool, claim)| (pool, claim.extra_vms)).collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_claim_gives_way_first() {
        let claims = [("a", 9, 2), ("b", 2, 8)].map(|(pool, extra_vms, cores_each)| {
            (pool.to_owned(), Claim { extra_vms, cores_each })
        });
        for (room, expected) in [(34, [9, 2]), (24, [4, 2]), (10, [1, 1]), (9, [4, 1]), (0, [1, 1])]
        {
            assert_eq!(
                Vec::from_iter(share_out(claims.clone().into(), room).into_values()),
                expected,
                "{room}"
            );
        }
    }
}
