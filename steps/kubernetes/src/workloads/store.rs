//! Objects of one kind, by namespace and name.

use std::collections::BTreeMap;

use kube::Resource;

/// The namespace of a cluster-wide kind is the empty one.
pub(crate) struct Store<T>(BTreeMap<String, BTreeMap<String, T>>);

pub(crate) fn namespace_of(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Store<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(namespace)?.get(name)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.0.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.values().flat_map(BTreeMap::values)
    }

    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .flat_map(|(namespace, all)| all.keys().map(move |name| (&**namespace, &**name)))
    }

    /// Puts an object in or takes it out, and gives the one that was there.
    pub fn set(&mut self, namespace: &str, name: &str, object: Option<T>) -> Option<T> {
        match object {
            Some(object) => {
                self.0.entry(namespace.to_owned()).or_default().insert(name.to_owned(), object)
            }
            None => self.0.get_mut(namespace)?.remove(name),
        }
    }
}
