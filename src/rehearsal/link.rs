//! The way from the real clients to the twin, which a sweep can break.

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use replank_engine::host::{Http, HttpError};
use replank_twin::{ConnectionError, Endpoint};
use tower::ServiceExt;

use super::tripwire::{Mishap, Tripwire};

#[derive(Clone)]
pub(super) struct Link {
    endpoint: Endpoint,
    tripwire: Tripwire,
}

impl Link {
    pub fn new(endpoint: Endpoint, tripwire: &Tripwire) -> Self {
        Self { endpoint, tripwire: tripwire.clone() }
    }

    pub fn kube_client(&self) -> kube::Client {
        let link = self.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let link = link.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect_bytes().await.map_err(|_| ConnectionError::BrokenBody)?;
                link.carry(Request::from_parts(head, body)).await
            }
        });
        kube::Client::new(service, "default")
    }

    async fn carry(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Full<Bytes>>, ConnectionError> {
        let mishap = self.tripwire.at_request(&request);
        let deliver = || self.endpoint.clone().oneshot(request.map(Full::new));
        match mishap {
            None => deliver().await,
            Some(Mishap::Status(status)) => Ok(refusal(status)),
            Some(Mishap::LostReply) => deliver().await.and(Err(ConnectionError::ReplyLost)),
            Some(Mishap::CrashBefore) => std::future::pending().await,
            Some(Mishap::CrashAfter) => {
                deliver().await.ok();
                std::future::pending().await
            }
        }
    }
}

/// As a gateway would answer, in no format that either API promises.
fn refusal(status: StatusCode) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(Bytes::from(status.to_string())));
    *response.status_mut() = status;
    if status == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert(http::header::RETRY_AFTER, 10.into());
    }
    response
}

#[async_trait]
impl Http for Link {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, body) = self
            .carry(request)
            .await
            .map_err(|error| HttpError::Connection(error.to_string()))?
            .into_parts();
        let Ok(body) = body.collect().await;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}
