//! Real generator output, where a checkout has some beside it.

use std::path::{Path, PathBuf};

use replank_twin::{Description, Error, GeneratorOutput, Twin};

use crate::operator::Operator;
use crate::upgrade::upgrade;

fn clusters() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/clusters");
    if !folder.is_dir() {
        eprintln!("skipped: there is no generator output in {}", folder.display());
    }
    folder.is_dir().then_some(folder)
}

#[expect(clippy::disallowed_methods, reason = "a test has no context to read its fixtures through")]
fn load(folder: &Path) -> GeneratorOutput {
    let read = |name| serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap();
    GeneratorOutput {
        apimodel: read("apimodel.json"),
        template: read("azuredeploy.json"),
        parameters: read("azuredeploy.parameters.json"),
    }
}

#[tokio::test(start_paused = true)]
async fn real_templates_deploy_and_upgrade() {
    let Some(clusters) = clusters() else { return };
    for name in ["hub-ha", "five-masters-custom-vnet"] {
        let mut description =
            Description::from_generated(load(&clusters.join(name).join("before"))).unwrap();
        description.autoscaler = None;
        upgrade(&Operator::new(description, load(&clusters.join(name).join("after")))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn other_shapes_say_what_is_not_modelled() {
    let Some(clusters) = clusters() else { return };
    for (name, what) in [
        ("azure-scale-sets", "virtualMachineScaleSets"),
        ("hub-windows", "Windows"),
        ("unmanaged-disks", "storageAccounts"),
    ] {
        let description = Description::from_generated(load(&clusters.join(name).join("before")));
        let error = Twin::new(description.unwrap()).unwrap_err();
        assert!(
            matches!(&error, Error::NotModelled(text) if text.contains(what)),
            "{name}: {error}"
        );
    }
}
