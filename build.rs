//! The workflows are embedded, and cargo does not otherwise know to look at them.

fn main() {
    println!("cargo::rerun-if-changed=workflows");
}
