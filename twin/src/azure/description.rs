//! What the twin's Azure is built from.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::Limits;
use crate::json::Lookup;
use crate::{Delays, Description, Error, Infrastructure, PlainMachine};

/// The three files that aks-engine's `generate` writes, whole.
#[derive(Clone, PartialEq)]
pub struct GeneratorOutput {
    /// `apimodel.json`.
    pub apimodel: Value,
    /// `azuredeploy.json`.
    pub template: Value,
    /// `azuredeploy.parameters.json`.
    pub parameters: Value,
}

// The files hold private keys.
impl fmt::Debug for GeneratorOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GeneratorOutput").finish_non_exhaustive()
    }
}

/// Which kind of cloud the cluster is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloudKind {
    /// Public Azure or a sovereign cloud.
    Azure,
    /// Azure Stack Hub, which has older API versions.
    StackHub,
}

/// Who issues tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdentitySystem {
    /// Microsoft Entra ID.
    Entra,
    /// Active Directory Federation Services.
    Adfs,
}

/// A VM of someone else's in the same resource group. It gets a NIC and an OS disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignVm {
    /// Its name.
    pub name: String,
    /// Its tags.
    pub tags: BTreeMap<String, String>,
}

/// The cloud around a cluster that aks-engine has deployed.
#[derive(Clone)]
pub struct AzureDescription {
    /// The generator's output, which the twin deploys to make the cluster.
    pub generated: GeneratorOutput,
    /// Azure or Azure Stack Hub.
    pub cloud: CloudKind,
    /// Who issues tokens.
    pub identity_system: IdentitySystem,
    /// The identity system's URL, without a final slash or `/adfs`.
    pub login_endpoint: String,
    /// ARM's URL, without a final slash.
    pub arm_endpoint: String,
    /// What a token must be asked for.
    pub audience: String,
    /// The tenant's id, or `adfs`.
    pub tenant: String,
    /// The subscription's id.
    pub subscription: String,
    /// The resource group's name.
    pub resource_group: String,
    /// The region.
    pub location: String,
    /// The one service principal that may log in.
    pub client_id: String,
    /// Its secret.
    pub client_secret: String,
    /// Other clusters' VMs.
    pub foreign_vms: Vec<ForeignVm>,
    /// Workers that were joined by hand, and are no VMs of this resource group.
    pub other_machines: Vec<PlainMachine>,
    /// By pool: the indices that have a VM at the start, of those that the template deploys. For a
    /// scale set, the ids of its instances. A pool that is not named has all.
    pub indices: BTreeMap<String, Vec<u32>>,
    /// Whether Azure chose the etcd disks' names, as in clusters from mid-2017.
    pub azure_named_etcd_disks: bool,
    /// Whether the service principal may write and delete role assignments.
    pub may_assign_roles: bool,
    /// How many cores all VMs together may have.
    pub core_quota: u32,
    /// In place of that, how many more than they have at the start.
    pub spare_cores: Option<u32>,
    /// The cores of VM sizes, by their names in lower case, where the first number in the name is not it.
    pub size_cores: BTreeMap<String, u32>,
    /// The other quotas, the locks and the permissions.
    pub limits: Limits,
    /// The VM sizes and image SKUs that the region no longer offers. VMs that have them run on.
    pub withdrawn: Vec<String>,
    /// How many items a page of an ARM list holds.
    pub page_size: usize,
}

// Leaves out the client's secret.
impl fmt::Debug for AzureDescription {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AzureDescription")
            .field("cloud", &self.cloud)
            .field("resource_group", &self.resource_group)
            .finish_non_exhaustive()
    }
}

