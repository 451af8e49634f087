//! The user's `aks-engine-azurestack` or `aks-engine`, run in a private temporary folder.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use replank_engine::host::{Command, Host, Scratch};
use replank_engine::{Redactor, StepError, TimeSpan, Version};
use replank_kubernetes::files::read_json;
use serde_json::Value;

use super::FILES;
use crate::Azure;
use crate::apimodel::ApiModel;
use crate::apimodel::keys::secrets;
use crate::json::{at, text};

const DEFAULT_PROGRAMS: [&str; 2] = ["aks-engine-azurestack", "aks-engine"];
/// It takes seconds, or half a minute if it has to ask a Hub for its endpoints.
const LIMIT: Duration = Duration::from_secs(5 * 60);
const OUTPUT: &str = "output";
const LINES_QUOTED: usize = 5;

/// The program that writes a cluster's templates.
pub struct Generator<'a> {
    host: &'a Host,
    model: &'a ApiModel,
    programs: Vec<String>,
}

impl<'a> Generator<'a> {
    /// `program` is a path or a name on the `PATH`. Without it, the first of the two that is installed.
    pub fn new(host: &'a Host, model: &'a ApiModel, program: Option<&Path>) -> Self {
        // It runs in another folder, where a relative path would mean something else.
        let anchored = |path: &Path| {
            let absolute = std::path::absolute(path).ok().filter(|_| path.components().count() > 1);
            vec![absolute.as_deref().unwrap_or(path).display().to_string()]
        };
        let programs =
            program.map_or_else(|| DEFAULT_PROGRAMS.map(str::to_owned).to_vec(), anchored);
        Self { host, model, programs }
    }

    /// The Kubernetes versions that it can install on this cluster's cloud.
    pub async fn versions(&self) -> Result<Vec<Version>, StepError> {
        let mut args = vec!["get-versions", "--output", "json"];
        args.extend(self.model.is_on_hub().then_some("--azure-env=AzureStackCloud"));
        args.extend(self.model.pools.iter().any(|pool| pool.windows).then_some("--windows"));
        let scratch = self.scratch()?;
        for program in &self.programs {
            let Some(stdout) = self.run(program, &args, (*scratch).as_ref()).await? else {
                continue;
            };
            let list: Value = serde_json::from_str(&stdout).unwrap_or_default();
            let rows = at(&list, &["orchestrators"]).as_array().ok_or_else(|| {
                StepError::refused(format!("`{program} get-versions` printed no list of versions"))
                    .help("check --generator, or give each version's templates with --template-dir")
            })?;
            return Ok(rows
                .iter()
                .filter_map(|row| text(row, &["orchestratorVersion"])?.parse().ok())
                .collect());
        }
        Err(self.not_found())
    }

    /// The program that ran, and its [`FILES`] for the apimodel `prepared`.
    ///
    /// `like` is the file whose mode the input gets.
    pub(super) async fn generate(
        &self,
        like: &Path,
        prepared: &Value,
    ) -> Result<(&str, [Value; 3]), StepError> {
        let (files, scratch) = (&*self.host.files, self.scratch()?);
        let folder: &Path = (*scratch).as_ref();
        let (input, output) = (folder.join(FILES[0]), folder.join(OUTPUT));
        files.replace(&input, format!("{prepared:#}\n").as_bytes(), like).map_err(no_scratch)?;
        // With a relative path, a generator that outlives a killed run cannot make the folder again.
        let args = ["generate", "--api-model", FILES[0], "--output-directory", OUTPUT];
        for program in &self.programs {
            if self.run(program, &args, folder).await?.is_some() {
                let [model, template, parameters] = FILES.map(|name| {
                    read_json(files, &output.join(name)).map_err(|error| {
                        error
                            .context(format!("`{program} generate` wrote no usable {name}"))
                            .help("check that --generator is aks-engine-azurestack or aks-engine")
                    })
                });
                return Ok((program, [model?, template?, parameters?]));
            }
        }
        Err(self.not_found())
    }

    /// Its standard output, or `None` if there is no such program.
    async fn run(
        &self,
        program: &str,
        args: &[&str],
        folder: &Path,
    ) -> Result<Option<String>, StepError> {
        let command = Command {
            program: program.to_owned(),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
            dir: Some(folder.to_owned()),
            env: self.trust(folder)?,
            ..Command::default()
        };
        let refuse = |what: String, help: &str| {
            Err(StepError::refused(format!("`{program} {}` {what}", args[0])).help(help))
        };
        match self.host.clock.timeout(LIMIT, self.host.processes.run(command)).await {
            Ok(Ok(output)) if output.code == 0 => Ok(Some(output.stdout)),
            Ok(Ok(output)) => {
                let said =
                    if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
                refuse(
                    format!("ended with exit status {}: {}", output.code, self.last_words(said)),
                    "each release of the generator knows only some versions, which its `get-versions` lists; \
                     name another release with --generator, or correct the apimodel",
                )
            }
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(Err(error)) => {
                refuse(format!("cannot run: {error}"), "check --generator, or use --template-dir")
            }
            Err(_) => refuse(
                format!("did not end in {}", TimeSpan(LIMIT)),
                "try it by hand, or use --template-dir",
            ),
        }
    }

    /// The environment in which it trusts the user's root certificates, to ask a Hub for its endpoints.
    /// Go reads the system's folder of certificates besides.
    fn trust(&self, folder: &Path) -> Result<BTreeMap<String, String>, StepError> {
        let sources = self.host.client().map(Azure::ca_files).unwrap_or_default();
        let Some(like) = sources.last() else { return Ok(BTreeMap::new()) };
        let roots = sources.iter().map(|path| {
            self.host.files.read(path).map_err(|error| {
                StepError::refused(format!("cannot read {}: {error}", path.display()))
                    .help("check --ca-file and SSL_CERT_FILE")
            })
        });
        let (roots, bundle) = (roots.collect::<Result<Vec<_>, _>>()?, folder.join("roots.pem"));
        self.host.files.replace(&bundle, &roots.join(&b'\n'), like).map_err(no_scratch)?;
        Ok([("SSL_CERT_FILE".to_owned(), bundle.display().to_string())].into())
    }

    /// Its errors quote the apimodel, and are followed by its usage.
    fn last_words(&self, output: &str) -> String {
        let redactor = Redactor::default();
        secrets(self.model.json(), false, &mut |secret| redactor.add(secret));
        let output = redactor.redact(output);
        let lines = output.lines().map(str::trim).take_while(|line| *line != "Usage:");
        let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(LINES_QUOTED)..].join("; ")
    }

    fn scratch(&self) -> Result<Scratch, StepError> {
        self.host.files.scratch().map_err(no_scratch)
    }

    fn not_found(&self) -> StepError {
        StepError::refused(format!(
            "the generator is not installed: there is no {}",
            self.programs.join(" and no ")
        ))
        .help(
            "put it on the PATH, name it with --generator, or give its output with --template-dir",
        )
    }
}

fn no_scratch(error: std::io::Error) -> StepError {
    StepError::refused(format!("the generator needs a temporary folder: {error}"))
        .help("set TMPDIR to a writable folder, or use --template-dir")
}
