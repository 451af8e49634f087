//! The nested deployments that the generator makes of `extensionProfiles`, one for each VM.
//!
//! Their linked templates are not fetched. Each takes as long as an extension, and is noted on its VM.

use std::time::Duration;

use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::azure::resources::cloud_key;
use crate::azure::template::Resource;
use crate::json::Lookup;

/// The VM that the resource runs an extension profile on, if it does.
pub(super) fn target_of(resource: &Resource) -> Option<&str> {
    let parameters = resource.body.field("properties").field("parameters");
    let is_nested = resource.resource_type.eq_ignore_ascii_case("Microsoft.Resources/deployments");
    parameters.field("targetVMName").field("value").filled().filter(|_| is_nested)
}

impl Azure<'_> {
    pub(super) fn run_extension_profile(
        &mut self,
        deployment: &str,
        vm: &str,
    ) -> Result<Duration, CloudError> {
        let Some(target) = self.cloud.vms.get_mut(&cloud_key(vm)) else {
            let message = format!("Parent resource '{vm}' not found.");
            return Err(CloudError::new(404, "ParentResourceNotFound", message));
        };
        // It rewrites the provisioning extension.
        if self.cluster.machines.boot_of(&cloud_key(vm)).is_none() {
            let message = format!("Another operation on the extensions of '{vm}' is in progress.");
            return Err(CloudError::new(409, "Conflict", message));
        }
        target.extension_profiles.push(deployment.trim_start_matches(vm).to_owned());
        Ok(self.cluster.settings.delays.extension)
    }
}