impl Description {
    /// Describes the cluster that `before` deploys, with a few applications and an autoscaler.
    ///
    /// The resource group is named after the apimodel's `dnsPrefix`.
    pub fn from_generated(before: GeneratorOutput) -> Result<Description, Error> {
        let properties = before.apimodel.field("properties");
        let location = required(before.apimodel.field("location"), "location")?;
        let dns_prefix = properties.field("masterProfile").field("dnsPrefix");
        let principal = properties.field("servicePrincipalProfile");
        let or = |value: &Value, fallback: &str| value.filled().unwrap_or(fallback).to_owned();

        let custom = properties.field("customCloudProfile");
        let environment = custom.field("environment");
        let name = environment.field("name").filled().unwrap_or("AzureStackCloud");
        let is_hub = custom.is_object() && name.eq_ignore_ascii_case("AzureStackCloud");
        let is_adfs = custom.field("identitySystem").text().eq_ignore_ascii_case("adfs");
        let [login, arm, audience] = if custom.is_object() {
            custom_endpoints(environment)?
        } else {
            public_endpoints(&location).map(str::to_owned)
        };

        // A VM's network is always in its own subscription.
        let subnet = properties.field("masterProfile").field("vnetSubnetID").text();
        let subscription = subnet.split('/').nth(2);

        let mut delays = Delays::default();
        if is_hub {
            delays.node_grace = Duration::from_secs(300);
        }
        let azure = AzureDescription {
            cloud: if is_hub { CloudKind::StackHub } else { CloudKind::Azure },
            identity_system: if is_adfs { IdentitySystem::Adfs } else { IdentitySystem::Entra },
            login_endpoint: login.trim_end_matches('/').trim_end_matches("/adfs").to_owned(),
            arm_endpoint: arm.trim_end_matches('/').to_owned(),
            audience,
            tenant: if is_adfs { "adfs" } else { "7e4a4700-0000-4000-8000-000000000002" }.into(),
            subscription: subscription.unwrap_or("5b5c41b7-0000-4000-8000-000000000001").to_owned(),
            resource_group: required(dns_prefix, "properties.masterProfile.dnsPrefix")?,
            location,
            client_id: or(principal.field("clientId"), "c11e4700-0000-4000-8000-000000000003"),
            client_secret: or(principal.field("secret"), "fake-client-secret"),
            foreign_vms: Vec::new(),
            other_machines: Vec::new(),
            indices: BTreeMap::new(),
            azure_named_etcd_disks: false,
            may_assign_roles: true,
            core_quota: 100,
            spare_cores: None,
            size_cores: BTreeMap::new(),
            limits: Limits::default(),
            withdrawn: Vec::new(),
            page_size: 4,
            generated: before,
        };
        let usual = Description::on(Infrastructure::Azure(Box::new(azure))).with_usual_workloads();
        Ok(Description { delays, pool_label: Some("agentpool".to_owned()), ..usual })
    }
}

impl AzureDescription {
    /// Unless it is known, the first number in a size's name, which is its cores in all but the oldest families.
    pub(crate) fn cores_of(&self, size: &str) -> u32 {
        let number = size.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        let by_name = number.and_then(|digits| digits.parse::<u16>().ok()).map_or(1, u32::from);
        self.size_cores
            .get(&size.to_lowercase())
            .map_or(by_name, |cores| (*cores).min(u16::MAX.into()))
    }

    pub(crate) fn group_id(&self) -> String {
        format!("/subscriptions/{}/resourceGroups/{}", self.subscription, self.resource_group)
    }

    pub(crate) fn resource_id(&self, resource_type: &str, name: &str) -> String {
        format!("{}/providers/{resource_type}/{name}", self.group_id())
    }
}

fn required(value: &Value, field: &'static str) -> Result<String, Error> {
    value.filled().map(str::to_owned).ok_or(Error::MissingField(field))
}

fn custom_endpoints(environment: &Value) -> Result<[String; 3], Error> {
    let endpoint = |field| required(environment.field(field), field);
    Ok([
        endpoint("activeDirectoryEndpoint")?,
        endpoint("resourceManagerEndpoint")?,
        endpoint("serviceManagementEndpoint")?,
    ])
}

fn public_endpoints(location: &str) -> [&'static str; 3] {
    if location.starts_with("china") {
        [
            "https://login.chinacloudapi.cn",
            "https://management.chinacloudapi.cn",
            "https://management.core.chinacloudapi.cn",
        ]
    } else if location.starts_with("usgov") || location.starts_with("usdod") {
        [
            "https://login.microsoftonline.us",
            "https://management.usgovcloudapi.net",
            "https://management.core.usgovcloudapi.net",
        ]
    } else {
        [
            "https://login.microsoftonline.com",
            "https://management.azure.com",
            "https://management.core.windows.net/",
        ]
    }
}
