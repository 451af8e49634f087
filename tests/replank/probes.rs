//! `http/probe` and `http/availability`, on a server that goes wrong by the clock.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use replank::engine::Status;
use replank::engine::host::{Http, HttpError};
use serde_json::json;
use tokio::time::Instant;

use crate::fixture::Fixture;

struct Unsteady(Instant);

#[async_trait]
impl Http for Unsteady {
    async fn send(&self, _: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let reply = |status: u16, body| Response::builder().status(status).body(Bytes::from(body));
        match self.0.elapsed().as_secs() {
            10..12 => Err(HttpError::Connection("reset".to_owned())),
            20..23 => Ok(reply(302, "welcome").unwrap()),
            30..35 => Ok(reply(200, "closed for repairs").unwrap()),
            40..50 => std::future::pending().await,
            _ => Ok(reply(200, "welcome").unwrap()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_way_of_not_answering_is_a_gap() {
    let mut fixture = Fixture::of("minimal");
    fixture.rehearsal.serve(Arc::new(Unsteady(Instant::now())));
    let steps = "
  probe: { uses: http/probe, with: { name: shop, url: 'https://shop.example', contains: welcome } }
  work: { uses: core/sleep, needs: [probe], with: { duration: 100s } }
  seen: { uses: http/availability, needs: [work], with: { probe: shop, max_gap: 10s } }
outputs:
  seen: ${{ steps.seen.outputs }}";
    assert_eq!(
        fixture.steps(steps).await.outputs.to_plain_json()["seen"],
        json!({"percent": 80.0, "gaps": 4, "longest_gap": "10s", "watched": "1m40s", "unwatched": "0s"})
    );
    for why in ["reset", "302 Found", "lacks the text", "no answer within 5s"] {
        assert!(fixture.said(why), "{why}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_could_see_nothing_is_an_error() {
    for (step, words) in [
        ("http/probe, with: { name: a }", "either `url` or `service`"),
        ("http/probe, with: { name: a, url: shop.example }", "not an http or https URL"),
        ("http/probe, with: { name: a, service: { name: a }, every: 0s }", "100ms or more"),
        ("http/availability, with: { probe: a }", "no probe called `a`"),
    ] {
        let fixture = Fixture::of("minimal");
        let outcome = fixture.steps(&format!("  step: {{ uses: {step} }}")).await;
        fixture.assert_stopped(&outcome, Status::Failed, &[words]);
    }
}
