//! The subscription that was last chosen with `az account set`. No credential is read.

use std::path::PathBuf;

use replank_engine::decode_text;
use replank_engine::host::Files;

use crate::machine::RealFiles;

pub(super) fn subscription() -> Option<String> {
    let folder = std::env::var_os("AZURE_CONFIG_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(dirs::home_dir()?.join(".azure")))?;
    let read = |name: &str| decode_text(&RealFiles.read(&folder.join(name)).ok()?).ok();
    let cloud = read("config").and_then(|config| setting(&config, "cloud", "name"));
    setting(&read("clouds.config")?, cloud.as_deref().unwrap_or("AzureCloud"), "subscription")
}

fn setting(ini: &str, section: &str, key: &str) -> Option<String> {
    let heading = format!("[{section}]");
    let lines = ini.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
    let mut pairs =
        lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
