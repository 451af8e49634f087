//! `--cluster`: a built-in sample, a folder of the generator's output, or a snapshot.

use replank_aks_engine::{ApiModel, Azure, Flags, Settings};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use replank_engine::host::{Clock, Files, Host};
use replank_engine::{Given, Registry, Sources, StepError, Version, suggest};
use replank_kubernetes::files::read_json;
use replank_kubernetes::{Cluster, ClusterSettings};
use replank_twin::{GeneratorOutput, Sample, samples};

use crate::cli::Global;
use crate::commands::single_step::run_step;
use crate::exit::Fatal;
use crate::machine::{RealFiles, RealProcesses};
use crate::progress::eprint;
use crate::rehearsal::aks_engine::{AFTER, BEFORE};
use crate::rehearsal::snapshot::{Snapshot, Templates};
use crate::workflows::UserFiles;

const OUTPUT: &str =
    "the generator's apimodel.json, azuredeploy.json and azuredeploy.parameters.json";

/// The cluster, and what of it the twin leaves out. Files are read once, here, and never written.
///
/// The inputs that name a snapshot's templates are taken out of `given`.
pub(super) fn find_cluster(
    name: &str,
    start: Option<Timestamp>,
    given: &mut Given,
    global: &Global,
    registry: &Registry,
) -> Result<(Sample, Vec<String>), Fatal> {
    let (mut sample, caveats) = match samples::get(name) {
        Some(_) if Path::new(name).is_file() || Path::new(name).join(BEFORE).is_dir() => {
            return Err(Fatal::invalid(
                format!("--cluster {name} is ambiguous: it names a sample, and your own ./{name}"),
                format!("give ./{name} for yours; for the sample, rehearse from another folder"),
            ));
        }
        Some(sample) => (sample, Vec::new()),
        None if Path::new(name).is_dir() => {
            (of_folder(name)?, vec!["the quota of cores, which templates do not tell".to_owned()])
        }
        None if Path::new(name).exists() => {
            return of_snapshot(name, start, given, global, registry);
        }
        None => {
            let help = format!("for a sample, {}", suggest(name, samples::names()));
            let message = format!("--cluster {name} is neither a sample nor a folder nor a file");
            return Err(Fatal::invalid(message, help));
        }
    };
    sample.description.start = start.unwrap_or(sample.description.start);
    if !global.kind_flags.is_empty()
        || global.connection.kubeconfig.is_some()
        || global.connection.context.is_some()
    {
        eprint(format!("warning: the connection flags are not used; this rehearses on `{name}`"));
    }
    Ok((sample, caveats))
}

fn read_output(folder: &Path, help: &str) -> Result<GeneratorOutput, Fatal> {
    let json = |file: &str| read_json(&RealFiles, &folder.join(file)).map_err(|it| it.help(help));
    let (template, parameters) = (json("azuredeploy.json")?, json("azuredeploy.parameters.json")?);
    ApiModel::read(&RealFiles, &folder.join("apimodel.json"))?;
    if !template["variables"].is_object() {
        return Err(Fatal::invalid(format!("{} holds no ARM template", folder.display()), help));
    }
    Ok(GeneratorOutput { apimodel: json("apimodel.json")?, template, parameters })
}

fn of_folder(name: &str) -> Result<Sample, Fatal> {
    let help = format!("{BEFORE}/ and {AFTER}/ should each hold {OUTPUT}");
    let output = |part| read_output(&Path::new(name).join(part), &help);
    let (before, after) = (output(BEFORE)?, output(AFTER)?);
    let mut sample = Sample::from_generated(before, after)
        .map_err(|error| Fatal::invalid(format!("cannot simulate {name}: {error}"), &help))?;
    if let Some(azure) = sample.description.azure_mut() {
        azure.spare_cores = Some(u16::MAX.into());
    }
    Ok(sample)
}

