//! Network interfaces, and the room in their subnets.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::id::escape;
use super::message::{JSON, Request, items, text};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::{Arm, ArmError, Nic, ResourceId, Tags, Usage, api_version};

const NICS: &str = "providers/Microsoft.Network/networkInterfaces";

/// Azure keeps these of each range for itself.
const RESERVED_ADDRESSES: u64 = 5;

fn subnet_usage(subnet: &Value) -> Option<Usage> {
    let several = items(subnet, "/properties/addressPrefixes").iter().filter_map(Value::as_str);
    let ranges = text(subnet, "/properties/addressPrefix").into_iter().chain(several);
    let size = |range: &str| {
        let bits = 32_u32.checked_sub(range.split_once('/')?.1.parse().ok()?)?;
        Some((1_u64 << bits).saturating_sub(RESERVED_ADDRESSES))
    };
    let limit = ranges
        .filter(|range| !range.contains(':'))
        .filter_map(size)
        .reduce(|all, one| all + one)?;
    Some(Usage { used: items(subnet, "/properties/ipConfigurations").len() as u64, limit })
}

impl Arm {
    /// The group's NICs.
    pub async fn list_nics(&self) -> Result<Vec<Nic>, ArmError> {
        let url = self.url(&self.shared.group, NICS);
        let request = Request::new(Method::GET, url).version(api_version::NETWORK);
        let doing = format!("list the NICs of resource group {}", self.resource_group());
        self.doing(&doing, self.list(request, Nic::read)).await
    }

    /// The id that the group's NIC of this name has, if there is one.
    pub fn nic_id(&self, name: &str) -> ResourceId {
        format!("{}/{NICS}/{name}", self.group_scope()).as_str().into()
    }

    /// A NIC, or `None` if Azure says that it does not exist.
    pub async fn get_nic(&self, id: &ResourceId) -> Result<Option<Nic>, ArmError> {
        self.doing(&format!("read NIC {}", id.name()), async {
            self.get(self.nic_request(Method::GET, id)?, Nic::read).await
        })
        .await
    }

    /// Replaces all of a NIC's tags with `tags`.
    pub async fn tag_nic(&self, id: &ResourceId, tags: &Tags) -> Result<(), ArmError> {
        let body = json!({ "tags": tags }).to_string();
        let request = self.nic_request(Method::PATCH, id).map(|it| it.body(JSON, body));
        let operation = Operation::new(self, format!("tag NIC {}", id.name()));
        operation.run(BRIEF_OPERATION_LIMIT, request).await.map(drop)
    }

    /// Deletes a NIC, if it exists. While a VM holds it, or for 3 minutes after, this waits.
    pub async fn delete_nic(&self, id: &ResourceId, limit: Duration) -> Result<(), ArmError> {
        let operation = Operation::new(self, format!("delete NIC {}", id.name()));
        operation.run(limit, self.nic_request(Method::DELETE, id)).await.map(drop)
    }

    /// How many IPv4 addresses of a subnet are taken, and how many it has.
    pub async fn subnet_usage(&self, id: &ResourceId) -> Result<Usage, ArmError> {
        self.doing(&format!("read subnet {}", id.name()), async {
            let mut parts = id.as_str().trim_end_matches('/').rsplitn(3, '/');
            let (subnet, network) =
                (parts.next().unwrap_or_default(), parts.nth(1).unwrap_or_default());
            let (group, network) =
                ResourceId::from(network).locate("Microsoft.Network", "virtualNetworks")?;
            let path = format!(
                "providers/Microsoft.Network/virtualNetworks/{network}/subnets/{}",
                escape("subnet name", subnet)?
            );
            let request =
                Request::new(Method::GET, self.url(&group, &path)).version(api_version::NETWORK);
            let reply = self.call(&request).await?;
            subnet_usage(&reply.json()?)
                .ok_or_else(|| reply.unexpected("names no range of addresses"))
        })
        .await
    }

    fn nic_request(&self, method: Method, id: &ResourceId) -> Result<Request, ArmError> {
        let (group, name) = id.locate("Microsoft.Network", "networkInterfaces")?;
        let url = self.url(&group, &format!("{NICS}/{name}"));
        Ok(Request::new(method, url).version(api_version::NETWORK))
    }
}
