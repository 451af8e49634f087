//! `--cluster`: a built-in sample, or a folder of the generator's output.

use std::path::Path;

use replank_engine::suggest;
use replank_steps::clients::read_json;
use replank_twin::{Description, GeneratorOutput, Sample, samples};

use super::{AFTER, BEFORE};
use crate::exit::Fatal;
use crate::machine::RealFiles;

/// The folder is read once, here, and never written.
pub(crate) fn find_cluster(name: &str) -> Result<Sample, Fatal> {
    if let Some(sample) = samples::get(name) {
        return Ok(sample);
    }
    let folder = Path::new(name);
    if !folder.is_dir() {
        let help = format!("for a sample, {}", suggest(name, samples::names()));
        return Err(Fatal::invalid(
            format!("--cluster {name} is neither a sample nor a folder"),
            help,
        ));
    }
    let help = format!(
        "{BEFORE}/ and {AFTER}/ should each hold the generator's apimodel.json, azuredeploy.json and azuredeploy.parameters.json"
    );
    let output = |part: &str| {
        let json = |file: &str| {
            read_json(&RealFiles, &folder.join(part).join(file)).map_err(|error| error.help(&help))
        };
        let (template, parameters) =
            (json("azuredeploy.json")?, json("azuredeploy.parameters.json")?);
        replank_steps::ApiModel::read(&RealFiles, &folder.join(part).join("apimodel.json"))?;
        Ok::<_, Fatal>(GeneratorOutput { apimodel: json("apimodel.json")?, template, parameters })
    };
    let (before, after) = (output(BEFORE)?, output(AFTER)?);
    let description = Description::from_generated(before.clone())
        .map_err(|error| Fatal::invalid(format!("cannot simulate {name}: {error}"), &help))?;
    Ok(Sample { description, before, after })
}
