//! For tests: compares a hand-written OpenAPI schema with the Rust type that it describes.
//!
//! serde tells a deserializer which fields, variants and scalars a type expects. The one here has no input. It checks
//! each such wish against the schema, and then makes up a value so that the type goes on to its next field.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Expected, IntoDeserializer, Visitor};
use serde_json::Value;

/// The schema of the one version in a CRD's YAML.
pub fn schema_of_crd(yaml: &str) -> Value {
    let crd: Value = serde_saphyr::from_str(yaml).expect("the CRD is YAML");
    let [version] = &crd["spec"]["versions"].as_array().expect("the CRD has versions")[..] else {
        panic!("each version needs a check of its own");
    };
    version["schema"]["openAPIV3Schema"].clone()
}

/// A line for each field, enum value or type on which `schema` disagrees with `Spec` and `Status`.
pub fn differences<Spec: Deserialize<'static>, Status: Deserialize<'static>>(schema: &Value) -> Vec<String> {
    [differences_in::<Spec>(schema, "spec"), differences_in::<Status>(schema, "status")].concat()
}

/// The same for one top-level `field`.
pub fn differences_in<T: Deserialize<'static>>(schema: &Value, field: &str) -> Vec<String> {
    let found = RefCell::default();
    let root = Probe { schema, path: String::new(), found: &found };
    if let Err(error) = T::deserialize(root.field(field)) {
        panic!("cannot make up a {field}: {error}");
    }
    found.into_inner()
}

/// One place in the schema.
struct Probe<'a> {
    /// Null below a place that the schema lacks, where there is nothing more to report.
    schema: &'a Value,
    path: String,
    found: &'a RefCell<Vec<String>>,
}

impl<'a> Probe<'a> {
    fn report(&self, difference: &str) {
        if !self.schema.is_null() {
            self.found.borrow_mut().push(format!("{}: {difference}", self.path));
        }
    }

    fn child(&self, step: &str, schema: &'a Value) -> Self {
        if schema.is_null() {
            self.report(&format!("{step} is only in the type"));
        }
        Self { schema, path: format!("{}{step}", self.path), found: self.found }
    }

    fn field(&self, name: &str) -> Self {
        self.child(&format!(".{name}"), &self.schema["properties"][name])
    }

    fn expect_type(&self, wanted: &str) {
        if self.schema["type"] != wanted {
            self.report(&format!("the type has {wanted}, the schema {}", self.schema["type"]));
        }
    }

    /// A schema without `enum` may list its values in its description.
    fn expect_values(&self, variants: &[&str]) {
        let in_type = BTreeSet::from_iter(variants.iter().copied());
        let in_schema = match self.schema["enum"].as_array() {
            Some(values) => values.iter().filter_map(Value::as_str).collect(),
            None => values_in(self.schema["description"].as_str().unwrap_or_default()),
        };
        if in_schema.is_empty() {
            return self.report("only the type is an enum");
        }
        for value in in_type.difference(&in_schema) {
            self.report(&format!("value {value} is only in the type"));
        }
        for value in in_schema.difference(&in_type) {
            self.report(&format!("value {value} is only in the schema"));
        }
    }
}

/// The values that a description lists in its first sentence, as in "Grant, Hold or Refuse."
fn values_in(description: &str) -> BTreeSet<&str> {
    let sentence = description.split('.').next().unwrap_or_default();
    let parts = sentence.split([',', ';']).flat_map(|part| part.split(" or ")).map(str::trim);
    parts.filter(|part| !part.is_empty() && !part.contains(' ')).collect()
}

/// Text that the visitor will accept.
fn sample_text(visitor: &dyn Expected) -> &'static str {
    let expected = visitor.to_string().to_lowercase();
    if expected.contains("duration") { "1h" } else { "2026-01-01T00:00:00Z" }
}

impl IntoDeserializer<'static> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! scalars {
    ($type:literal, $visit:ident($sample:expr): $($method:ident)*) => {$(
        fn $method<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
            self.expect_type($type);
            visitor.$visit($sample)
        }
    )*};
}

impl Deserializer<'static> for Probe<'_> {
    type Error = Error;

