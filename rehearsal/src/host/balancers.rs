//! The web as a rehearsal sees it, with the load balancers of the twin's Services in it.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use replank_engine::host::{Http, HttpError};
use replank_twin::Twin;

use super::TwinTransport;

pub(crate) struct WithBalancers {
    pub twin: Twin,
    pub balancers: TwinTransport,
    pub rest: Arc<dyn Http>,
}

#[async_trait]
impl Http for WithBalancers {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        match request.uri().host().is_some_and(|host| self.twin.has_load_balancer(host)) {
            true => self.balancers.send(request).await,
            false => self.rest.send(request).await,
        }
    }
}
