//! What ARM checks of a template before it looks at any existing resource.

use serde_json::Value;

use crate::azure::error::CloudError;
use crate::azure::resources::blobs::STORAGE_ACCOUNT;
use crate::azure::resources::roles::{ROLE_ASSIGNMENT, USER_IDENTITY};
use crate::azure::resources::scale_sets::SCALE_SET;
use crate::azure::resources::{EXTENSION, NIC, VM};
use crate::azure::template;
use crate::azure::template::Resource;
use crate::azure::{Azure, CloudKind};
use crate::json::Lookup;

const MOST_AT_BOOTSTRAP: usize = 20_000;

const SHARED_TYPES: [&str; 8] = [
    STORAGE_ACCOUNT,
    USER_IDENTITY,
    "Microsoft.Compute/availabilitySets",
    "Microsoft.Network/loadBalancers",
    "Microsoft.Network/networkSecurityGroups",
    "Microsoft.Network/publicIPAddresses",
    "Microsoft.Network/routeTables",
    "Microsoft.Network/virtualNetworks",
];

/// The newest versions of the 2020-09-01-hybrid profile. The first prefix that fits counts.
const HUB_VERSIONS: [(&str, &str); 9] = [
    ("microsoft.storage/", "2019-06-01"),
    ("microsoft.authorization/locks", "2016-09-01"),
    ("microsoft.authorization/", "2015-07-01"),
    ("microsoft.compute/disks", "2019-07-01"),
    ("microsoft.compute/snapshots", "2019-07-01"),
    ("microsoft.compute/", "2020-06-01"),
    ("microsoft.network/", "2018-11-01"),
    ("microsoft.resources/subscriptions", "2016-06-01"),
    ("microsoft.resources/", "2019-10-01"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResourceType {
    Nic,
    Vm,
    Extension,
    ScaleSet,
    Assignment,
    Shared,
    /// Any other type. The resource is stored, and does nothing.
    NotModelled,
}

pub(super) fn type_of(resource_type: &str) -> ResourceType {
    let own = [
        (NIC, ResourceType::Nic),
        (VM, ResourceType::Vm),
        (EXTENSION, ResourceType::Extension),
        (SCALE_SET, ResourceType::ScaleSet),
        (ROLE_ASSIGNMENT, ResourceType::Assignment),
    ];
    let mut known =
        own.into_iter().chain(SHARED_TYPES.map(|shared| (shared, ResourceType::Shared)));
    let found = known.find(|(name, _)| name.eq_ignore_ascii_case(resource_type));
    found.map_or(ResourceType::NotModelled, |(_, role)| role)
}

pub(crate) fn is_modelled(resource_type: &str) -> bool {
    type_of(resource_type) != ResourceType::NotModelled
}

pub(crate) fn check_api_version(
    cloud: CloudKind,
    resource_type: &str,
    version: &str,
) -> Result<(), CloudError> {
    let date = version.strip_suffix("-preview").unwrap_or(version);
    if date.len() != 10 || date.parse::<jiff::civil::Date>().is_err() {
        let message = format!("The api-version '{version}' is invalid.");
        return Err(CloudError::new(400, "InvalidApiVersionParameter", message));
    }
    let lowered = resource_type.to_lowercase();
    match HUB_VERSIONS.iter().find(|(prefix, _)| lowered.starts_with(prefix)) {
        Some((_, newest)) if cloud == CloudKind::StackHub && date > *newest => {
            let message = format!(
                "No registered resource provider found for API version '{version}' and type \
                 '{resource_type}'. The newest supported api-version is '{newest}'."
            );
            Err(CloudError::new(400, "NoRegisteredProviderFound", message))
        }
        _ => Ok(()),
    }
}

impl Azure<'_> {
    /// The resources that a deployment of `template` would write.
    pub fn plan(&self, template: &Value, parameters: &Value) -> Result<Vec<Resource>, CloudError> {
        if let Some(message) = &self.cloud.faults.template_rejection {
            return Err(CloudError::new(400, "InvalidTemplate", message));
        }
        // A large cluster was grown in many deployments, which the first one here stands for.
        let most =
            if self.cluster.bootstrapping { MOST_AT_BOOTSTRAP } else { template::MAX_RESOURCES };
        let resources = template::expand(self.description, template, parameters, most)?;
        for Resource { resource_type, name, body, .. } in &resources {
            let version = body.field("apiVersion").text();
            check_api_version(self.description.cloud, resource_type, version)?;
            self.check_action(&format!("{resource_type}/write"))?;
            let location = body.field("location").text();
            match type_of(resource_type) {
                ResourceType::Assignment => self.check_may_assign_roles("write")?,
                // Not every type has a location.
                ResourceType::NotModelled => {}
                _ if location.eq_ignore_ascii_case(&self.description.location) => {}
                _ => {
                    let message =
                        format!("The location of '{name}' is not available for its type.");
                    let code = "LocationNotAvailableForResourceType";
                    return Err(CloudError::new(400, code, message));
                }
            }
        }
        Ok(resources)
    }
}
