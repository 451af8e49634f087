//! The `replank` command.

fn main() -> std::process::ExitCode {
    replank::App::new().main()
}
