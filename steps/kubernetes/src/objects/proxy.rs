//! `kube/proxy`.

use http::Method;
use k8s_openapi::api::core::v1::Service;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};

use crate::{Kube, KubeError};

pub(crate) const LARGEST_PAGE: usize = 16 << 20;

/// A page that a Service serves over plain HTTP.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct ServicePage {
    /// The Service's name.
    name: String,
    /// Its namespace. Without it, `default`.
    namespace: Option<String>,
    /// One of its ports.
    #[serde(default = "default_port")]
    port: u16,
    /// What to ask for, with any query.
    #[serde(default = "default_path")]
    path: String,
}

fn default_port() -> u16 {
    80
}

fn default_path() -> String {
    "/".to_owned()
}

impl ServicePage {
    /// Its path at the API server.
    pub fn path(&self) -> Result<String, StepError> {
        let service =
            Kube::path::<Service>(Some(self.namespace.as_deref().unwrap_or("default")), &self.name);
        let root = format!("{service}:{}/proxy/", self.port);
        let address = format!("http://api{root}{}", self.path.trim_start_matches('/'));
        // The request carries an administrator's credential, so `..` must not lead out of the proxy.
        let url = url::Url::parse(&address).ok().filter(|url| url.path().starts_with(&root));
        let url = url.filter(|url| !url.path().to_lowercase().contains("%2f"));
        let url = url.ok_or_else(|| {
            StepError::failed(format!("`{}` is not a path within the Service", self.path))
                .help("write it without `..` and `%2F`")
        })?;
        Ok(url[url::Position::BeforePath..url::Position::AfterQuery].to_owned())
    }
}

/// Reads a page from a Service through the API server, so the Service need not be public.
///
/// It asks once. No ready pod is a passing fault, and any other status outside 2xx and 404 is an error.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    page: ServicePage,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The page as text, or nothing if the Service's pod answers 404.
    body: Option<String>,
}

pub(super) struct Proxy;

impl Step for Proxy {
    const NAME: &'static str = "kube/proxy";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["name"], Some("body")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { page }: Inputs) -> Result<Outputs, StepError> {
        let path = page.path()?;
        let kube = Kube::of(context).await?.without_retries().reading_at_most(LARGEST_PAGE);
        let doing = format!("cannot read {} from the Service {}", page.path, page.name);
        let body = match kube.send(Method::GET, &path, None).await {
            // The API server gives a reason with a 404 of its own.
            Err(KubeError::Status { status, .. })
                if status.code == 404 && status.reason.is_empty() =>
            {
                return Ok(Outputs { body: None });
            }
            sent => sent.map_err(|error| StepError::from(error).context(&doing))?,
        };
        Ok(Outputs { body: Some(String::from_utf8_lossy(&body).into_owned()) })
    }
}
