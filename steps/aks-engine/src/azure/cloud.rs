//! The endpoints of a cloud.

use http::Method;
use replank_engine::host::Host;
use url::Url;

use super::message::{Request, text};
use super::transport::Transport;
use super::{ArmError, api_version};

/// Name, Resource Manager, login, audience.
const NAMED: [(&str, &str, &str, &str); 3] = [
    (
        "AzurePublicCloud",
        "https://management.azure.com/",
        "https://login.microsoftonline.com/",
        "https://management.core.windows.net/",
    ),
    (
        "AzureChinaCloud",
        "https://management.chinacloudapi.cn/",
        "https://login.chinacloudapi.cn/",
        "https://management.core.chinacloudapi.cn",
    ),
    (
        "AzureUSGovernmentCloud",
        "https://management.usgovcloudapi.net/",
        "https://login.microsoftonline.us/",
        "https://management.core.usgovcloudapi.net",
    ),
];

/// Where a cloud takes requests and issues tokens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cloud {
    /// Resource Manager's endpoint.
    pub(crate) resource_manager: Url,
    /// The identity system's endpoint, with a final slash and without `/adfs`.
    pub(crate) login: Url,
    /// What tokens are issued for. On Hub this is not Resource Manager's URL.
    pub(crate) audience: String,
}

impl Cloud {
    /// `AzurePublicCloud`, `AzureChinaCloud` or `AzureUSGovernmentCloud`, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let (_, resource_manager, login, audience) =
            NAMED.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
        Self::custom(resource_manager, login, audience).ok()
    }

    /// The name of the cloud that has this region, unless it is a custom one.
    pub(crate) fn name_by_location(location: &str) -> &'static str {
        match location.to_lowercase() {
            region if region.starts_with("china") => "AzureChinaCloud",
            region if region.starts_with("usgov") || region.starts_with("usdod") => {
                "AzureUSGovernmentCloud"
            }
            _ => "AzurePublicCloud",
        }
    }

    /// The domain of the public addresses in such a region.
    pub(crate) fn vm_domain(location: &str) -> &'static str {
        match Self::name_by_location(location) {
            "AzureChinaCloud" => "cloudapp.chinacloudapi.cn",
            "AzureUSGovernmentCloud" => "cloudapp.usgovcloudapi.net",
            _ => "cloudapp.azure.com",
        }
    }

    /// A cloud with endpoints of its own, all HTTPS. `login` may end in `/adfs`.
    pub(crate) fn custom(
        resource_manager: &str,
        login: &str,
        audience: &str,
    ) -> Result<Self, ArmError> {
        let resource_manager = resource_manager_url(resource_manager)?;
        let mut login = https_url("login", login)?;
        let path: String = (login.path().split('/'))
            .filter(|segment| !segment.is_empty())
            .take_while(|segment| !segment.eq_ignore_ascii_case("adfs"))
            .map(|segment| format!("/{segment}"))
            .collect();
        login.set_path(&format!("{path}/"));
        match audience.trim() {
            "" => Err(ArmError::invalid("the cloud's token audience is empty")),
            audience => Ok(Self { resource_manager, login, audience: audience.to_owned() }),
        }
    }

    /// Asks Resource Manager for its login endpoint and audience. This needs no token.
    pub(crate) async fn discover(host: &Host, resource_manager: &str) -> Result<Self, ArmError> {
        let discovery = async {
            let mut url = resource_manager_url(resource_manager)?;
            url.set_path("/metadata/endpoints");
            let request = Request::new(Method::GET, url).version(api_version::METADATA);
            let reply = Transport::new(host, None).send(&request, None).await?.success()?;
            let metadata = reply.json()?;
            let login = text(&metadata, "/authentication/loginEndpoint");
            let (login, audience) = login
                .zip(text(&metadata, "/authentication/audiences/0"))
                .ok_or_else(|| reply.unexpected("names no login endpoint and audience"))?;
            Self::custom(resource_manager, login, audience)
        };
        discovery.await.map_err(|error| error.during("read the cloud's endpoints", &host.redactor))
    }
}

fn resource_manager_url(text: &str) -> Result<Url, ArmError> {
    let mut url = https_url("Resource Manager", text)?;
    if !url.path().trim_matches('/').is_empty() {
        let message = format!("the Resource Manager endpoint `{url}` must have no path");
        return Err(ArmError::invalid(message));
    }
    url.set_path("/");
    Ok(url)
}

fn https_url(role: &str, text: &str) -> Result<Url, ArmError> {
    let problem = match Url::parse(text.trim()) {
        // Not quoted, since it may hold a password.
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            "must have no user name or password".to_owned()
        }
        Ok(url) if url.scheme() != "https" => format!("`{text}` must begin with https://"),
        Ok(url) if url.query().is_some() || url.fragment().is_some() => {
            format!("`{text}` must have no query or fragment")
        }
        Ok(url) => return Ok(url),
        Err(error) => format!("`{text}` is not an https:// URL: {error}"),
    };
    Err(ArmError::invalid(format!("the {role} endpoint {problem}")))
}
