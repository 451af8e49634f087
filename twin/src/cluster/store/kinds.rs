//! The kinds of object, and the versions of Kubernetes that serve each.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The end of the minors of an API version that is still served.
const NOW: u32 = u32::MAX;

/// A group and version, and the minors of Kubernetes that serve a kind under it.
pub(crate) type Served = (&'static str, Range<u32>);

#[derive(PartialEq)]
enum Scope {
    Cluster,
    Namespaced,
}

struct Builtin {
    name: &'static str,
    plural: &'static str,
    short: &'static str,
    scope: Scope,
    /// The newest first.
    versions: &'static [Served],
}

/// A kind that a CustomResourceDefinition names.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Custom {
    pub group: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
}

macro_rules! kinds {
    ($($kind:ident: $name:literal, $plural:literal, $short:literal, $scope:ident, $versions:expr;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Kind {
            $($kind,)+
            Custom(&'static Custom),
        }

        impl Kind {
            pub const BUILTIN: &[Kind] = &[$(Self::$kind),+];

            fn facts(self) -> Result<&'static Builtin, &'static Custom> {
                match self {
                    $(Self::$kind => Ok(&Builtin {
                        name: $name,
                        plural: $plural,
                        short: $short,
                        scope: Scope::$scope,
                        versions: $versions,
                    }),)+
                    Self::Custom(custom) => Err(custom),
                }
            }
        }
    };
}

const CORE: &[Served] = &[("v1", 0..NOW)];
// 1.16 and 1.17 serve the old versions only when `--runtime-config` asks, as the twin's do.
const APPS: Served = ("apps/v1", 9..NOW);
const APPS_BETA_2: Served = ("apps/v1beta2", 8..18);
const APPS_BETA_1: Served = ("apps/v1beta1", 0..18);
const EXTENSIONS: Served = ("extensions/v1beta1", 0..18);
const RBAC: &[Served] =
    &[("rbac.authorization.k8s.io/v1", 8..NOW), ("rbac.authorization.k8s.io/v1beta1", 0..22)];
const ADMISSION: &[Served] = &[
    ("admissionregistration.k8s.io/v1", 16..NOW),
    ("admissionregistration.k8s.io/v1beta1", 9..22),
];
const ADMISSION_POLICIES: &[Served] = &[
    ("admissionregistration.k8s.io/v1", 30..NOW),
    ("admissionregistration.k8s.io/v1beta1", 28..34),
];
const STORAGE_BETA: Served = ("storage.k8s.io/v1beta1", 0..22);
const FLOW_CONTROL: &[Served] = &[
    ("flowcontrol.apiserver.k8s.io/v1", 29..NOW),
    ("flowcontrol.apiserver.k8s.io/v1beta3", 26..32),
    ("flowcontrol.apiserver.k8s.io/v1beta2", 23..29),
    ("flowcontrol.apiserver.k8s.io/v1beta1", 20..26),
];
const DEVICES: &[Served] = &[("resource.k8s.io/v1", 34..NOW)];

kinds! {
    Node: "Node", "nodes", "no", Cluster, CORE;
    Pod: "Pod", "pods", "po", Namespaced, CORE;
    Namespace: "Namespace", "namespaces", "ns", Cluster, CORE;
    ConfigMap: "ConfigMap", "configmaps", "cm", Namespaced, CORE;
    Secret: "Secret", "secrets", "", Namespaced, CORE;
    Service: "Service", "services", "svc", Namespaced, CORE;
    Endpoints: "Endpoints", "endpoints", "ep", Namespaced, CORE;
    ServiceAccount: "ServiceAccount", "serviceaccounts", "sa", Namespaced, CORE;
    ReplicationController: "ReplicationController", "replicationcontrollers", "rc", Namespaced, CORE;
    Claim: "PersistentVolumeClaim", "persistentvolumeclaims", "pvc", Namespaced, CORE;
    Volume: "PersistentVolume", "persistentvolumes", "pv", Cluster, CORE;
    Lease: "Lease", "leases", "", Namespaced, &[("coordination.k8s.io/v1", 14..NOW), ("coordination.k8s.io/v1beta1", 12..22)];
    Deployment: "Deployment", "deployments", "deploy", Namespaced,
        &[APPS, APPS_BETA_2, APPS_BETA_1, EXTENSIONS];
    ReplicaSet: "ReplicaSet", "replicasets", "rs", Namespaced, &[APPS, APPS_BETA_2, EXTENSIONS];
    DaemonSet: "DaemonSet", "daemonsets", "ds", Namespaced, &[APPS, APPS_BETA_2, EXTENSIONS];
    StatefulSet: "StatefulSet", "statefulsets", "sts", Namespaced, &[APPS, APPS_BETA_2, APPS_BETA_1];
    Revision: "ControllerRevision", "controllerrevisions", "", Namespaced,
        &[APPS, APPS_BETA_2, APPS_BETA_1];
    Job: "Job", "jobs", "", Namespaced, &[("batch/v1", 0..NOW)];
    CronJob: "CronJob", "cronjobs", "cj", Namespaced,
        &[("batch/v1", 21..NOW), ("batch/v1beta1", 8..25)];
    PodAutoscaler: "HorizontalPodAutoscaler", "horizontalpodautoscalers", "hpa", Namespaced, &[
        ("autoscaling/v2", 23..NOW),
        ("autoscaling/v1", 0..NOW),
        ("autoscaling/v2beta2", 12..26),
        ("autoscaling/v2beta1", 8..25),
    ];
    Budget: "PodDisruptionBudget", "poddisruptionbudgets", "pdb", Namespaced,
        &[("policy/v1", 21..NOW), ("policy/v1beta1", 0..25)];
    PodSecurityPolicy: "PodSecurityPolicy", "podsecuritypolicies", "psp", Cluster,
        &[("policy/v1beta1", 10..25), EXTENSIONS];
    NetworkPolicy: "NetworkPolicy", "networkpolicies", "netpol", Namespaced,
        &[("networking.k8s.io/v1", 7..NOW), EXTENSIONS];
    Ingress: "Ingress", "ingresses", "ing", Namespaced, &[
        ("networking.k8s.io/v1", 19..NOW),
        ("networking.k8s.io/v1beta1", 14..22),
        ("extensions/v1beta1", 0..22),
    ];
    IngressClass: "IngressClass", "ingressclasses", "", Cluster,
        &[("networking.k8s.io/v1", 19..NOW), ("networking.k8s.io/v1beta1", 18..22)];
    Role: "Role", "roles", "", Namespaced, RBAC;
    RoleBinding: "RoleBinding", "rolebindings", "", Namespaced, RBAC;
    ClusterRole: "ClusterRole", "clusterroles", "", Cluster, RBAC;
    ClusterRoleBinding: "ClusterRoleBinding", "clusterrolebindings", "", Cluster, RBAC;
    StorageClass: "StorageClass", "storageclasses", "sc", Cluster,
        &[("storage.k8s.io/v1", 0..NOW), STORAGE_BETA];
    VolumeAttachment: "VolumeAttachment", "volumeattachments", "", Cluster,
        &[("storage.k8s.io/v1", 0..NOW), STORAGE_BETA];
    PriorityClass: "PriorityClass", "priorityclasses", "pc", Cluster,
        &[("scheduling.k8s.io/v1", 14..NOW), ("scheduling.k8s.io/v1beta1", 11..22)];
    ValidatingWebhooks: "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "",
        Cluster, ADMISSION;
    MutatingWebhooks: "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "",
        Cluster, ADMISSION;
    AdmissionPolicy: "ValidatingAdmissionPolicy", "validatingadmissionpolicies", "",
        Cluster, ADMISSION_POLICIES;
    AdmissionBinding: "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", "",
        Cluster, ADMISSION_POLICIES;
    ResourceQuota: "ResourceQuota", "resourcequotas", "quota", Namespaced, CORE;
    LimitRange: "LimitRange", "limitranges", "limits", Namespaced, CORE;
    PodTemplate: "PodTemplate", "podtemplates", "", Namespaced, CORE;
    ApiService: "APIService", "apiservices", "", Cluster,
        &[("apiregistration.k8s.io/v1", 10..NOW), ("apiregistration.k8s.io/v1beta1", 7..22)];
    CsiDriver: "CSIDriver", "csidrivers", "", Cluster,
        &[("storage.k8s.io/v1", 18..NOW), ("storage.k8s.io/v1beta1", 14..22)];
    VolumeAttributesClass: "VolumeAttributesClass", "volumeattributesclasses", "vac", Cluster,
        &[("storage.k8s.io/v1", 34..NOW)];
    RuntimeClass: "RuntimeClass", "runtimeclasses", "", Cluster,
        &[("node.k8s.io/v1", 20..NOW), ("node.k8s.io/v1beta1", 14..25)];
    FlowSchema: "FlowSchema", "flowschemas", "", Cluster, FLOW_CONTROL;
    PriorityLevel: "PriorityLevelConfiguration", "prioritylevelconfigurations", "",
        Cluster, FLOW_CONTROL;
    DeviceClass: "DeviceClass", "deviceclasses", "", Cluster, DEVICES;
    DeviceClaim: "ResourceClaim", "resourceclaims", "", Namespaced, DEVICES;
    DeviceClaimTemplate: "ResourceClaimTemplate", "resourceclaimtemplates", "", Namespaced, DEVICES;
    Definition: "CustomResourceDefinition", "customresourcedefinitions", "crd", Cluster,
        &[("apiextensions.k8s.io/v1", 16..NOW), ("apiextensions.k8s.io/v1beta1", 7..22)];
}

impl Kind {
    /// Each distinct name is kept once for the life of the process, so that a kind can be copied.
    pub fn custom(custom: Custom) -> Self {
        static KNOWN: Mutex<BTreeSet<&'static Custom>> = Mutex::new(BTreeSet::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = known.get(&custom).copied().unwrap_or_else(|| Box::leak(Box::new(custom)));
        known.insert(kept);
        Self::Custom(kept)
    }

    pub fn is_custom(self) -> bool {
        self.facts().is_err()
    }

    /// None for a custom kind, whose definition has them.
    pub fn versions(self) -> &'static [Served] {
        self.facts().map_or(&[], |it| it.versions)
    }

    /// The newest version of a built-in kind.
    pub fn api_version(self) -> &'static str {
        self.versions().first().map_or("", |(version, _)| version)
    }

    /// The minor that no longer serves it under this version.
    pub fn removed_in(self, api_version: &str) -> Option<u32> {
        let (_, minors) = self.versions().iter().find(|(version, _)| *version == api_version)?;
        match minors.end {
            NOW => None,
            end if end == EXTENSIONS.1.end => Some(16),
            end => Some(end),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().map_or_else(|custom| &*custom.name, |it| it.name)
    }

    pub fn plural(self) -> &'static str {
        self.facts().map_or_else(|custom| &*custom.plural, |it| it.plural)
    }

    pub fn short_name(self) -> Option<&'static str> {
        self.facts().ok().map(|it| it.short).filter(|short| !short.is_empty())
    }

    pub fn is_namespaced(self) -> bool {
        self.facts().map_or_else(|custom| custom.namespaced, |it| it.scope == Scope::Namespaced)
    }

    /// Whether it keeps pods from a template.
    pub fn is_workload(self) -> bool {
        matches!(
            self,
            Self::Deployment
                | Self::ReplicaSet
                | Self::ReplicationController
                | Self::DaemonSet
                | Self::StatefulSet
                | Self::Job
        )
    }

    pub fn has_generation(self) -> bool {
        self.is_workload() || matches!(self, Self::Budget | Self::Definition | Self::Custom(_))
    }

    /// Whether its schema has this member at the top.
    pub fn declares(self, field: &str) -> bool {
        let own: &[&str] = match self {
            Self::Custom(_) => return true,
            Self::ConfigMap => &["data", "binaryData", "immutable"],
            Self::Secret => &["data", "stringData", "type", "immutable"],
            Self::Endpoints => &["subsets"],
            Self::ServiceAccount => {
                &["secrets", "imagePullSecrets", "automountServiceAccountToken"]
            }
            Self::PodTemplate => &["template"],
            Self::RuntimeClass => &["handler", "overhead", "scheduling"],
            Self::VolumeAttributesClass => &["driverName", "parameters"],
            Self::Revision => &["data", "revision"],
            Self::Role | Self::ClusterRole => &["rules", "aggregationRule"],
            Self::RoleBinding | Self::ClusterRoleBinding => &["roleRef", "subjects"],
            Self::StorageClass => &[
                "provisioner",
                "parameters",
                "reclaimPolicy",
                "mountOptions",
                "allowVolumeExpansion",
                "volumeBindingMode",
                "allowedTopologies",
            ],
            Self::PriorityClass => &["value", "globalDefault", "description", "preemptionPolicy"],
            Self::ValidatingWebhooks | Self::MutatingWebhooks => &["webhooks"],
            _ => &["spec", "status"],
        };
        ["apiVersion", "kind", "metadata"].iter().chain(own).any(|it| *it == field)
    }
}
