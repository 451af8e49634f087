//! HTTP, one request at a time.

use async_trait::async_trait;
use bytes::Bytes;

use super::Unavailable;

/// Sends a request once. It follows no redirect, retries nothing and has no deadline of its own.
#[async_trait]
pub trait Http: Send + Sync {
    /// Any answer is `Ok`, whatever its status.
    async fn send(&self, request: http::Request<Bytes>)
    -> Result<http::Response<Bytes>, HttpError>;
}

/// As an extension of a request: reading may stop once the body is longer than this many bytes.
///
/// The caller then gets the start of it. Without one, a client refuses a body that is past its own limit.
#[derive(Debug, Clone, Copy)]
pub struct BodyLimit(pub usize);

/// Why a request got no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// No connection could be made, so the request has had no effect.
    #[error("{0}")]
    Unreachable(String),
    /// The connection failed or broke. The request may still have taken effect.
    #[error("{0}")]
    Connection(String),
    /// The server's certificate is not trusted. Trying again cannot help.
    #[error("{0}")]
    Untrusted(String),
    /// The request cannot be sent at all, or its answer is too large. Trying again cannot help.
    #[error("{0}")]
    Unsendable(String),
}

#[async_trait]
impl Http for Unavailable {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let host = request.uri().host().unwrap_or("the network");
        Err(HttpError::Unsendable(Self::error(&format!("reach {host}")).to_string()))
    }
}
