//! The addons' manifests that the control-plane nodes are given as they boot.

use std::collections::BTreeMap;
use std::path::Path;

use replank_engine::{Context, StepError};

use super::{Generated, boot_data, own};
use crate::json::text;
use crate::names::MASTER;
use crate::{ApiModel, Azure};

const FOLDER: &str = "/etc/kubernetes/addons/";

/// By file name. Without a folder, those of the apimodel's own version, if it has templates.
pub(crate) fn addon_files(
    context: &Context,
    template_dir: Option<&Path>,
) -> Result<BTreeMap<String, String>, StepError> {
    if let Some(dir) = template_dir {
        let model = ApiModel::read(&*context.host().files, &dir.join("apimodel.json"))?;
        return Generated::read(context, dir, model.version()).map(files_of);
    }
    if !Azure::has_api_model(context) {
        return Ok(BTreeMap::new());
    }
    let version = ApiModel::of(context)?.version().clone();
    let templates =
        own(context, &version).and_then(|it| Generated::read(context, &it.dir, &version));
    Ok(templates.map(files_of).unwrap_or_default())
}

/// Early templates leave `<parameter>` in a file, for the control-plane node to fill in.
fn files_of(Generated { template, parameters, .. }: Generated) -> BTreeMap<String, String> {
    let names = || parameters.as_object().into_iter().flat_map(|all| all.keys());
    let fill = |file: String| {
        names().filter(|_| file.contains('<')).fold(file.clone(), |file, name| {
            let value = text(&parameters, &[name, "value"]);
            value.map(|value| file.replace(&format!("<{name}>"), value)).unwrap_or(file)
        })
    };
    (boot_data::files(&template, MASTER).into_iter())
        .filter_map(|(path, file)| Some((path.strip_prefix(FOLDER)?.to_owned(), fill(file))))
        .collect()
}
