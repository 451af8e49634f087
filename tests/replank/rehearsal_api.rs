//! `replank::rehearsal`, as the rustdoc of 0.1.0 showed it.
#![expect(deprecated)]

use replank::rehearsal::{Play, Rehearsal};

#[tokio::test(start_paused = true)]
async fn the_example_of_the_first_release_still_runs() -> Result<(), Box<dyn std::error::Error>> {
    let sample = replank::rehearsal::twin::samples::get("minimal").ok_or("no such sample")?;
    let play = Play::load("upgrade", Default::default(), &sample, replank::App::new().registry())?;
    let rehearsal = Rehearsal::new(sample)?;
    rehearsal.prepare(&play).execute().await?;
    assert_eq!((rehearsal.replaced().len(), rehearsal.judge().harm), (4, vec![]));
    Ok(())
}
