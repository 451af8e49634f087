//! Reading one resource, or every page of a list.

use http::Method;
use serde_json::Value;

use super::message::{Reply, Request, text};
use super::{Arm, ArmError};

/// Ends a chain of links that never would.
const MOST_PAGES: usize = 1000;

/// Reads one resource. `None` means that the document is not one.
pub(super) type Reader<T> = fn(&Value) -> Option<T>;

/// `None` if Azure says that the resource does not exist.
pub(super) fn if_present<T>(answer: Result<T, ArmError>) -> Result<Option<T>, ArmError> {
    match answer {
        Err(error) if error.is_absence() && !error.is_from_earlier_call() => Ok(None),
        answer => answer.map(Some),
    }
}

impl Reply {
    pub fn resource<T>(&self, read: Reader<T>) -> Result<T, ArmError> {
        read(&self.json()?).ok_or_else(|| self.unexpected("is not a resource"))
    }
}

impl Arm {
    /// The reply, or `None` if Azure says that the resource does not exist.
    pub(super) async fn call_if_present(
        &self,
        request: &Request,
    ) -> Result<Option<Reply>, ArmError> {
        if_present(self.call(request).await)
    }

    pub(super) async fn get<T>(
        &self,
        request: Request,
        read: Reader<T>,
    ) -> Result<Option<T>, ArmError> {
        self.call_if_present(&request).await?.map(|reply| reply.resource(read)).transpose()
    }

    /// [`Arm::list`], of what the resource group has at this path of Compute.
    pub(super) async fn list_compute<T>(
        &self,
        path: &str,
        version: &str,
        read: Reader<T>,
    ) -> Result<Vec<T>, ArmError> {
        let url = self.url(&self.shared.group, &format!("providers/Microsoft.Compute/{path}"));
        self.list(Request::new(Method::GET, url).version(version), read).await
    }

    /// All items or an error, never a part: callers decide by what is missing from a list.
    pub(super) async fn list<T>(
        &self,
        mut request: Request,
        read: Reader<T>,
    ) -> Result<Vec<T>, ArmError> {
        let mut found = Vec::new();
        let mut visited = Vec::new();
        loop {
            let reply = self.call(&request).await?;
            let page = reply.json()?;
            let items =
                page["value"].as_array().ok_or_else(|| reply.unexpected("is not a list"))?;
            for item in items {
                found.push(read(item).ok_or_else(|| reply.unexpected("has an item with no id"))?);
            }
            let Some(link) = text(&page, "/nextLink") else { return Ok(found) };
            visited.push(request.url.clone());
            request = request.follow(link)?;
            if visited.contains(&request.url) || visited.len() >= MOST_PAGES {
                return Err(reply.unexpected("is part of a list that never ends"));
            }
        }
    }
}
