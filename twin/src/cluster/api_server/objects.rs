//! Creating, changing and deleting objects of any kind.

use serde_json::{Value, json};

use super::apply::APPLY;
use super::defaults::fill_defaults;
use super::managed_fields::{Manager, WriteKind, record_update};
use super::status::Status;
use super::{Answer, Request, status, validation};
use crate::cluster::controllers::daemon_sets::TEMPLATE_GENERATION;
use crate::cluster::{Key, Kind, is_dry_run};
use crate::exchange::Reply;
use crate::json::{Lookup, without_nulls};

/// The first minor that records the managers of every object.
const FIRST_WITH_MANAGERS: u32 = 18;
/// The first minor in which an update may leave out a Service's address.
const FIRST_TO_KEEP_ADDRESS: u32 = 23;

/// Fields that only the server writes.
const SERVER_FIELDS: [&[&str]; 7] = [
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
        let object = self.admit_new(kind, namespace, object)?;
        if kind == Kind::Pod
            && let Some(denial) = self.cluster.refusal_of_pod(&object)
        {
            return Err(denial.into());
        }
        if is_dry_run(self.call) {
            return Ok(Reply::json(201, &self.cluster.stamp_new(kind, object)));
        }
        let key = self.cluster.create(kind, object);
        self.reply_then_settle(201, kind, &key)
    }

    pub(super) fn admit_new(
        &mut self,
        kind: Kind,
        namespace: &str,
        object: Value,
    ) -> Result<Value, Status> {
        let mut object = self.understood(kind, object, &Value::Null);
        let metadata = &object["metadata"];
        let name = match (metadata["name"].filled(), metadata["generateName"].filled()) {
            (None, Some(prefix)) => format!("{prefix}{}", self.cluster.ids.hex(5)),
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
            if self.find(Kind::Namespace, &Key::global(namespace))?["status"]["phase"] != "Active" {
                let why = format!("namespace {namespace} because it is being terminated");
                return Err(Status::new(
                    403,
                    "Forbidden",
                    format!("unable to create new content in {why}"),
                ));
            }
            object.put(&["metadata", "namespace"], json!(namespace));
        }
        validation::check(kind, &name, &object)?;
        if self.cluster.store.get(kind, &key).is_some() {
            return Err(Status::already_exists(kind, &name));
        }
        object.put(&["apiVersion"], json!(self.api_version));
        if object["metadata"]["managedFields"].is_null() {
            self.record_writer(kind, &Value::Null, &mut object);
        }
        Ok(object)
    }

    /// The object with its defaults, without what its kind has no place for, and with the status of `old`.
    fn understood(&self, kind: Kind, object: Value, old: &Value) -> Value {
        let mut object = without_nulls(object);
        if let Some(members) = object.as_object_mut() {
            members.retain(|field, _| kind.declares(field));
        }
        for map in ["labels", "annotations"] {
            if object["metadata"][map] == json!({}) {
                object.put(&["metadata", map], Value::Null);
            }
        }
        if !kind.is_custom() {
            object.put(&["status"], old["status"].clone());
        }
        fill_defaults(kind, &self.api_version, &mut object);
        object
    }

    pub(super) fn writer(&self, operation: WriteKind) -> Manager {
        let agent = self.call.header("user-agent").and_then(|agent| agent.split('/').next());
        Manager {
            name: self.call.query("fieldManager").or(agent).unwrap_or("unknown").to_owned(),
            operation,
            api_version: self.api_version.clone(),
            time: self.cluster.clock.stamp_now(),
            fields: Default::default(),
        }
    }

    /// The kinds that are written all the time have managers only once something is applied to them.
    fn record_writer(&self, kind: Kind, old: &Value, new: &mut Value) {
        if new["metadata"]["managedFields"].is_null() {
            new.put(&["metadata", "managedFields"], old["metadata"]["managedFields"].clone());
        }
        let is_busy = matches!(kind, Kind::Node | Kind::Pod | Kind::Lease);
        let is_tracked = new["metadata"]["managedFields"].is_array()
            || (self.minor >= FIRST_WITH_MANAGERS && !is_busy);
        if is_tracked && self.call.media_type() != APPLY {
            record_update(kind, old, new, self.writer(WriteKind::Update));
        }
    }

    pub(super) fn replace(&mut self, kind: Kind, key: &Key) -> Answer {
        let mut object = self.body()?;
        self.check_identity(kind, key, &object)?;
        if kind == Kind::Lease && self.cluster.store.get(kind, key).is_none() {
            if object["metadata"]["uid"].filled().is_some() {
                return Err(Status::conflict(kind, &key.name, "Precondition failed: UID"));
            }
            object.put(&["metadata", "resourceVersion"], Value::Null);
            return self.create(kind, &key.namespace, object);
        }
        self.find(kind, key)?;
        let needs_version =
            matches!(kind, Kind::Lease | Kind::Budget | Kind::Definition | Kind::Custom(_));
        if needs_version && object["metadata"]["resourceVersion"].filled().is_none() {
            let why =
                "metadata.resourceVersion: Invalid value: 0x0: must be specified for an update";
            return Err(Status::invalid(kind, &key.name, why));
        }
        self.update(kind, key, object)
    }

    pub(super) fn patch(&mut self, kind: Kind, key: &Key) -> Answer {
        let object = self.patched(kind, self.as_served(self.find(kind, key)?).into_owned())?;
        self.check_identity(kind, key, &object)?;
        self.update(kind, key, object)
    }

    pub(super) fn patch_status(&mut self, kind: Kind, key: &Key) -> Answer {
        let old = self.find(kind, key)?;
        let patched = self.patched(kind, old.clone())?;
        check_preconditions(kind, old, &patched["metadata"])?;
        let mut object = old.clone();
        object.put(&["status"], patched["status"].clone());
        if is_dry_run(self.call) {
            return Ok(Reply::json(200, &object));
        }
        self.cluster.store.set(kind, key, &[], object);
        self.reply_then_settle(200, kind, key)
    }

    pub(super) fn update(&mut self, kind: Kind, key: &Key, object: Value) -> Answer {
        let object = self.admit_update(kind, key, object)?;
        if is_dry_run(self.call) {
            return Ok(Reply::json(200, &self.as_served(&object)));
        }
        self.cluster.store.set(kind, key, &[], object);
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
        let mut object = self.understood(kind, object, old);
        for path in SERVER_FIELDS.into_iter().chain([&["apiVersion"][..], &["kind"]]) {
            object.put(path, path.iter().fold(old, |at, step| &at[*step]).clone());
        }
        if kind == Kind::Node && object["spec"]["unschedulable"] == false {
            object.put(&["spec", "unschedulable"], Value::Null);
        }
        let lacks_address = kind == Kind::Service && object["spec"]["clusterIP"].is_null();
        if lacks_address && self.minor >= FIRST_TO_KEEP_ADDRESS {
            object.put(&["spec", "clusterIP"], old["spec"]["clusterIP"].clone());
        }
        validation::check(kind, &key.name, &object)?;
        validation::check_change(kind, &key.name, old, &object)?;
        if kind.has_generation() && old["spec"] != object["spec"] {
            let generation = old["metadata"]["generation"].as_u64().unwrap_or_default();
            object.put(&["metadata", "generation"], json!(generation + 1));
        }
        if kind == Kind::DaemonSet {
            let count = old["metadata"]["annotations"][TEMPLATE_GENERATION].text().parse();
            let is_new = old["spec"]["template"] != object["spec"]["template"];
            let count = count.unwrap_or(1_u64) + u64::from(is_new);
            object.put(&["metadata", "annotations", TEMPLATE_GENERATION], json!(count.to_string()));
        }
        self.record_writer(kind, old, &mut object);
        Ok(object)
    }

    pub(super) fn delete(&mut self, kind: Kind, key: &Key) -> Answer {
        let options = self.body()?;
        let object = self.find(kind, key)?.clone();
        check_preconditions(kind, &object, &options["preconditions"])?;
        if options["propagationPolicy"] == "Orphan" {
            return Err(Status::not_modelled("orphaning dependents"));
        }
        if kind == Kind::Namespace
            && ["default", "kube-system", "kube-public"].contains(&&*key.name)
        {
            let why = format!(
                "namespaces {:?} is forbidden: this namespace may not be deleted",
                key.name
            );
            return Err(Status::new(403, "Forbidden", why));
        }
        if !is_dry_run(self.call) {
            match kind {
                Kind::Pod => {
                    let in_query =
                        self.call.query("gracePeriodSeconds").and_then(|it| it.parse().ok());
                    self.cluster.audit_killed_pods(std::slice::from_ref(key));
                    self.cluster.audit_pod_data(key);
                    self.cluster
                        .terminate_pod(key, options["gracePeriodSeconds"].as_u64().or(in_query));
                }
                Kind::Node => {
                    self.cluster.audit_killed_pods_on(&key.name);
                    self.cluster.audit_data_of_pods_on(&key.name);
                    self.cluster.remove(kind, key);
                }
                _ => self.cluster.delete(kind, key),
            }
        }
        let reply = match kind {
            Kind::Pod | Kind::Namespace | Kind::Claim => {
                Reply::json(200, self.cluster.store.get(kind, key).unwrap_or(&object))
            }
            _ => status::success(200),
        };
        self.cluster.run_controllers();
        Ok(reply)
    }

    /// Controllers act after the reply, so its resourceVersion may be stale at once, as in life.
    fn reply_then_settle(&mut self, status: u16, kind: Kind, key: &Key) -> Answer {
        let reply = self.show(status, kind, key);
        // No controller watches these, and a lock writes one every few seconds.
        if !matches!(kind, Kind::Lease | Kind::ConfigMap) {
            self.cluster.run_controllers();
        }
        reply
    }

    pub(super) fn check_identity(
        &self,
        kind: Kind,
        key: &Key,
        object: &Value,
    ) -> Result<(), Status> {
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