fn of_snapshot(
    file: &str,
    start: Option<Timestamp>,
    given: &mut Given,
    global: &Global,
    registry: &Registry,
) -> Result<(Sample, Vec<String>), Fatal> {
    let invalid = |why: String| {
        let help = "`replank snapshot` writes such a file, and docs/rehearsing.md has its format";
        Fatal::invalid(format!("--cluster {file}: {why}"), help)
    };
    let snapshot = UserFiles.read(file).and_then(|text| Snapshot::parse(&text)).map_err(invalid)?;
    let templates = templates(given, global, registry)?;
    ["template_dir", "generator"].into_iter().for_each(|input| given.unset(input));
    snapshot.simulate(templates, start).map_err(|why| {
        Fatal::invalid(
            format!("cannot simulate {file}: {why}"),
            "check the version, and whose templates they are",
        )
    })
}

fn templates(given: &Given, global: &Global, registry: &Registry) -> Result<Templates, Fatal> {
    let version = given.text("version").map(str::parse::<Version>).transpose();
    let version = version.map_err(|why| Fatal::invalid(why, "check the version to upgrade to"))?;
    // A profile's apimodel is of no use without a target.
    let has_target = version.is_some() || given.has("template_dir");
    let in_folder = global.profile.path("deployment_dir")?.map(|it| it.join("apimodel.json"));
    let of_profile = global.profile.path("api_model")?.or(in_folder).filter(|_| has_target);
    let path = Flags::of(&global.connection_flags)?.api_model_path().or(of_profile);
    path.iter().try_for_each(|path| ApiModel::read(&RealFiles, path).map(drop))?;
    let help = format!("the folder should hold {OUTPUT}");
    let target = match (given.path("template_dir").map(PathBuf::from), &path, version) {
        (Some(folder), _, version) => {
            let of_version = version.map(|it| folder.join(it.to_string())).filter(|it| it.is_dir());
            read_output(&of_version.unwrap_or(folder), &help)?
        }
        (None, Some(path), Some(version)) => generate(path, &version, given, global, registry)?,
        (None, None, target) if !given.has("generator") => {
            return Ok(Templates::StandIn { target });
        }
        (None, ..) => {
            let message = "the generator needs --api-model and --upgrade-version";
            return Err(Fatal::invalid(
                message,
                "give both, or ready templates with --template-dir",
            ));
        }
    };
    let apimodel = path.as_ref().map(|path| read_json(&RealFiles, path)).transpose()?;
    let beside = path.zip(apimodel.as_ref()).and_then(|(path, model)| {
        let version = model["properties"]["orchestratorProfile"]["orchestratorVersion"].as_str();
        let kept = path.with_extension(format!("{}.templates", version.unwrap_or_default()));
        [&kept, path.parent()?].into_iter().find_map(|dir| read_output(dir, &help).ok())
    });
    Ok(Templates::Own { target: Box::new(target), apimodel, beside: beside.map(Box::new) })
}

/// On a copy of the apimodel, since the step keeps its output beside that.
fn generate(
    apimodel: &Path,
    version: &Version,
    given: &Given,
    global: &Global,
    registry: &Registry,
) -> Result<GeneratorOutput, Fatal> {
    let unusable =
        |error| Fatal::invalid(format!("cannot use a temporary folder: {error}"), "check TMPDIR");
    let scratch = RealFiles.scratch().map_err(unusable)?;
    let copy = (*scratch).as_ref().join("apimodel.json");
    RealFiles
        .read(apimodel)
        .and_then(|it| RealFiles.replace(&copy, &it, apimodel))
        .map_err(unusable)?;

    let mut settings = Settings::default();
    settings.api_model = Some(copy);
    let flags = Flags::of(&global.connection_flags)?;
    (settings.location, settings.ca_files) = (flags.location, flags.ca_files);
    let no_cluster =
        || std::future::ready(Err(StepError::failed("a rehearsal reaches no cluster")));
    let mut host = Host::isolated(Clock::system())
        .with_client(Cluster::new(ClusterSettings::default(), no_cluster))
        .with_client(Azure::new(settings));
    (host.files, host.processes) = (Arc::new(RealFiles), Arc::new(RealProcesses));
    let program = given.path("generator").map(|program| ("generator", program));
    let with = Vec::from_iter([("version", version.to_string())].into_iter().chain(program));
    let outputs = run_step("aks-engine/generate-templates", &with, host, registry)?;
    let folder = outputs.get("dir").map(ToString::to_string).unwrap_or_default();
    read_output(Path::new(&folder), "check --generator")
}
