//! One way to name a kind's API, whether or not the kind has namespaces.

use std::fmt::Debug;

use kube::core::{ClusterResourceScope, NamespaceResourceScope};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

/// A kind that has a Rust type: one of `k8s_openapi`, or a derived custom resource.
pub trait TypedObject:
    Resource<DynamicType = (), Scope: ApiScope> + Clone + Debug + DeserializeOwned
{
}

impl<K> TypedObject for K where
    K: Resource<DynamicType = (), Scope: ApiScope> + Clone + Debug + DeserializeOwned
{
}

/// Either of kube's scopes, for which it has different constructors.
pub trait ApiScope {
    /// A kind that has no namespaces ignores the one given.
    fn api<K: Resource<DynamicType = (), Scope = Self>>(
        client: Client,
        namespace: Option<&str>,
    ) -> Api<K>;
}

impl ApiScope for ClusterResourceScope {
    fn api<K: Resource<DynamicType = (), Scope = Self>>(client: Client, _: Option<&str>) -> Api<K> {
        Api::all(client)
    }
}

impl ApiScope for NamespaceResourceScope {
    fn api<K: Resource<DynamicType = (), Scope = Self>>(
        client: Client,
        namespace: Option<&str>,
    ) -> Api<K> {
        match namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }
}

/// No escaping keeps these names from leading elsewhere in a path, so they become one that nothing has.
pub(super) fn within_path(name: &str) -> &str {
    if matches!(name, "" | "." | "..") { "\0" } else { name }
}
