//! For tests: compares a hand-written OpenAPI schema with the one that schemars derives from its Rust type.
#![allow(dead_code, reason = "the types here are only described, and never made")]

use std::collections::BTreeSet;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

// Stand-ins for k8s-openapi's types. Its own `schemars` feature would have it built twice.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: super::meta::Map,
    match_expressions: Vec<Requirement>,
}

#[derive(JsonSchema)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct PolicyRule {
    verbs: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    #[schemars(rename = "nonResourceURLs")]
    non_resource_urls: Vec<String>,
}

/// The schema of the one version in a CRD's YAML.
pub fn schema_of_crd(yaml: &str) -> Value {
    let crd: Value = serde_saphyr::from_str(yaml).expect("the CRD is YAML");
    assert!(crd["spec"]["versions"][1].is_null(), "each version needs a check of its own");
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone()
}

/// A line for each field, enum value or type on which `schema` disagrees with `Spec` and `Status`.
pub fn differences<Spec: JsonSchema, Status: JsonSchema>(schema: &Value) -> Vec<String> {
    [differences_in::<Spec>(schema, "spec"), differences_in::<Status>(schema, "status")].concat()
}

/// The same for one top-level `field`.
pub fn differences_in<T: JsonSchema>(schema: &Value, field: &str) -> Vec<String> {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    compare(&format!(".{field}"), generator.into_root_schema_for::<T>().as_value(), &schema["properties"][field])
}

fn compare(path: &str, derived: &Value, written: &Value) -> Vec<String> {
    // An `Option` adds null as a second choice or type, and an enum with comments is a `oneOf` of strings.
    let derived = derived["anyOf"].get(0).unwrap_or(derived);
    let types = &derived["oneOf"].get(0).unwrap_or(derived)["type"];
    let type_ = types.get(0).unwrap_or(types);
    match (derived.is_object(), written.is_object()) {
        (false, false) => return vec![],
        (true, false) => return vec![format!("{path}: only in the type")],
        (false, true) if *derived == true && written["x-kubernetes-preserve-unknown-fields"] == true => return vec![],
        (false, true) => return vec![format!("{path}: only in the schema")],
        _ if *type_ != written["type"] => return vec![format!("{path}: the type has {type_}")],
        _ => {}
    }
    let mut found = Vec::from_iter(compare_values(derived, written).map(|drift| format!("{path}: {drift}")));
    let fields = [derived, written].into_iter().filter_map(|schema| schema["properties"].as_object());
    for name in BTreeSet::from_iter(fields.flat_map(|fields| fields.keys())) {
        found.extend(compare(&format!("{path}.{name}"), &derived["properties"][name], &written["properties"][name]));
    }
    for (step, key) in [("[]", "items"), (".*", "additionalProperties")] {
        found.extend(compare(&format!("{path}{step}"), &derived[key], &written[key]));
    }
    found
}

/// A schema without `enum` must name each value in its description.
fn compare_values(derived: &Value, written: &Value) -> Option<String> {
    let (in_type, mut in_schema) = (values(derived), values(written));
    if in_schema.is_empty() {
        let words = written["description"].as_str().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
        in_schema.extend(words.filter(|word| in_type.contains(word)));
    }
    match (in_type.is_empty(), in_schema.is_empty()) {
        _ if in_type == in_schema => None,
        (true, _) => Some("only the schema is an enum".into()),
        (_, true) => Some("only the type is an enum".into()),
        _ => Some(format!("only one side has {:?}", &in_type ^ &in_schema)),
    }
}

fn values(schema: &Value) -> BTreeSet<&str> {
    let list = |key| schema[key].as_array().into_iter().flatten();
    let own = list("enum").chain([&schema["const"]]).filter_map(Value::as_str);
    own.chain(list("oneOf").flat_map(values)).collect()
}

#[test]
fn each_kind_of_drift_is_found() {
    use serde_json::json;

    #[derive(JsonSchema)]
    enum Colour {
        Red,
        /// A comment makes a `oneOf`.
        Green,
    }
    #[derive(JsonSchema)]
    struct Spec {
        size: Option<u32>,
        colours: Vec<Option<Colour>>,
        labels: super::meta::Map,
    }
    let colours = |items| json!({ "colours": { "items": items } });
    for (patch, expected) in [
        (json!({ "size": null }), ".size: only in the type"),
        (json!({ "shape": { "type": "string" } }), ".shape: only in the schema"),
        (json!({ "size": { "type": "string" } }), r#".size: the type has "integer""#),
        (colours(json!({ "enum": ["Red"] })), r#".colours[]: only one side has {"Green"}"#),
        (colours(json!({ "enum": ["Red", "Green", "Blue"] })), r#".colours[]: only one side has {"Blue"}"#),
        (colours(json!({ "enum": null })), ".colours[]: only the type is an enum"),
        (colours(json!({ "enum": null, "description": "Red." })), r#".colours[]: only one side has {"Green"}"#),
        (json!({ "labels": { "additionalProperties": { "enum": ["a"] } } }), ".labels.*: only the schema is an enum"),
    ] {
        let mut fields = json!({
            "size": { "type": "integer" },
            "colours": { "type": "array", "items": { "type": "string", "enum": ["Red", "Green"] } },
            "labels": { "type": "object", "additionalProperties": { "type": "string" } },
        });
        json_patch::merge(&mut fields, &patch);
        let part = json!({ "type": "object", "properties": fields });
        let found = differences::<Spec, Spec>(&json!({ "properties": { "spec": part, "status": part } }));
        assert_eq!(found, [format!(".spec{expected}"), format!(".status{expected}")]);
    }
}