    scalars!("boolean", visit_bool(true): deserialize_bool);
    scalars!("number", visit_f64(1.0): deserialize_f32 deserialize_f64);
    scalars!("integer", visit_u8(1): deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    scalars!("integer", visit_u8(1): deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect_type("string");
        if self.schema["enum"].is_array() {
            self.report("only the schema is an enum");
        }
        let text = sample_text(&visitor);
        visitor.visit_borrowed_str(text)
    }

    fn deserialize_string<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.expect_type("string");
        self.expect_values(variants);
        visitor.visit_enum(variants[0].into_deserializer())
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect_type("array");
        let item = self.child("[]", &self.schema["items"]);
        let is_free_form = item.schema["x-kubernetes-preserve-unknown-fields"] == true;
        let items = if is_free_form { vec![] } else { vec![item] };
        visitor.visit_seq(SeqDeserializer::new(items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect_type("object");
        let value = self.child(".*", &self.schema["additionalProperties"]);
        visitor.visit_map(MapDeserializer::new([("key", value)].into_iter()))
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.expect_type("object");
        for (name, _) in self.schema["properties"].as_object().into_iter().flatten() {
            if !fields.contains(&name.as_str()) {
                self.report(&format!(".{name} is only in the schema"));
            }
        }
        visitor.visit_map(MapDeserializer::new(fields.iter().map(|&name| (name, self.field(name)))))
    }

    fn deserialize_any<V: Visitor<'static>>(self, _: V) -> Result<V::Value, Error> {
        Err(serde::de::Error::custom(format!("{} does not say what it expects", self.path)))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'static>>
        char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::meta::Map;

    #[derive(Deserialize, serde::Serialize)]
    struct Spec {
        size: Option<u32>,
        colours: Vec<Colour>,
        labels: Map,
    }

    #[derive(Deserialize, serde::Serialize)]
    enum Colour {
        Red,
        Green,
    }

    #[derive(Deserialize, serde::Serialize)]
    struct Status {
        ready: bool,
    }

    fn schema() -> Value {
        let spec = json!({
            "size": { "type": "integer" },
            "colours": { "type": "array", "items": { "type": "string", "enum": ["Red", "Green"] } },
            "labels": { "type": "object", "additionalProperties": { "type": "string" } },
        });
        json!({ "properties": {
            "spec": { "type": "object", "properties": spec },
            "status": { "type": "object", "properties": { "ready": { "type": "boolean" } } },
        } })
    }

    #[test]
    fn each_kind_of_drift_is_found() {
        assert_eq!(differences::<Spec, Status>(&schema()), [""; 0]);
        let colours = |items: Value| json!({ "colours": { "items": items } });
        for (part, patch, expected) in [
            ("spec", json!({ "size": null }), ".spec: .size is only in the type"),
            ("spec", json!({ "shape": { "type": "string" } }), ".spec: .shape is only in the schema"),
            (
                "spec",
                json!({ "size": { "type": "string" } }),
                r#".spec.size: the type has integer, the schema "string""#,
            ),
            ("spec", colours(json!({ "enum": ["Red"] })), ".spec.colours[]: value Green is only in the type"),
            (
                "spec",
                colours(json!({ "enum": ["Red", "Green", "Blue"] })),
                ".spec.colours[]: value Blue is only in the schema",
            ),
            ("spec", colours(json!({ "enum": null })), ".spec.colours[]: only the type is an enum"),
            (
                "spec",
                colours(json!({ "enum": null, "description": "Red, Green or Blue. Any will do." })),
                ".spec.colours[]: value Blue is only in the schema",
            ),
            (
                "spec",
                json!({ "labels": { "additionalProperties": { "enum": ["a"] } } }),
                ".spec.labels.*: only the schema is an enum",
            ),
            ("status", json!({ "ready": null }), ".status: .ready is only in the type"),
        ] {
            let mut drifted = schema();
            json_patch::merge(&mut drifted["properties"][part]["properties"], &patch);
            assert_eq!(differences::<Spec, Status>(&drifted), [expected]);
        }
    }
}
