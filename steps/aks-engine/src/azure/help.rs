//! What a person can do about an error.

use http::StatusCode;

use super::cause::{
    BAD_DISK, BAD_VM, CAPACITY, Cause, FORBIDDEN, NO_IMAGE, WRONG_TEMPLATE, WRONG_TOKEN,
};

pub(super) const CREDENTIALS: &str = "check --client-id and --client-secret (secrets expire), and \
    that --identity-system is the cloud's: `adfs` or `azure_ad`";
pub(super) const CERTIFICATE: &str = "check that the certificate in --certificate-path is registered \
    for --client-id and has not expired, that this machine's clock is right, and that \
    --identity-system is the cloud's: `adfs` or `azure_ad`";
pub(super) const AZURE_CLI: &str = "install the Azure CLI, choose this cloud with `az cloud set`, \
    and run `az login`; or use another --auth-method";
pub(super) const MANAGED_IDENTITY: &str = "a managed identity works only on an Azure VM that has \
    one, and --client-id picks one of several; elsewhere, use another --auth-method";
pub(super) const UNTRUSTED: &str = "if the cloud has a private certificate authority, give its PEM \
    file with --ca-file or SSL_CERT_FILE, or add it to the system's store";
pub(super) const UNREACHABLE: &str = "check the cloud's endpoints, and this machine's DNS, proxy \
    and firewall";
pub(super) const OUT_OF_TIME: &str = "the operation may still be running: look at the resource \
    group's activity log, then resume the run";
const QUOTA: &str = "raise the subscription's quota, or free some of it, then resume the run";

const BY_CODE: &[(&[&str], &str)] = &[
    (FORBIDDEN, "give the service principal the Contributor role on the scope in the message"),
    (&["ScopeLocked"], "remove the lock (`az lock list`) for as long as the upgrade takes"),
    (
        &["ResourceGroupNotFound"],
        "check --resource-group, and that --subscription-id is the subscription that holds it",
    ),
    (
        &["SubscriptionNotFound", "InvalidSubscriptionId"],
        "check --subscription-id, and that the subscription is in this cloud",
    ),
    (
        NO_IMAGE,
        "the cloud lacks the node image in the message; on Azure Stack Hub, ask the operator to \
         add it from the marketplace",
    ),
    (
        WRONG_TOKEN,
        "the token is for another audience or tenant: check the cloud's endpoints, \
         --subscription-id and --identity-system",
    ),
    (&["RequestDisallowedByPolicy"], "ask for an exemption from the policy in the message"),
    (&["SkuNotAvailable"], "choose a VM size that this location offers"),
    (&["SubnetIsFull"], "free some addresses in the subnet, or enlarge it"),
    (
        &["DeploymentQuotaExceeded"],
        "delete old entries from the resource group's deployment history; that deletes no resource",
    ),
    (
        &["MissingSubscriptionRegistration", "NoRegisteredProviderFound"],
        "register the resource provider in the subscription; Azure Stack Hub must be 2102 or later",
    ),
    (
        &["RoleAssignmentUpdateNotPermitted"],
        "delete the role assignment that the old VM's identity left behind",
    ),
    (
        BAD_DISK,
        "Azure could not prepare the VM's disks: the resource group's activity log says why, such \
         as an encryption set that the template lacks",
    ),
    (CAPACITY, "the cloud has no room for this VM size now: try later, or free some capacity"),
    (
        WRONG_TEMPLATE,
        "Azure rejects the request as written: check that the apimodel describes this cluster, \
         and that the aks-engine version suits this cloud",
    ),
    (
        &["OperationNotAllowed"],
        "Azure uses this code both for a full quota and for a resource in the wrong state; the \
         message says which",
    ),
];

pub(super) fn for_cause(cause: &Cause, status: Option<StatusCode>) -> Option<String> {
    if status == Some(StatusCode::TOO_MANY_REQUESTS) || cause.has(&["TooManyRequests"]) {
        return Some("look for other heavy users of the subscription, or try later".to_owned());
    }
    if cause.has(BAD_VM) {
        return Some(for_bad_vm(&cause.message));
    }
    if cause.is_quota() {
        return Some(QUOTA.to_owned());
    }
    let by_code = BY_CODE.iter().find(|(codes, _)| cause.has(codes)).map(|(_, help)| *help);
    let rejected = (status == Some(StatusCode::UNAUTHORIZED)).then_some(CREDENTIALS);
    by_code.or(rejected).map(str::to_owned)
}

fn for_bad_vm(message: &str) -> String {
    let logs = "on a Linux node, see /var/log/azure/cluster-provision.log";
    let Some(status) = exit_status(message) else {
        return format!("the VM was created but did not finish its setup; {logs}");
    };
    // The statuses of aks-engine's provisioning script.
    let meaning = match status {
        11 => "etcd is not running",
        13 => "the etcd disk could not be mounted",
        14 => "etcd did not start",
        15 => "etcd could not be configured",
        30 => "the API server did not come up",
        34 => "the kubelet did not start",
        50 => "the node has no outbound connection",
        51..=53 => "the node cannot reach the API server, or cannot resolve its name",
        _ => return format!("the node's script ended with exit status {status}; {logs}"),
    };
    format!("exit status {status} of the node's script means that {meaning}; {logs}")
}

fn exit_status(message: &str) -> Option<u32> {
    let (_, rest) = message.split_once("exit status=")?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}
