//! A replank with one more kind of cluster. Try it on the twin:
//!
//! ```sh
//! cargo run --example own-kind -- rehearse upgrade --kind image
//! ```

mod image;

fn main() -> std::process::ExitCode {
    replank::App::new().kind(image::Image).main()
}
