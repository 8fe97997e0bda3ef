//! Rewrites what kubectl accepts into what kube's stricter types do.

use serde_json::{Map, Value};

/// The only extension that has an effect: exec plugins are given it.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub fn document(document: &mut Map<String, Value>) {
    document.retain(|key, _| ["clusters", "users", "contexts", "current-context"].contains(&key.as_str()));
    tidy_fields(document);
    fill_in_names(document);
}

fn tidy_fields(fields: &mut Map<String, Value>) {
    for (key, value) in fields.iter_mut() {
        match (key.as_str(), &mut *value) {
            ("extensions", Value::Array(extensions)) => {
                extensions.retain(|named| named["name"] == EXEC_EXTENSION && !named["extension"].is_null());
            }
            ("as-user-extra", Value::Object(extra)) => extra.retain(|_, values| !values.is_null()),
            ("certificate-authority-data" | "client-certificate-data" | "client-key-data", Value::String(base64)) => {
                base64.retain(|character| !character.is_whitespace());
            }
            ("token", Value::String(token)) => *token = token.trim().into(),
            ("insecure-skip-tls-verify" | "disable-compression" | "provideClusterInfo", flag) => tidy_flag(flag),
            (_, other) => tidy_value(other),
        }
    }
    // To kubectl an empty field is an absent one. A plugin's variable may be set to nothing, though.
    fields.retain(|key, value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty() || key == "value",
        Value::Array(items) => !items.is_empty(),
        Value::Object(extra) if key == "as-user-extra" => !extra.is_empty(),
        _ => true,
    });
}

fn tidy_value(value: &mut Value) {
    match value {
        Value::Object(fields) => tidy_fields(fields),
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            for item in items {
                tidy_value(item);
            }
        }
        // Every field but the flags is text, such as a cluster named 2024.
        Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
        Value::String(_) | Value::Null => {}
    }
}

/// Turns the YAML 1.1 words for true and false, which kubectl takes, into booleans.
fn tidy_flag(flag: &mut Value) {
    match flag.as_str().map(str::to_lowercase).as_deref() {
        Some("y" | "yes" | "on" | "true") => *flag = true.into(),
        Some("n" | "no" | "off" | "false") => *flag = false.into(),
        _ => {}
    }
}

/// Adds the names that kube demands of every entry, even of an unused one.
fn fill_in_names(document: &mut Map<String, Value>) {
    let fill_in = |object: Option<&mut Value>, field: &str| {
        if let Some(Value::Object(fields)) = object {
            fields.entry(field).or_insert_with(|| "".into());
        }
    };
    for entry in document.values_mut().filter_map(Value::as_array_mut).flatten() {
        fill_in(entry.get_mut("context"), "cluster");
        fill_in(entry.pointer_mut("/user/auth-provider"), "name");
        fill_in(Some(entry), "name");
    }
}
