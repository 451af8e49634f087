//! Addons' manifests in a sample's boot data.

use serde_json::json;

use super::machines::gzip_base64;
use crate::Sample;
use crate::json::Lookup;

/// Only masters have static pods.
const FIRST_OF_A_MASTER: &str = "- path: /etc/kubernetes/manifests/";

impl Sample {
    /// Puts a file into `/etc/kubernetes/addons` in the masters' boot data, at both versions. The twin does not apply it.
    pub fn give_masters(&mut self, name: &str, text: &str) {
        let file = format!(
            "- path: /etc/kubernetes/addons/{name}\n  encoding: gzip\n  content: !!binary |\n    {}\n{FIRST_OF_A_MASTER}",
            gzip_base64(text)
        );
        let templates = self.templates.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]);
        for output in templates.chain(self.description.azure_mut().map(|it| &mut it.generated)) {
            let resources = output.template.get_mut("resources").and_then(|it| it.as_array_mut());
            let all = resources.into_iter().flatten();
            for data in all.filter_map(|it| it.pointer_mut("/properties/osProfile/customData")) {
                *data = json!(data.text().replacen(FIRST_OF_A_MASTER, &file, 1));
            }
        }
    }
}
