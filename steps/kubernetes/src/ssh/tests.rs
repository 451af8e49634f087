//! Reading what a command on a machine prints.

#[test]
fn a_unit_has_ended_well_only_if_systemd_says_so() {
    use super::unit_status::{State, Status};
    let state = |active: &str, sub: &str, code: u8, status: u8| {
        let shown = format!(
            "LoadState=loaded\nActiveState={active}\nSubState={sub}\nExecMainCode={code}\nExecMainStatus={status}\nInvocationID=1\nDescription=d"
        );
        Status::parse(&shown).unwrap().unwrap().state
    };
    assert_eq!(state("active", "exited", 1, 0), State::Ended(0));
    assert_eq!(state("active", "running", 0, 0), State::Running);
    assert_eq!(state("failed", "failed", 1, 3), State::Ended(3));
    // systemd counts an end by SIGTERM as clean.
    assert_eq!(state("active", "exited", 2, 15), State::Ended(143));
    assert_eq!(Status::parse("LoadState=not-found"), Ok(None));
    assert!(Status::parse("").is_err());
}
