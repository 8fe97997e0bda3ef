//! Reads Kubernetes objects from YAML files, and knows on which line each field stands.

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

const MAX_BYTES: u64 = 8 << 20;

/// The lines of a node's children, by key or by index.
#[derive(Clone, Default)]
struct Outline(Vec<(String, u64, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! childless {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("YAML")
    }

    childless!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((format!("[{}]", self.0.len()), item.referenced.line(), item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced.line(), value));
        }
        Ok(self)
    }
}

impl Outline {
    /// The line of the deepest part of a path like `spec.match.tokens[1]` that exists.
    fn line_of(&self, path: &str) -> Option<u64> {
        self.0.iter().find_map(|(name, line, child)| {
            let rest = path.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            Some(child.line_of(rest.trim_start_matches('.')).unwrap_or(*line))
        })
    }
}

pub struct Document {
    file: String,
    value: Value,
    outline: Outline,
}

impl Document {
    pub fn text(&self, field: &str) -> &str {
        self.value[field].as_str().unwrap_or_default()
    }

    /// The value at a JSON pointer.
    pub fn at(&self, pointer: &str) -> Option<&Value> {
        self.value.pointer(pointer)
    }

    /// `file:line` of the field, or of the nearest one around it.
    pub fn place(&self, path: &str) -> String {
        format!(
            "{}:{}",
            self.file,
            self.outline.line_of(path).or(self.outline.0.first().map(|first| first.1)).unwrap_or(1)
        )
    }

    pub fn mistake(&self, path: &str, problem: impl fmt::Display) -> String {
        format!("{}: {path}: {problem}", self.place(path))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let path = Some(error.path().to_string()).filter(|path| path != ".");
            self.mistake(path.as_deref().unwrap_or("the document"), error.inner())
        })
    }

    /// A List stands for its items.
    fn flatten_into(mut self, documents: &mut Vec<Self>) {
        let items = self.outline.0.iter().find(|(name, ..)| name == "items").map(|(.., items)| items.0.clone());
        match (self.text("kind").ends_with("List").then(|| self.value["items"].take()), items) {
            (Some(Value::Array(values)), Some(outlines)) => {
                for (value, (.., outline)) in values.into_iter().zip(outlines) {
                    Self { file: self.file.clone(), value, outline }.flatten_into(documents);
                }
            }
            _ => documents.push(self),
        }
    }
}

/// Reads a file, standard input for `-`, or the YAML and JSON files below a folder.
pub fn read(path: &Path) -> anyhow::Result<Vec<Document>> {
    let (file, mut documents) = (path.display().to_string(), Vec::new());
    let unreadable = || format!("cannot read {file}");
    if path.is_dir() {
        let mut paths = path
            .read_dir()
            .with_context(unreadable)?
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<Vec<_>>>()?;
        paths.sort();
        let is_manifest = |path: &Path| {
            let is_yaml = path
                .extension()
                .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known));
            is_yaml && path.file_stem().is_some_and(|stem| stem != "kustomization")
        };
        for path in paths.iter().filter(|path| is_manifest(path) || (path.is_dir() && !path.is_symlink())) {
            documents.extend(read(path)?);
        }
        return Ok(documents);
    }
    let source: Box<dyn Read> = if file == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(unreadable)?)
    };
    let text = std::io::read_to_string(source.take(MAX_BYTES + 1)).with_context(unreadable)?;
    anyhow::ensure!(text.len() as u64 <= MAX_BYTES, "{file} is over {} MiB; split it", MAX_BYTES >> 20);
    parse(&file, &text)
}

/// The documents in `text`. Mistakes are reported under the name `file`.
pub fn parse(file: &str, text: &str) -> anyhow::Result<Vec<Document>> {
    let mut documents = Vec::new();
    let not_yaml = |error: serde_saphyr::Error| {
        anyhow::anyhow!("{file}:{}: {}", error.location().map_or(1, |at| at.line()), error.without_snippet())
    };
    let values: Vec<Value> = serde_saphyr::from_multiple(text).map_err(not_yaml)?;
    let outlines: Vec<Outline> = serde_saphyr::from_multiple(text).map_err(not_yaml)?;
    for (value, outline) in values.into_iter().zip(outlines).filter(|(value, _)| !value.is_null()) {
        Document { file: file.into(), value, outline }.flatten_into(&mut documents);
    }
    Ok(documents)
}
