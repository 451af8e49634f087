//! Those who want to see a write before it is sent.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;

use super::{Kube, KubeError};

#[async_trait]
pub(crate) trait WriteWatcher: Any + Send + Sync {
    /// Called once for each write of any step, its own included. After an error, the write is not sent.
    async fn before_write(&self, kube: &Kube, write: &Request<Bytes>) -> Result<(), KubeError>;
}

#[derive(Default)]
pub(crate) struct WriteWatchers(Mutex<Vec<Weak<dyn WriteWatcher>>>);

impl WriteWatchers {
    /// It watches for as long as its owner keeps it.
    pub fn add(&self, watcher: &Arc<impl WriteWatcher>) {
        let mut watchers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watchers.retain(|it| it.strong_count() > 0);
        watchers.push(Arc::downgrade(watcher) as _);
    }

    pub fn of_type<W: WriteWatcher>(&self) -> impl Iterator<Item = Arc<W>> {
        self.all().into_iter().filter_map(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok())
    }

    pub(super) fn all(&self) -> Vec<Arc<dyn WriteWatcher>> {
        let watchers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watchers.iter().filter_map(Weak::upgrade).collect()
    }
}
