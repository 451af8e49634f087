//! What the operator's environment adds to the flags. No credential is read.
#![expect(clippy::disallowed_methods, reason = "it is read with the flags, before any step")]

use std::path::PathBuf;

use replank_engine::decode_text;
use replank_engine::host::Files;

/// The generator reads one `SSL_CERT_FILE`, so the roots of the user's own must be passed on with `--ca-file`.
pub(super) fn ca_files(flag: Option<PathBuf>) -> Vec<PathBuf> {
    let inherited = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).filter(|it| it.is_file());
    flag.map(|file| inherited.into_iter().chain([file]).collect()).unwrap_or_default()
}

/// The subscription that was last chosen with `az account set`.
pub(super) fn subscription(files: &dyn Files) -> Option<String> {
    let folder = std::env::var_os("AZURE_CONFIG_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".azure")))?;
    let read = |name: &str| decode_text(&files.read(&folder.join(name)).ok()?).ok();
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
