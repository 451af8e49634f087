//! A system-assigned identity dies with its VM, and its roles do not. They pass to the VM's successor.

mod choice;

use std::collections::BTreeSet;

use replank_engine::StepError;

use self::choice::{inherited, is_the_templates};
use super::guarded::GuardedVm;
use crate::ApiModel;
use crate::azure::RoleAssignment;
use crate::inventory::record::{DeletionReason, records};

const ACTIONS: [&str; 2] = [
    "Microsoft.Authorization/roleAssignments/write",
    "Microsoft.Authorization/roleAssignments/delete",
];

impl GuardedVm<'_> {
    /// Refuses unless the caller may assign roles in the group, and wherever the VM has one.
    pub async fn check_roles(&self) -> Result<(), StepError> {
        let mut scopes = BTreeSet::from([self.arm.group_scope()]);
        if let Some(principal) = self.principal() {
            scopes.extend(self.roles_of(principal).await?.into_iter().map(|role| role.scope));
        }
        for scope in scopes {
            let permissions = self.arm.permissions(&scope).await?;
            if let Some(action) = ACTIONS.iter().find(|action| !permissions.allow(action)) {
                return Err(StepError::refused(format!("{} gets an identity of its own, whose roles take the permission {action} on {scope}", self.name))
                    .help("sign in as an Owner, or add the role User Access Administrator; Contributor is not enough"));
            }
        }
        Ok(())
    }

    /// The template names a role assignment after the VM, so that of an earlier VM of this name has to go first.
    pub async fn free_role_name(&self) -> Result<(), StepError> {
        let principals: Vec<String> =
            self.kept_disks().filter_map(|(_, record)| record.principal).collect();
        let group = self.arm.group_scope();
        for principal in principals {
            for role in self.arm.roles_of(&principal, &group).await? {
                if is_the_templates(&role, &group, self.slot.is_master()) {
                    self.arm.revoke_role(&role).await?;
                }
            }
        }
        Ok(())
    }

    /// Gives the VM's identity the roles of `predecessor` that the template did not.
    pub async fn inherit_roles(&self, predecessor: &str) -> Result<(), StepError> {
        let Some(principal) = self.principal() else { return Ok(()) };
        for role in self.roles_of(predecessor).await? {
            if !is_the_templates(&role, &self.arm.group_scope(), self.slot.is_master()) {
                self.arm.assign_role(principal, &inherited(&role, principal)).await?;
            }
        }
        Ok(())
    }

    /// The same from the VM that was deleted to be rebuilt. That one keeps them while it may be brought back.
    pub async fn inherit_roles_in_place(&self) -> Result<(), StepError> {
        let old = records(&self.disks, &self.name)
            .filter(|(_, it)| it.reason == DeletionReason::Recreated);
        let principals = Vec::from_iter(old.filter_map(|(_, record)| record.principal));
        for predecessor in principals.iter().filter(|it| Some(it.as_str()) != self.principal()) {
            self.inherit_roles(predecessor).await?;
        }
        Ok(())
    }

    /// Only for the principal of a VM that is gone.
    pub async fn revoke_roles(&self, principal: &str) -> Result<(), StepError> {
        for role in self.roles_of(principal).await? {
            self.arm.revoke_role(&role).await?;
        }
        Ok(())
    }

    pub fn principal(&self) -> Option<&str> {
        self.vm.as_ref()?.principal.as_deref()
    }

    /// As far as the caller can see: in the subscription or else the group, and on the cluster's own networks.
    async fn roles_of(&self, principal: &str) -> Result<BTreeSet<RoleAssignment>, StepError> {
        let mut roles = match self.arm.roles_of(principal, &self.arm.subscription_scope()).await {
            Err(error) if !error.is_transient() => {
                self.arm.roles_of(principal, &self.arm.group_scope()).await?
            }
            roles => roles?,
        };
        if self.slot.is_master() {
            for network in ApiModel::of(self.context)?.custom_networks() {
                roles.extend(self.arm.roles_of(principal, &network).await?);
            }
        }
        Ok(roles.into_iter().collect())
    }
}
