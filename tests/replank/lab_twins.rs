//! The clusters that `tests/lab prove fleet` has its Jobs upgrade.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::json;

use crate::loopback::{Group, serve_at};

/// `REPLANK_LAB_TWINS` has an address and the twins' names. Each gets a folder with a profile, and is served until
/// standard input ends.
#[test]
#[ignore = "the lab starts it"]
fn the_twins_of_the_lab_come_to_no_harm() {
    let words = std::env::var("REPLANK_LAB_TWINS").expect("run `tests/lab prove fleet`");
    let (address, names) = words.split_once(' ').unwrap();
    let twins = Vec::from_iter(names.split(' ').map(Path::new).map(|folder| {
        fs::create_dir(folder).unwrap();
        let served = serve_at(address, folder, Group::Full);
        let profile =
            json!({"connection": served.connection(), "inputs": {"template_dir": "after"}});
        fs::write(folder.join("profile.yaml"), serde_saphyr::to_string(&profile).unwrap()).unwrap();
        served
    }));
    fs::write("ready", "").unwrap();
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    for served in &twins {
        assert_eq!(served.twin.harm(), []);
    }
}
