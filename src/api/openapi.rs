//! OpenAPI v2 and v3, both built from `schemas.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Map, Value, json};

use super::discovery::{RESOURCES, Resource};
use super::{API_VERSION, GROUP, VERSION};

/// By kind: a description, and the schemas of `spec` and `status`.
pub static SCHEMAS: LazyLock<BTreeMap<String, Value>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("schemas.yaml")).expect("a test parses schemas.yaml"));

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    V2,
    V3,
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let v3_path = format!("/openapi/v3/apis/{API_VERSION}");
    let hash = hex::encode_upper(digest(&SHA256, document(Dialect::V3).to_string().as_bytes()));
    let index = json!({ "paths": { format!("apis/{API_VERSION}"): { "serverRelativeURL": format!("{v3_path}?hash={hash}") } } });
    Router::new()
        .route("/openapi/v2", get(async || Json(document(Dialect::V2))))
        .route("/openapi/v3", get(async || Json(index)))
        .route(&v3_path, get(async || Json(document(Dialect::V3))))
}

fn name_of(kind: &str) -> String {
    format!("dev.hubgate.ops.{VERSION}.{kind}")
}

fn gvk(kind: &str) -> Value {
    json!({ "group": GROUP, "version": VERSION, "kind": kind })
}

impl Dialect {
    fn reference(self, kind: &str) -> Value {
        json!({ "$ref": format!("#/{}/{}", if self == Self::V2 { "definitions" } else { "components/schemas" }, name_of(kind)) })
    }

    /// A request's or a response's body.
    fn body(self, description: &str, kind: &str) -> Value {
        match self {
            Self::V2 => json!({ "description": description, "schema": self.reference(kind) }),
            Self::V3 => {
                json!({ "description": description, "content": { "application/json": { "schema": self.reference(kind) } } })
            }
        }
    }

    fn parameter(self, name: &str, place: &str) -> Value {
        let mut parameter = json!({ "name": name, "in": place, "required": place == "path" });
        match self {
            Self::V2 => parameter["type"] = json!("string"),
            Self::V3 => parameter["schema"] = json!({ "type": "string" }),
        }
        parameter
    }

    fn operation(self, verb: &str, kind: &str) -> Value {
        let (action, code, returns, parameters) = match verb {
            "list" => (
                "list",
                "200",
                format!("{kind}List"),
                vec![self.parameter("labelSelector", "query"), self.parameter("fieldSelector", "query")],
            ),
            "get" => ("get", "200", kind.into(), vec![self.parameter("name", "path")]),
            _ => ("post", "201", kind.into(), Vec::new()),
        };
        let mut operation = json!({
            "operationId": format!("{verb}OpsHubgateDevV1alpha1{kind}"),
            "parameters": parameters,
            "responses": { code: self.body("The result", &returns) },
            "x-kubernetes-action": action,
            "x-kubernetes-group-version-kind": gvk(kind),
        });
        match (action, self) {
            ("post", Self::V2) => {
                operation["parameters"] =
                    json!([{ "name": "body", "in": "body", "required": true, "schema": self.reference(kind) }])
            }
            ("post", Self::V3) => operation["requestBody"] = self.body("The question", kind),
            _ => {}
        }
        operation
    }
}

fn object_schema(kind: &str, mut schema: Value) -> (String, Value) {
    schema["type"] = json!("object");
    schema["x-kubernetes-group-version-kind"] = json!([gvk(kind)]);
    schema["properties"]["apiVersion"] = json!({ "type": "string", "description": API_VERSION });
    schema["properties"]["kind"] = json!({ "type": "string", "description": kind });
    schema["properties"]["metadata"] = json!({ "type": "object", "description": "Standard metadata." });
    (name_of(kind), schema)
}

fn document(dialect: Dialect) -> Value {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for Resource { kind, plural, verbs } in RESOURCES {
        schemas.extend([object_schema(kind, SCHEMAS[kind].clone())]);
        for &verb in verbs {
            let path = format!("/apis/{API_VERSION}/{plural}{}", if verb == "get" { "/{name}" } else { "" });
            paths.insert(path, json!({ if verb == "create" { "post" } else { "get" }: dialect.operation(verb, kind) }));
            if verb == "list" {
                let items = json!({ "properties": { "items": { "type": "array", "items": dialect.reference(kind) } } });
                schemas.extend([object_schema(&format!("{kind}List"), items)]);
            }
        }
    }
    let info = json!({ "title": "hubgate", "version": env!("CARGO_PKG_VERSION") });
    match dialect {
        Dialect::V2 => json!({ "swagger": "2.0", "info": info, "paths": paths, "definitions": schemas }),
        Dialect::V3 => {
            json!({ "openapi": "3.0.0", "info": info, "paths": paths, "components": { "schemas": schemas } })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::rows::Row;
    use crate::credentials::listing::Credential;
    use crate::join::request::JoinRequest;

    #[test]
    fn every_selectable_field_is_documented() {
        fn check<R: Row>() {
            for (path, _) in R::FIELDS.iter().filter(|(path, _)| !path.starts_with("metadata.")) {
                let field = path.split('.').fold(&SCHEMAS[R::KIND], |schema, part| &schema["properties"][part]);
                assert!(field["description"].is_string(), "{} {path}", R::KIND);
            }
        }
        check::<JoinRequest>();
        check::<Credential>();
    }
}
