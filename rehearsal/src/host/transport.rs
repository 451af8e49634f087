//! The way from the real clients to the twin, which a sweep can break.

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use replank_engine::host::{Http, HttpError};
use replank_twin::{ConnectionError, Endpoint};
use tower::ServiceExt;

use crate::faults::{Disruption, FaultInjector};

#[derive(Clone)]
pub(crate) struct TwinTransport {
    endpoint: Endpoint,
    injector: FaultInjector,
}

impl TwinTransport {
    pub fn new(endpoint: Endpoint, injector: &FaultInjector) -> Self {
        Self { endpoint, injector: injector.clone() }
    }

    pub fn kube_client(&self) -> kube::Client {
        let transport = self.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let transport = transport.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect_bytes().await.map_err(|_| ConnectionError::BrokenBody)?;
                transport.forward(Request::from_parts(head, body)).await
            }
        });
        kube::Client::new(service, "default")
    }

    async fn forward(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Full<Bytes>>, ConnectionError> {
        let disruption = self.injector.at_request(&request);
        let send = || self.endpoint.clone().oneshot(request.map(Full::new));
        match disruption {
            None => send().await,
            Some(Disruption::Status(status)) => Ok(refusal(status)),
            Some(Disruption::LostReply) => send().await.and(Err(ConnectionError::ReplyLost)),
            Some(Disruption::CrashBefore) => std::future::pending().await,
            Some(Disruption::CrashAfter) => {
                send().await.ok();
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
impl Http for TwinTransport {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, body) = self
            .forward(request)
            .await
            .map_err(|error| HttpError::Connection(error.to_string()))?
            .into_parts();
        let Ok(body) = body.collect().await;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}
