//! The parameters of a `get` or a `list`, read as Kubernetes reads them.

use axum::extract::Query;
use http::{StatusCode, Uri};

use super::table::Include;
use crate::admission::failure::Failure;
use crate::text::quoted;

pub struct Params(Vec<(String, String)>);

fn bad(problem: impl Into<String>) -> Failure {
    Failure::new(StatusCode::BAD_REQUEST, problem)
}

impl Params {
    pub fn of(uri: &Uri) -> Result<Self, Failure> {
        Query::try_from_uri(uri).map(|Query(pairs)| Self(pairs)).map_err(|rejection| bad(rejection.body_text()))
    }

    /// The first parameter called `name`. Any later one is ignored.
    fn first(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The parameter called `name`, or an empty string.
    pub fn text(&self, name: &str) -> &str {
        self.first(name).unwrap_or_default()
    }

    pub fn asks_to_watch(&self) -> bool {
        self.first("watch").is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    /// The `limit` parameter. One that is not above zero means all rows.
    pub fn page_size(&self) -> Result<usize, Failure> {
        let text = self.first("limit").unwrap_or("0");
        let limit: i64 = text.parse().map_err(|_| bad(format!("limit: {} is not a number", quoted(text))))?;
        Ok(usize::try_from(limit).ok().filter(|&size| size > 0).unwrap_or(usize::MAX))
    }

    pub fn include_object(&self) -> Result<Include, Failure> {
        match self.text("includeObject") {
            "None" => Ok(Include::None),
            "" | "Metadata" => Ok(Include::Metadata),
            "Object" => Ok(Include::Object),
            other => Err(bad(format!("includeObject: {} is not None, Metadata or Object", quoted(other)))),
        }
    }
}
