//! Creating, changing and deleting objects of any kind.

use serde_json::{Value, json};

use super::{Answer, Request, Status, is_dry_run, status, validation};
use crate::exchange::Reply;
use crate::json::{Lookup, without_nulls};
use crate::world::{Key, Kind};

/// Fields that only the server writes.
const SERVER_FIELDS: [&[&str]; 8] = [
    &["status"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "resourceVersion"],
    &["metadata", "generation"],
    &["metadata", "creationTimestamp"],
    &["metadata", "deletionTimestamp"],
    &["metadata", "deletionGracePeriodSeconds"],
];

impl Request<'_> {
    pub(super) fn create(&mut self, kind: Kind, namespace: &str, object: Value) -> Answer {
        let mut object = without_nulls(object);
        let metadata = &object["metadata"];
        let name = match (metadata["name"].filled(), metadata["generateName"].filled()) {
            (None, Some(prefix)) => format!("{prefix}{}", self.world.ids.hex(5)),
            (name, _) => name.unwrap_or_default().to_owned(),
        };
        let key = Key::new(namespace, &name);
        object.put(&["metadata", "name"], json!(name));
        self.check_identity(kind, &key, &object)?;
        if object["metadata"]["resourceVersion"].filled().is_some() {
            return Err(Status::new(
                500,
                "",
                "resourceVersion should not be set on objects to be created",
            ));
        }
        SERVER_FIELDS.iter().for_each(|path| object.put(path, Value::Null));
        if kind.is_namespaced() {
            self.find(Kind::Namespace, &Key::global(namespace))?;
            object.put(&["metadata", "namespace"], json!(namespace));
        }
        validation::check(kind, &name, &object)?;
        if self.world.store.get(kind, &key).is_some() {
            return Err(Status::already_exists(kind, &name));
        }
        object.put(&["apiVersion"], json!(self.api_version));
        if is_dry_run(self.call) {
            return Ok(Reply::json(201, &self.world.stamp_new(kind, object)));
        }
        self.world.create(kind, object);
        self.reply_then_settle(201, kind, &key)
    }

    pub(super) fn replace(&mut self, kind: Kind, key: &Key) -> Answer {
        let mut object = self.body()?;
        self.check_identity(kind, key, &object)?;
        if kind == Kind::Lease && self.world.store.get(kind, key).is_none() {
            if object["metadata"]["uid"].filled().is_some() {
                return Err(Status::conflict(kind, &key.name, "Precondition failed: UID"));
            }
            object.put(&["metadata", "resourceVersion"], Value::Null);
            return self.create(kind, &key.namespace, object);
        }
        self.find(kind, key)?;
        let needs_version = matches!(kind, Kind::Lease | Kind::Budget);
        if needs_version && object["metadata"]["resourceVersion"].filled().is_none() {
            let why =
                "metadata.resourceVersion: Invalid value: 0x0: must be specified for an update";
            return Err(Status::invalid(kind, &key.name, why));
        }
        self.update(kind, key, object)
    }

    pub(super) fn patch(&mut self, kind: Kind, key: &Key) -> Answer {
        let object = self.patched(self.as_served(self.find(kind, key)?).into_owned())?;
        self.check_identity(kind, key, &object)?;
        self.update(kind, key, object)
    }

    fn update(&mut self, kind: Kind, key: &Key, object: Value) -> Answer {
        let object = self.admit_update(kind, key, object)?;
        if is_dry_run(self.call) {
            return Ok(Reply::json(200, &self.as_served(&object)));
        }
        self.world.store.set(kind, key, &[], object);
        self.reply_then_settle(200, kind, key)
    }

    /// The object as it would be stored.
    pub(super) fn admit_update(
        &self,
        kind: Kind,
        key: &Key,
        object: Value,
    ) -> Result<Value, Status> {
        let old = self.find(kind, key)?;
        check_preconditions(kind, old, &object["metadata"])?;
        let mut object = without_nulls(object);
        for path in SERVER_FIELDS.into_iter().chain([&["apiVersion"][..], &["kind"]]) {
            object.put(path, path.iter().fold(old, |at, step| &at[*step]).clone());
        }
        if kind == Kind::Node && object["spec"]["unschedulable"] == false {
            object.put(&["spec", "unschedulable"], Value::Null);
        }
        validation::check(kind, &key.name, &object)?;
        validation::check_change(kind, &key.name, old, &object)?;
        if kind.has_generation() && old["spec"] != object["spec"] {
            let generation = old["metadata"]["generation"].as_u64().unwrap_or_default();
            object.put(&["metadata", "generation"], json!(generation + 1));
        }
        Ok(object)
    }

    pub(super) fn delete(&mut self, kind: Kind, key: &Key) -> Answer {
        let options = self.body()?;
        let object = self.find(kind, key)?.clone();
        check_preconditions(kind, &object, &options["preconditions"])?;
        if options["propagationPolicy"] == "Orphan" {
            return Err(Status::not_modelled("orphaning dependents"));
        }
        if !is_dry_run(self.call) {
            match kind {
                Kind::Pod => {
                    let in_query =
                        self.call.query("gracePeriodSeconds").and_then(|it| it.parse().ok());
                    self.world.blame_for_pods(std::slice::from_ref(key));
                    self.world
                        .terminate_pod(key, options["gracePeriodSeconds"].as_u64().or(in_query));
                }
                Kind::Node => {
                    self.world.blame_for_pods_on(&key.name);
                    self.world.remove(kind, key);
                }
                Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet => {
                    self.world.delete_with_pods(kind, key)
                }
                _ => self.world.remove(kind, key),
            }
        }
        let reply = match kind {
            Kind::Pod => Reply::json(200, self.world.store.get(kind, key).unwrap_or(&object)),
            _ => status::success(200),
        };
        self.world.settle();
        Ok(reply)
    }

    /// Controllers act after the reply, so its resourceVersion may be stale at once, as in life.
    fn reply_then_settle(&mut self, status: u16, kind: Kind, key: &Key) -> Answer {
        let reply = self.show(status, kind, key);
        // No controller watches these, and a lock writes one every few seconds.
        if !matches!(kind, Kind::Lease | Kind::ConfigMap) {
            self.world.settle();
        }
        reply
    }

    fn check_identity(&self, kind: Kind, key: &Key, object: &Value) -> Result<(), Status> {
        let differs =
            |value: &Value, expected: &str| value.filled().is_some_and(|it| it != expected);
        let metadata = &object["metadata"];
        if differs(&object["kind"], kind.name())
            || differs(&object["apiVersion"], &self.api_version)
        {
            Err(Status::bad_request(format!(
                "the body is not a {} {}",
                self.api_version,
                kind.name()
            )))
        } else if metadata["name"].text() != key.name {
            Err(Status::bad_request("the name of the object does not match the name on the URL"))
        } else if kind.is_namespaced() && differs(&metadata["namespace"], &key.namespace) {
            Err(Status::bad_request("the namespace of the object does not match that on the URL"))
        } else {
            Ok(())
        }
    }
}

/// Checks the `uid` and `resourceVersion` in `expected`, where it has them.
pub(super) fn check_preconditions(
    kind: Kind,
    object: &Value,
    expected: &Value,
) -> Result<(), Status> {
    let metadata = &object["metadata"];
    let differs = |field: &str| expected[field].filled().is_some_and(|it| metadata[field] != it);
    let why = if differs("uid") {
        format!(
            "Precondition failed: UID in precondition: {}, UID in object meta: {}",
            expected["uid"].text(),
            metadata["uid"].text(),
        )
    } else if differs("resourceVersion") {
        "the object has been modified; please apply your changes to the latest version \
         and try again"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(Status::conflict(kind, metadata["name"].text(), &why))
}
