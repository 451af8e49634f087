//! Calls on role assignments, and on the caller's own permissions.

use serde_json::{Value, json};

use super::{Answer, Request, api_version};
use crate::azure::error::CloudError;
use crate::azure::resources::roles::{ROLE_ASSIGNMENT, RoleAssignment};
use crate::exchange::Reply;
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn authorization(&mut self, scope: &str, path: &[&str]) -> Answer {
        let version = api_version(self.call)?;
        let view = |assignment: &RoleAssignment| view(assignment, version);
        match (&*self.call.method, path) {
            ("GET", ["permissions"]) => {
                let contributor =
                    ["Microsoft.Authorization/*/Delete", "Microsoft.Authorization/*/Write"];
                let description = self.azure.description;
                let mut denied = description.limits.denied_actions.clone();
                denied.extend(
                    contributor
                        .iter()
                        .filter(|_| !description.may_assign_roles)
                        .map(|it| it.to_string()),
                );
                Ok(Reply::json(
                    200,
                    &json!({ "value": [{ "actions": ["*"], "notActions": denied }] }),
                ))
            }
            ("GET", ["roleassignments"]) => {
                let filter = self
                    .call
                    .query("$filter")
                    .and_then(|it| it.strip_prefix("principalId eq '")?.strip_suffix('\''));
                let principal = filter.ok_or_else(|| {
                    CloudError::not_modelled("role assignments other than by principal")
                })?;
                let within = |inner: &str, outer: &str| {
                    format!("{inner}/").starts_with(&format!("{outer}/"))
                };
                let shown = |it: &RoleAssignment| {
                    it.principal == principal
                        && (within(&it.scope, scope) || within(scope, &it.scope))
                };
                Ok(self.page_of(&self.azure.cloud.role_assignments, shown, view))
            }
            ("PUT", ["roleassignments", name]) => {
                self.azure.put_role_assignment(scope, name, &self.body()?, version)?;
                self.azure.settle();
                Ok(Reply::json(201, &view(&self.azure.cloud.role_assignments[*name])))
            }
            ("DELETE", ["roleassignments", name]) => {
                self.azure.check_may_assign_roles("delete")?;
                self.azure.check_unlocked(&self.call.path)?;
                let all = &mut self.azure.cloud.role_assignments;
                let gone = all.extract_if(.., |key, it| key == name && it.scope == scope).next();
                gone.iter().for_each(|(_, it)| self.azure.follow_roles(&it.principal));
                Ok(gone.map_or(Reply::empty(204), |(_, gone)| Reply::json(200, &view(&gone))))
            }
            _ => Err(self.not_modelled()),
        }
    }
}

fn view(assignment: &RoleAssignment, api_version: &str) -> Value {
    let RoleAssignment { name, principal, role, scope, newer } = assignment;
    let mut properties =
        json!({ "principalId": principal, "roleDefinitionId": role, "scope": scope });
    if RoleAssignment::has_newer_properties_at(api_version) {
        newer.members().for_each(|(key, value)| properties[key] = value.clone());
    }
    json!({
        "id": format!("{scope}/providers/{ROLE_ASSIGNMENT}/{name}"),
        "name": name,
        "properties": properties,
    })
}
