//! One listing for all who want it at about the same time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use replank_engine::host::{Clock, Deadline};
use tokio::sync::Mutex;

use super::ArmError;

/// The pause after a listing, for each item beyond a few. So the larger the group, the more callers share one.
const REST_PER_ITEM: Duration = Duration::from_millis(10);
const FEW: usize = 30;

/// A caller gets only a listing that began after it asked, which is as fresh as one of its own.
pub(super) struct SharedList<T> {
    begun: AtomicU64,
    latest: Mutex<Option<Listing<T>>>,
}

struct Listing<T> {
    number: u64,
    items: Arc<[T]>,
    rest: Deadline,
}

impl<T> SharedList<T> {
    pub fn new() -> Self {
        Self { begun: AtomicU64::new(0), latest: Mutex::new(None) }
    }

    pub async fn get(
        &self,
        clock: Clock,
        list: impl Future<Output = Result<Vec<T>, ArmError>>,
    ) -> Result<Arc<[T]>, ArmError> {
        let begun_before = self.begun.load(Ordering::SeqCst);
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some(listing) if listing.number > begun_before => return Ok(listing.items.clone()),
            Some(listing) if !listing.rest.has_passed() => {
                clock.sleep(listing.rest.remaining()).await
            }
            _ => {}
        }
        let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
        let items = Arc::<[T]>::from(list.await?);
        let rest = clock
            .deadline(REST_PER_ITEM.saturating_mul(
                u32::try_from(items.len().saturating_sub(FEW)).unwrap_or(u32::MAX),
            ));
        *latest = Some(Listing { number, items: items.clone(), rest });
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_listing_but_none_that_began_before_they_asked() {
        let (shared, clock) = (SharedList::new(), Clock::simulated(jiff::Timestamp::UNIX_EPOCH));
        let start = clock.deadline(Duration::MAX);
        let ask_at = async |millis| {
            clock.sleep(Duration::from_millis(millis)).await;
            let list = async {
                let began = start.elapsed().as_millis();
                clock.sleep(Duration::from_millis(100)).await;
                Ok(vec![began; FEW + 1])
            };
            shared.get(clock, list).await.unwrap()[0]
        };
        assert_eq!(
            futures::join!(ask_at(0), ask_at(1), ask_at(105), ask_at(111)),
            (0, 110, 110, 220)
        );
    }
}
