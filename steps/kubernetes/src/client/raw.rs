//! Requests by their path, for what `kube::Api` has no method: `/metrics`, the proxies, a JSON patch as a user wrote it.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;

use super::error::describe;
use super::scope::within_path;
use super::{Kube, KubeError, if_present, layers};

impl Kube {
    /// The path of one object. The name is escaped, so it cannot reach another.
    pub fn path<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", K::url_path(&(), namespace.map(within_path)), Self::segment(name))
    }

    /// A name as one part of a path.
    pub fn segment(name: &str) -> String {
        url::form_urlencoded::byte_serialize(within_path(name).as_bytes()).collect()
    }

    /// Sends a request and reads a 2xx answer. A PATCH is a merge patch, or a JSON patch if its body is a list.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, KubeError> {
        let answer = self.send(method.clone(), path, body).await?;
        serde_json::from_slice(&answer).map_err(|error| {
            KubeError::from(kube::Error::SerdeError(error)).of_request(&method, path)
        })
    }

    /// [`Kube::call`], with `None` if Kubernetes says that the object does not exist.
    pub async fn call_if_present<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<T>, KubeError> {
        if_present(self.call(method, path, body).await)
    }

    /// [`Kube::call`], for an answer that is not JSON.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, KubeError> {
        let answer = layers::with_retries(self).oneshot(self.request(method, path, body)?).await?;
        Ok(answer.into_body().collect().await?.to_bytes())
    }

    /// Sends a request once. Any answer is `Ok`, which the node proxy needs: there a 503 is information.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response<Bytes>, KubeError> {
        let answer = layers::once(self).oneshot(self.request(method, path, body)?).await?;
        let (head, body) = answer.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Request<Bytes>, KubeError> {
        let content_type = match (&method, body) {
            (&Method::PATCH, Some(Value::Array(_))) => "application/json-patch+json",
            (&Method::PATCH, _) => "application/merge-patch+json",
            _ => "application/json",
        };
        (Request::builder().method(&method).uri(path).header(CONTENT_TYPE, content_type))
            .body(body.map(Value::to_string).unwrap_or_default().into())
            .map_err(|error| KubeError::Invalid(format!("{}: {error}", describe(&method, path))))
    }
}
