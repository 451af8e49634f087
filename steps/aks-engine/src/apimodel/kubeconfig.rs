//! The administrator's kubeconfig that an apimodel implies.

use std::net::Ipv4Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::ApiModel;
use crate::azure::Cloud;
use crate::json::text;

/// The internal load balancer's address is this far past the first master's.
const BALANCER_OFFSET: u8 = 10;

impl ApiModel {
    /// A kubeconfig with its client certificate, which needs no login even with an `aadProfile`.
    ///
    /// `location` is for an apimodel that names none. The error says what it lacks.
    pub fn kubeconfig(&self, location: Option<&str>) -> Result<Value, String> {
        let data = |field| {
            let pem = text(self.property(&["certificateProfile"]), &[field]);
            let pem = pem.filter(|pem| pem.contains("-----BEGIN"));
            pem.map(|pem| STANDARD.encode(pem))
                .ok_or(format!("it has no `certificateProfile.{field}` in PEM"))
        };
        let (name, server) = (self.dns_prefix(), format!("https://{}", self.api_server(location)?));
        let cluster =
            json!({"server": server, "certificate-authority-data": data("caCertificate")?});
        let user = json!({
            "client-certificate-data": data("kubeConfigCertificate")?,
            "client-key-data": data("kubeConfigPrivateKey")?,
        });
        Ok(json!({
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
        }))
    }

    fn api_server(&self, location: Option<&str>) -> Result<String, String> {
        let master = self.property(&["masterProfile"]);
        if let Some(name) = text(master, &["fqdn"]) {
            return Ok(name.to_owned());
        }
        let private = ["orchestratorProfile", "kubernetesConfig", "privateCluster", "enabled"];
        if *self.property(&private) == true {
            let first = text(master, &["firstConsecutiveStaticIP"]);
            let offset = if self.masters > 1 { BALANCER_OFFSET } else { 0 };
            let address = first.and_then(|first| {
                let [a, b, c, d] = first.parse::<Ipv4Addr>().ok()?.octets();
                Some(Ipv4Addr::new(a, b, c, d.checked_add(offset)?).to_string())
            });
            return address
                .ok_or("it has no usable `masterProfile.firstConsecutiveStaticIP`".into());
        }
        let location = self
            .location()
            .or(location)
            .ok_or("it has no `location`, and --location is not given")?;
        let custom = self.property(&["customCloudProfile"]);
        let suffix = match custom.is_object() {
            true => text(custom, &["environment", "resourceManagerVMDNSSuffix"])
                .ok_or("it has no `customCloudProfile.environment.resourceManagerVMDNSSuffix`")?,
            false => Cloud::vm_domain(location),
        };
        Ok(format!("{}.{location}.{suffix}", self.dns_prefix()).to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_follows_the_cloud_and_a_private_cluster_has_an_address() {
        let private = json!({"orchestratorVersion": "1.33.4", "kubernetesConfig": {"PrivateCluster": {"enabled": true}}});
        let masters = |count: u8| json!({"count": count, "dnsPrefix": "prod", "firstConsecutiveStaticIP": "10.255.255.5"});
        let hub = json!({"environment": {"resourceManagerVMDNSSuffix": "cloudapp.stack.example"}});
        for (location, changes, server) in [
            ("westus2", json!({}), "prod.westus2.cloudapp.azure.com"),
            ("chinaeast2", json!({}), "prod.chinaeast2.cloudapp.chinacloudapi.cn"),
            ("usgovtexas", json!({}), "prod.usgovtexas.cloudapp.usgovcloudapi.net"),
            ("local", json!({"customCloudProfile": hub}), "prod.local.cloudapp.stack.example"),
            ("westus2", json!({"orchestratorProfile": private}), "10.255.255.15"),
            (
                "westus2",
                json!({"orchestratorProfile": private, "masterProfile": masters(1)}),
                "10.255.255.5",
            ),
            (
                "westus2",
                json!({"masterProfile": {"count": 1, "dnsPrefix": "prod", "fqdn": "api.example"}}),
                "api.example",
            ),
        ] {
            let pem = "-----BEGIN";
            let mut properties = json!({
                "orchestratorProfile": {"orchestratorVersion": "1.33.4"}, "masterProfile": masters(3),
                "certificateProfile": {"caCertificate": pem, "kubeConfigCertificate": pem, "kubeConfigPrivateKey": pem},
            });
            properties.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let model = ApiModel::from_json(json!({ "properties": properties })).unwrap();
            let kubeconfig = model.kubeconfig(Some(location)).unwrap();
            assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], format!("https://{server}"));
        }
    }
}
