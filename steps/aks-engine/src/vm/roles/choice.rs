//! Which roles a new VM's identity gets from the template, and which from the VM that it replaces.

use sha2::{Digest, Sha256};

use crate::azure::{ResourceId, RoleAssignment};

const CONTRIBUTOR: &str = "b24988ac-6180-42a0-ab88-20f7382dd24c";
const READER: &str = "acdd72a7-3385-48ef-bd42-f606fba81ae7";

/// Whether it is the one that the template makes, under a name that the VM's successor needs.
pub(crate) fn is_the_templates(
    assignment: &RoleAssignment,
    group: &ResourceId,
    is_control_plane: bool,
) -> bool {
    let role = if is_control_plane { CONTRIBUTOR } else { READER };
    assignment.scope == *group && assignment.role.name().eq_ignore_ascii_case(role)
}

/// The same role for another principal, under a name that a second attempt gives it too.
pub(crate) fn inherited(assignment: &RoleAssignment, principal: &str) -> RoleAssignment {
    let hash = format!("{:x}", Sha256::digest(format!("{} {principal}", assignment.name)));
    let name = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hash[part]).join("-");
    RoleAssignment { name, ..assignment.clone() }
}
