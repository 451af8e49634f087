//! What apt and dnf say when they cannot go on, and what keeps dnf from Kubernetes' packages.

/// In the URL of each of Kubernetes' repositories.
const CHANNEL: &str = "core:/stable:/";
const LOCKED: [&str; 4] = [
    "Could not get lock",
    "lock was locked by another process",
    "is locked by another process",
    "Failed to obtain rpm transaction lock",
];
const APT_KEY: [&str; 4] =
    ["EXPKEYSIG", "KEYEXPIRED", "NO_PUBKEY", "OpenPGP signature verification failed"];
const DNF_KEY: [&str; 4] =
    ["GPG check FAILED", "Bad GPG signature", "Bad PGP signature", "Signature verification failed"];

fn line_with<'a>(said: &'a str, phrases: &[&str]) -> Option<&'a str> {
    said.lines().find(|line| phrases.iter().any(|it| line.contains(it)))
}

/// The line which says that another program holds the package manager's lock.
pub(crate) fn lock_holder(said: &str) -> Option<&str> {
    line_with(said, &LOCKED).map(|line| line.trim_start_matches("E: "))
}

/// What to run, if a repository's signing key is missing or has expired.
///
/// apt only warns of that while it has an older index, so for Kubernetes' own repository a success counts too.
pub(crate) fn key_remedy(said: &str, has_failed: bool) -> Option<String> {
    let about_keys = said.lines().filter(|line| line_with(line, &APT_KEY).is_some());
    let own = about_keys.flat_map(str::split_whitespace).find(|word| word.contains(CHANNEL));
    match own {
        Some(url) => Some(format!(
            "fetch the repository's key again on that node: `curl -fsSL {}/Release.key | sudo gpg --dearmor --yes -o FILE`, \
             where FILE is the `signed-by` of its entry in /etc/apt/sources.list.d",
            url.trim_end_matches('/')
        )),
        None if !has_failed => None,
        None if line_with(said, &APT_KEY).is_some() => Some(
            "fetch that repository's signing key again on that node, into the `signed-by` file of its entry in \
             /etc/apt/sources.list.d, until `sudo apt-get update` succeeds"
                .to_owned(),
        ),
        None => line_with(said, &DNF_KEY).map(|_| {
            "on that node, find the repository's old key with `rpm -q gpg-pubkey --info`, remove it with `sudo rpm -e gpg-pubkey-ID`, \
             and run `sudo dnf clean all`, so that dnf imports the key again"
                .to_owned()
        }),
    }
}

/// The sections of dnf's configuration that exclude Kubernetes' packages: repositories by their IDs, and `main`.
pub(crate) fn excluding_sections(lines: &str) -> Vec<String> {
    let (mut section, mut found) = (None, Vec::new());
    for line in lines.lines().map(str::trim) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = Some(name.0);
        } else if line.starts_with("exclude") && line.contains("kube") {
            found.extend(section.take().map(str::to_owned));
        }
    }
    found
}
