//! What calico/node 2.6 and 3.x do to the Kubernetes datastore as they start. Nothing else of Calico is modelled.

use serde_json::{Value, json};

use crate::cluster::kubelets::containers::{ContainerState, Run};
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

const OLD_SETTINGS: &str = "globalfelixconfigs";
const INFORMATION: &str = "clusterinformations";
const OLDEST_MIGRATED: [u32; 3] = [2, 6, 5];

fn numbers(tag: &str) -> Option<[u32; 3]> {
    let mut parts = tag.trim_start_matches('v').split(['.', '-']).map(str::parse);
    Some([parts.next()?.ok()?, parts.next()?.ok()?, parts.next()?.ok()?])
}

pub(crate) fn start(cluster: &mut Cluster, _: &Value, container: &Value) -> Option<Run> {
    let (repository, tag) = container["image"].text().rsplit_once(':')?;
    let is_set = |it: &Value| it["name"] == "DATASTORE_TYPE" && it["value"] == "kubernetes";
    let is_modelled =
        repository.ends_with("calico/node") && container["env"].items().iter().any(is_set);
    let [major, ..] = numbers(tag).filter(|_| is_modelled)?;
    let started = if major < 3 { cluster.start_calico_2(tag) } else { cluster.start_calico_3(tag) };
    Some(match started {
        Ok(log) => Run {
            state: ContainerState::Running { ready: true },
            log: format!("{log}Calico node started successfully\n"),
        },
        Err(log) => Run { state: ContainerState::Exited(1), log: format!("{log}\n") },
    })
}

impl Cluster {
    fn calico_kind(&self, plural: &str) -> Result<Kind, String> {
        (self.custom_kind(&format!("{plural}.crd.projectcalico.org")))
            .ok_or_else(|| format!("the server could not find the requested resource ({plural})"))
    }

    fn calico_spec(&self, plural: &str, name: &str) -> Value {
        let object =
            self.calico_kind(plural).ok().and_then(|kind| self.store.get(kind, &Key::global(name)));
        object.map(|it| it["spec"].clone()).unwrap_or_default()
    }

    fn put_calico_spec(&mut self, plural: &str, name: &str, spec: Value) -> Result<(), String> {
        let (kind, key) = (self.calico_kind(plural)?, Key::global(name));
        if self.store.get(kind, &key).is_some() {
            self.store.set(kind, &key, &["spec"], spec);
        } else {
            self.create(kind, json!({ "apiVersion": "crd.projectcalico.org/v1", "metadata": { "name": name }, "spec": spec }));
        }
        Ok(())
    }

    /// Each pod overwrites the version, so it shows only the last to start.
    fn start_calico_2(&mut self, tag: &str) -> Result<String, String> {
        if self.calico_spec(OLD_SETTINGS, "clusterguid").is_null() {
            let guid = json!({ "name": "ClusterGUID", "value": self.ids.uuid().replace('-', "") });
            self.put_calico_spec(OLD_SETTINGS, "clusterguid", guid)?;
        }
        self.put_calico_spec(
            OLD_SETTINGS,
            "calicoversion",
            json!({ "name": "CalicoVersion", "value": tag }),
        )?;
        Ok(String::new())
    }

    /// Without a record of 2.x, or with one of 3.x, it migrates nothing and says nothing.
    fn start_calico_3(&mut self, tag: &str) -> Result<String, String> {
        let present = self.calico_spec(INFORMATION, "default");
        let old = self.calico_spec(OLD_SETTINGS, "calicoversion");
        let is_migrated = numbers(present["calicoVersion"].text()).is_some_and(|it| it[0] >= 3);
        let (guid, log) = match numbers(old["value"].text()).filter(|_| !is_migrated) {
            Some(version) if version < OLDEST_MIGRATED => {
                let recorded = old["value"].text();
                return Err(format!(
                    "Unable to ensure datastore is migrated: it is at {recorded}, and v2.6.5 is needed"
                ));
            }
            Some(_) => (
                self.calico_spec(OLD_SETTINGS, "clusterguid")["value"].clone(),
                "Running migration\nMigration successful\n",
            ),
            None => (present["clusterGUID"].clone(), ""),
        };
        let guid = guid.filled().map_or_else(|| self.ids.uuid().replace('-', ""), str::to_owned);
        let spec = json!({ "calicoVersion": tag, "clusterGUID": guid, "datastoreReady": true });
        self.put_calico_spec(INFORMATION, "default", spec)?;
        Ok(log.to_owned())
    }
}
