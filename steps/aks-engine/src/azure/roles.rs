//! Role assignments, and the caller's own permissions.

use http::Method;
use serde_json::{Value, json};

use super::api_version::{AUTHORIZATION, AUTHORIZATION_ON_HUB};
use super::message::{JSON, Request, items, text};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::{Arm, ArmError, ResourceId};

/// A role that a principal has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoleAssignment {
    /// A GUID.
    pub name: String,
    /// The role's definition.
    pub role: ResourceId,
    /// Where it applies.
    pub scope: ResourceId,
    /// What narrows the role, such as to one container.
    pub condition: Option<String>,
    /// The version of the condition's language.
    pub condition_version: Option<String>,
    /// Why it was assigned.
    pub description: Option<String>,
}

/// What the caller may do in one scope: for each of its roles, the actions and the exceptions to them.
#[derive(Debug, Clone)]
pub struct Permissions(Vec<[Vec<String>; 2]>);

impl RoleAssignment {
    fn read(document: &Value) -> Option<Self> {
        let optional = |pointer| text(document, pointer).map(str::to_owned);
        Some(Self {
            condition: optional("/properties/condition"),
            condition_version: optional("/properties/conditionVersion"),
            description: optional("/properties/description"),
            name: text(document, "/name")?.to_owned(),
            role: text(document, "/properties/roleDefinitionId")?.into(),
            scope: text(document, "/properties/scope")?.into(),
        })
    }
}

impl Permissions {
    /// Whether any one role allows it.
    pub fn allow(&self, action: &str) -> bool {
        let action = action.to_lowercase();
        let covers =
            |patterns: &[String]| patterns.iter().any(|it| matches(&it.to_lowercase(), &action));
        self.0.iter().any(|[actions, exceptions]| covers(actions) && !covers(exceptions))
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(head).is_some_and(|text| {
        (0..=text.len()).filter_map(|at| text.get(at..)).any(|tail| matches(rest, tail))
    })
}

impl Arm {
    /// The subscription, as a scope.
    pub fn subscription_scope(&self) -> ResourceId {
        format!("/subscriptions/{}", self.subscription()).as_str().into()
    }

    /// The resource group, as a scope.
    pub fn group_scope(&self) -> ResourceId {
        format!("{}/resourceGroups/{}", self.subscription_scope(), self.resource_group())
            .as_str()
            .into()
    }

    /// What the caller may do in `scope`.
    pub async fn permissions(&self, scope: &ResourceId) -> Result<Permissions, ArmError> {
        let read = |role: &Value| {
            Some(["/actions", "/notActions"].map(|list| {
                items(role, list).iter().filter_map(Value::as_str).map(str::to_owned).collect()
            }))
        };
        let request = self.authorization_request(Method::GET, scope, "permissions");
        self.doing(&format!("read the permissions on {}", scope.name()), self.list(request, read))
            .await
            .map(Permissions)
    }

    /// A principal's roles in `scope`, above it and below it.
    pub async fn roles_of(
        &self,
        principal: &str,
        scope: &ResourceId,
    ) -> Result<Vec<RoleAssignment>, ArmError> {
        self.doing(&format!("list the roles of principal {principal}"), async {
            if !principal.chars().all(|it| it.is_ascii_hexdigit() || it == '-') {
                return Err(ArmError::invalid("that is not the id of a principal"));
            }
            let mut request = self.authorization_request(Method::GET, scope, "roleAssignments");
            request
                .url
                .query_pairs_mut()
                .append_pair("$filter", &format!("principalId eq '{principal}'"));
            let all = self
                .list(request, |it| {
                    Some((
                        text(it, "/properties/principalId")?.to_owned(),
                        RoleAssignment::read(it)?,
                    ))
                })
                .await?;
            // These get deleted, so a cloud that ignored the filter must not be believed.
            Ok(all
                .into_iter()
                .filter(|(holder, _)| holder.eq_ignore_ascii_case(principal))
                .map(|(_, role)| role)
                .collect())
        })
        .await
    }

    /// Gives a managed identity a role, unless it has it. A new one is waited for.
    pub async fn assign_role(
        &self,
        principal: &str,
        assignment: &RoleAssignment,
    ) -> Result<(), ArmError> {
        let RoleAssignment { role, scope, condition, condition_version, description, .. } =
            assignment;
        let mut properties = json!({"roleDefinitionId": role, "principalId": principal});
        let newer = [
            // With it, Azure does not look for a principal that the directory has yet to replicate.
            ("principalType", (!self.shared.on_hub).then_some("ServicePrincipal")),
            ("condition", condition.as_deref()),
            ("conditionVersion", condition_version.as_deref()),
            ("description", description.as_deref()),
        ];
        for (key, value) in newer.into_iter().filter(|(_, value)| value.is_some()) {
            properties[key] = json!(value);
        }
        let body = json!({ "properties": properties }).to_string();
        let request = self.assignment_request(Method::PUT, assignment).body(JSON, body);
        Operation::new(self, format!("assign role {} on {}", role.name(), scope.name()))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                match operation.start(&request).await {
                    Err(error) if error.cause().has(&["RoleAssignmentExists"]) => Ok(()),
                    result => result.map(drop),
                }
            })
            .await
    }

    /// Deletes a role assignment, if it exists.
    pub async fn revoke_role(&self, assignment: &RoleAssignment) -> Result<(), ArmError> {
        let request = self.assignment_request(Method::DELETE, assignment);
        self.doing(
            &format!("delete role assignment {}", assignment.name),
            self.call_if_present(&request),
        )
        .await
        .map(drop)
    }

    fn assignment_request(&self, method: Method, assignment: &RoleAssignment) -> Request {
        self.authorization_request(
            method,
            &assignment.scope,
            &format!("roleAssignments/{}", assignment.name),
        )
    }

    fn authorization_request(&self, method: Method, scope: &ResourceId, path: &str) -> Request {
        let mut url = self.shared.endpoint.clone();
        url.set_path(&format!(
            "{}/providers/Microsoft.Authorization/{path}",
            scope.as_str().trim_end_matches('/')
        ));
        let version = if self.shared.on_hub { AUTHORIZATION_ON_HUB } else { AUTHORIZATION };
        Request::new(method, url).version(version)
    }
}
