//! Someone else's admission policy, which gets in hubgate's way.

use super::*;

const API: &str = "/apis/admissionregistration.k8s.io/v1";

/// In force until it is dropped.
pub struct Prohibition {
    admin: Client,
    name: String,
    operation: &'static str,
    path: String,
}

impl Hub {
    /// Has the API server refuse everyone an `UPDATE` or a `DELETE` of the object at `path`, or of its status.
    pub fn forbid(&self, operation: &'static str, path: &str) -> Prohibition {
        let uid = self.admin.get(path).ok()["metadata"]["uid"].take();
        let name = format!("forbid-{}", text(&uid));
        let resource = match path.strip_suffix("/status") {
            Some(object) => format!("{}/status", object.rsplit('/').nth(1).unwrap()),
            None => path.rsplit('/').nth(1).unwrap().into(),
        };
        let rule =
            json!({ "apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource] });
        let validation = json!({ "expression": format!("oldObject.metadata.uid != {uid}"), "reason": "Forbidden" });
        for (kind, spec) in [
            ("policies", json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [validation] })),
            ("policybindings", json!({ "policyName": name, "validationActions": ["Deny"] })),
        ] {
            let object = json!({ "metadata": { "name": name }, "spec": spec });
            self.admin.post(&format!("{API}/validatingadmission{kind}"), &object).ok();
        }
        let prohibition = Prohibition { admin: self.admin.clone(), name, operation, path: path.into() };
        eventually(|| when(prohibition.is_in_force(), |is_in_force| *is_in_force));
        prohibition
    }
}

impl Prohibition {
    fn is_in_force(&self) -> bool {
        let path = format!("{}?dryRun=All", self.path);
        let reply = match self.operation {
            "DELETE" => self.admin.delete(&path),
            _ => self.admin.patch(&path, labels(json!({ "tried": "true" }))),
        };
        reply.code == 403
    }
}

impl Drop for Prohibition {
    fn drop(&mut self) {
        self.admin.delete(&format!("{API}/validatingadmissionpolicybindings/{}", self.name));
        eventually(|| when(self.is_in_force(), |is_in_force| !is_in_force));
    }
}
