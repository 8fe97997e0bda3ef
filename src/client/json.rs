//! Reads and writes bodies. An error names the field, never its value, which may be a secret.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::Error;
use super::metrics;
use crate::kinds::{Key, Kind};
use crate::text::clipped;

/// The most that is logged of a field's or an object's name, which the server chooses.
const NAME_BYTES: usize = 320;
/// The pause between log lines on unreadable objects, which a server can send at any rate. The metric counts all.
const LOG_UNREADABLE_EVERY: Duration = Duration::from_millis(250);

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    // Checking the whole for UTF-8 is quicker than checking each string.
    if let Ok(text) = str::from_utf8(json)
        && let Ok(value) = serde_json::from_str(text)
    {
        return Ok(value);
    }
    // Tracking the path is slow, so only a failure pays for it.
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
        Err(error) => {
            let field = clipped(&error.path().to_string(), NAME_BYTES);
            let choices = choices_in(&error.inner().to_string()).map(|choices| format!(", which takes {choices},"));
            Err(Error::Decode(field + &choices.unwrap_or_default()))
        }
        Ok(_) => Err(Error::Decode(".".into())),
    }
}

/// The values that serde's `message` offers in place of an unknown one. They come after the value that was sent.
fn choices_in(message: &str) -> Option<&str> {
    let (_, choices) = message.strip_prefix("unknown variant ")?.rsplit_once("`, expected ")?;
    choices.split(" at line ").next()
}

pub(super) fn encode(body: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(serde_json::to_vec(body).map_err(kube::core::request::Error::SerializeBody)?)
}

/// Reads one item of a list or a watch. An unreadable one is logged and counted, and only its version is returned.
pub fn decode_object<K: Kind>(json: &RawValue) -> Result<K, ObjectVersion> {
    decode(json.get().as_bytes()).map_err(|error| {
        let version = ObjectVersion::of(json);
        metrics::UNREADABLE.with_label_values(&[K::RESOURCE.plural]).inc();
        if is_time_to_log(K::RESOURCE.kind) {
            let object = clipped(&version.key().to_string(), NAME_BYTES);
            tracing::warn!(kind = K::RESOURCE.kind, object, %error, "skipping an unreadable object");
        }
        version
    })
}

fn is_time_to_log(kind: &'static str) -> bool {
    static LAST_LOGGED: Mutex<BTreeMap<&str, Instant>> = Mutex::new(BTreeMap::new());
    let mut last_logged = LAST_LOGGED.lock();
    let is_time = last_logged.get(kind).is_none_or(|last| last.elapsed() >= LOG_UNREADABLE_EVERY);
    if is_time {
        last_logged.insert(kind, Instant::now());
    }
    is_time
}

/// The part of an object that parses whatever the rest holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectVersion {
    name: String,
    namespace: String,
    pub resource_version: String,
}

impl ObjectVersion {
    pub fn of(json: &RawValue) -> Self {
        #[derive(Default, Deserialize)]
        struct Any {
            metadata: ObjectVersion,
        }
        serde_json::from_str::<Any>(json.get()).unwrap_or_default().metadata
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::core::Namespace;
    use crate::kinds::protocol::Protocol;

    #[test]
    fn an_unknown_choice_is_refused_with_the_known_ones_and_not_repeated() {
        let error = decode::<BTreeMap<String, Protocol>>(br#"{"of":"secret`, expected more"}"#).unwrap_err();
        assert_eq!(error.to_string(), "field of, which takes `fleet` or `ocm`, has an unexpected form");
    }

    #[test]
    fn json_is_read_whole_or_refused_with_the_field() {
        assert_eq!(decode::<Namespace>(b"{\"metadata\":{\"name\":\"a\"}}\n").unwrap().name(), "a");
        for (json, field) in [
            (&br#"{"metadata":{"name":7}}"#[..], "metadata.name"),
            (b"{\"metadata\":{\"name\":\"\xff\"}}", "metadata.name"),
            (br#"{"metadata":{}} and more"#, "."),
        ] {
            assert!(matches!(decode::<Namespace>(json), Err(Error::Decode(path)) if path == field), "{field}");
        }
    }
}
