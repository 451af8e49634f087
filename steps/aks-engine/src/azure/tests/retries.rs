use std::sync::{Arc, Mutex};

use replank_engine::host::HttpError;

use super::*;

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_in_every_form() {
    let date = "Tue, 01 Jan 2030 00:01:30 GMT";
    for code in [429, 503] {
        let refusal = || empty(code);
        for (answer, milliseconds) in [
            (refusal().header("Retry-After", "1200"), 1_200_000),
            (refusal().header("Retry-After", date), 90_000),
            (
                refusal().header("Retry-After", date).header("Date", &date.replace(":30", ":10")),
                20_000,
            ),
            (refusal().header("Retry-After", "9").header("retry-after-ms", "250"), 250),
            (refusal().header("x-ms-retry-after-ms", "2500"), 2500),
            (refusal().header("Retry-After", "0"), 1000),
            (refusal().header("Retry-After", "soon"), 1000),
            (refusal().header("Retry-After", "Mon, 01 Jan 2001 00:00:00 GMT"), 1000),
        ] {
            let server = Server::new([answer, empty_list()]);
            server.client().list_vms().await.unwrap();
            assert_eq!(server.requests()[1].at.as_millis(), milliseconds);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn throttling_holds_back_clones_too() {
    let server = Server::new([empty(429).header("Retry-After", "20"), empty_list(), empty_list()]);
    let arm = server.client();
    let waits = Arc::new(Mutex::new(Vec::new()));
    let seen = waits.clone();
    let clone = arm.observed_by(move |wait| seen.lock().unwrap().push(wait));
    let later = async {
        server.host().clock.sleep(Duration::from_secs(5)).await;
        clone.list_nics().await
    };
    tokio::try_join!(arm.list_vms(), later).unwrap();
    assert_eq!(server.times(), [0, 20, 20]);
    assert_eq!(*waits.lock().unwrap(), ["Azure's throttling to end (15s)"]);
}

#[tokio::test(start_paused = true)]
async fn throttling_is_borne_for_half_an_hour() {
    let server = Server::new(vec![empty(429).header("Retry-After", "600"); 9]);
    assert!(server.client().list_vms().await.unwrap_err().is_transient());
    assert_eq!(server.times(), [0, 600, 1200, 1800]);

    let server = Server::new([empty(429).header("Retry-After", &u64::MAX.to_string())]);
    let error = server.client().list_vms().await.unwrap_err();
    assert!(error.to_string().contains("throttled for another"), "{error}");
    assert_eq!(server.seconds_passed(), 0);
}

#[tokio::test(start_paused = true)]
async fn time_spent_throttled_does_not_use_up_the_retries() {
    let throttled = empty(429).header("Retry-After", "1200");
    let server = Server::new([empty(500), throttled, empty(502), empty_list()]);
    assert_eq!(server.client().list_vms().await, Ok(Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_has_answered_gets_ten_minutes() {
    let server = Server::new([empty(408), empty(504)].into_iter().chain(vec![broken(); 40]));
    assert!(server.client().list_vms().await.unwrap_err().is_transient());
    assert_eq!(server.times()[..8], [0, 1, 3, 7, 15, 31, 61, 91]);
    assert_eq!(server.seconds_passed(), 601);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_is_sent_again() {
    let server = Server::new([empty_list(), Answer::Silence, empty_list()]);
    let arm = server.client();
    arm.list_vms().await.unwrap();
    arm.list_vms().await.unwrap();
    assert_eq!(server.times(), [0, 0, 91]);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_has_never_answered_is_given_up_on_quickly() {
    for (answer, seconds) in [(broken(), 15), (Answer::Silence, 20)] {
        let server = Server::new(vec![answer; 9]);
        let error = server.client().list_vms().await.unwrap_err();
        assert!(
            error.to_string().contains("cannot reach https://arm.test/subscriptions/"),
            "{error}"
        );
        assert_eq!((error.is_transient(), server.seconds_passed()), (false, seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn an_untrusted_certificate_is_final() {
    let server = Server::new([Answer::Failure(HttpError::Untrusted("unknown issuer".into()))]);
    let error = server.client().list_vms().await.unwrap_err();
    assert!(!error.is_transient());
    let help = help_of(error);
    assert!(help.contains("SSL_CERT_FILE") && help.contains("--ca-file"), "{help}");
}
