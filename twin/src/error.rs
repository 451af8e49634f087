//! What can go wrong outside an HTTP answer.

/// Why a twin could not be described or built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The apimodel lacks a field that the twin needs.
    #[error("the apimodel has no `{0}`")]
    MissingField(&'static str),
    /// The description contradicts itself.
    #[error("the cluster's description is invalid: {0}")]
    InvalidDescription(String),
    /// The cluster's own template does not deploy.
    #[error("the cluster's template does not deploy: {0}")]
    Template(String),
    /// The cluster uses something that the twin cannot simulate.
    #[error("not modelled yet: {0}")]
    NotModelled(String),
}

/// A request that got no HTTP answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ConnectionError {
    /// No API server is up, or none can be reached. The request had no effect.
    #[error("connection refused: no API server answers")]
    Refused,
    /// The request took effect, and its reply never arrived.
    #[error("connection reset before the reply arrived")]
    ReplyLost,
    /// The request's own body failed while it was being sent. The request had no effect.
    #[error("the request's body could not be read")]
    BrokenBody,
}
