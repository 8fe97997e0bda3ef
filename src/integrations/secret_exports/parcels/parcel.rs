//! What a parcel holds, what its agent says of it, and what follows from that. All pure.

use serde::{Deserialize, Serialize};

use crate::credentials::Settings;
use crate::credentials::copier::copy_of;
use crate::credentials::listing::Health;
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::sources::SourceId;
use crate::hash::fingerprint;
use crate::integrations::secret_exports::copy::EXPORT;
use crate::integrations::secret_exports::export::SecretExport;
use crate::kinds::core::Secret;
use crate::kinds::{Key, Kind, Meta, Record};
use crate::names::PARCEL;

/// The start of each parcel's name. OCM lets an agent label any of its works, but not rename one.
pub const NAME_PREFIX: &str = "hubgate-secret-";

/// What hubgate notes on a parcel, in the annotation [`PARCEL`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waybill {
    pub export: String,
    /// The copy's namespace and name on the member.
    pub namespace: String,
    pub name: String,
    /// The [`Shipment::version`] in it. `None` if it has no data, and only asks whether the name is free.
    pub version: Option<String>,
    /// Tells the agent that it was written for from a later one, whose member may have a Secret of its own.
    pub holder: String,
    /// The UID of the cluster's namespace on the hub. A restored parcel has another.
    #[serde(rename = "homeUID")]
    pub home_uid: String,
}

impl Record for Waybill {}

impl Waybill {
    pub fn copy(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

/// What the agent has said of a parcel as it is now. Its own words are never passed on, as they may quote the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Report {
    #[default]
    Nothing,
    /// There is no Secret of that name.
    Absent,
    /// The Secret of that name is this parcel's copy.
    Arrived,
    Foreign,
    /// Someone on the member has changed the copy, and the agent leaves it so.
    Edited,
    NoNamespace,
    Failed,
}

/// A stored parcel, without its data.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub metadata: Meta,
    pub waybill: Waybill,
    pub report: Report,
    /// Whether the hub has all else that the agent needs for it.
    pub is_complete: bool,
}

/// The content of one export, as all its parcels have it.
pub struct Shipment {
    /// The copy, with no namespace yet.
    copy: Secret,
    /// The source's UID. Only who may read the source knows it, so a hash with it gives away no weak password.
    pub salt: String,
    pub version: String,
}

impl Shipment {
    pub fn new(export: &SecretExport, source: &Secret, settings: &Settings) -> Self {
        let mut copy = copy_of(source, &Key::global(export.copy_name()), &settings.uncopied_keys);
        copy.metadata = copy.metadata.annotated(EXPORT, export.name());
        let salt = source.metadata.uid.clone();
        let version = fingerprint(serde_json::to_vec(&(&salt, &copy)).unwrap_or_default());
        Self { copy, salt, version }
    }

    pub fn type_(&self) -> &str {
        &self.copy.type_
    }

    /// The copy in `namespace`. It names its parcel, which tells it from anyone else's Secret.
    pub fn copy_in(&self, namespace: &str, parcel: &str) -> Secret {
        let metadata = Meta { namespace: namespace.into(), ..self.copy.metadata.clone() }.annotated(PARCEL, parcel);
        Secret { metadata, ..self.copy.clone() }
    }
}

/// A Secret's type cannot change, so another type gets another parcel, and the agent deletes the former copy.
pub fn parcel_name(cluster: &SourceId, copy: &Key, type_: &str) -> String {
    format!("{NAME_PREFIX}{}", fingerprint(format!("{cluster} {copy} {type_}")))
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Keep,
    /// Write a parcel with no data, so that the agent says whose the name is.
    Ask,
    Send,
}

/// What to do about a copy that is `wanted`. `must_ask` is for an agent that would write over anyone's Secret.
pub fn next_step(stored: Option<&Parcel>, wanted: &Waybill, must_ask: bool) -> Step {
    let Some(Parcel { metadata, waybill, report, is_complete }) = stored else {
        return if must_ask { Step::Ask } else { Step::Send };
    };
    match (waybill.version.as_deref(), report) {
        _ if metadata.is_deleting() => Step::Keep,
        _ if must_ask && waybill.holder != wanted.holder => Step::Ask,
        (None, Report::Absent | Report::Arrived) => Step::Send,
        (None, _) if must_ask => Step::Keep,
        (Some(_), Report::Foreign) if must_ask => Step::Ask,
        (_, Report::Absent) => Step::Send,
        (sent, _) if sent == wanted.version.as_deref() && *is_complete => Step::Keep,
        _ => Step::Send,
    }
}

impl Parcel {
    /// Whether the member has the copy: at `version`, or at any if that is `None`.
    pub fn has_arrived(&self, version: Option<&str>) -> bool {
        let has_version = self.waybill.version.as_deref().is_some_and(|sent| version.is_none_or(|it| it == sent));
        has_version && self.report == Report::Arrived && !self.metadata.is_deleting()
    }

    /// What keeps the copy from arriving. `kind` is the parcel's, as kubectl takes it.
    pub fn problem(&self, kind: &str) -> Option<Problem> {
        let copy = self.waybill.copy();
        let conflict = |what| Problem::new(Health::Conflict, Reason::Conflict, format!("Secret {copy} {what}"));
        match self.report {
            Report::Nothing | Report::Absent | Report::Arrived => None,
            Report::Foreign => Some(conflict("is not hubgate's")),
            Report::Edited => Some(conflict("was changed on the member; delete it there, and the agent makes it anew")),
            Report::NoNamespace => Some(Problem::new(
                Health::Pending,
                Reason::NoNamespace,
                format!("it has no namespace {}", copy.namespace),
            )),
            Report::Failed => {
                let Meta { namespace, name, .. } = &self.metadata;
                let message =
                    format!("its agent cannot write Secret {copy}; the status of {kind} {namespace}/{name} says why");
                Some(Problem::failing(Reason::Failed, message))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parcel(version: Option<&str>, report: Report) -> Parcel {
        let waybill = Waybill { version: version.map(Into::into), ..Waybill::default() };
        Parcel { metadata: Meta::default(), waybill, report, is_complete: true }
    }

    #[test]
    fn data_goes_only_where_it_cannot_overwrite_a_foreign_secret() {
        use Report::{Absent, Arrived, Edited, Failed, Foreign, NoNamespace, Nothing};
        use Step::{Ask, Keep, Send};
        let wanted = &parcel(Some("new"), Nothing).waybill;
        assert_eq!([false, true].map(|must_ask| next_step(None, wanted, must_ask)), [Send, Ask]);
        for (version, report, expected) in [
            (None, Nothing, [Send, Keep]),
            (None, Foreign, [Send, Keep]),
            (None, Absent, [Send, Send]),
            (None, Arrived, [Send, Send]),
            (Some("old"), Nothing, [Send, Send]),
            (Some("old"), Arrived, [Send, Send]),
            (Some("old"), Foreign, [Send, Ask]),
            (Some("new"), Foreign, [Keep, Ask]),
            (Some("new"), Absent, [Send, Send]),
            (Some("new"), Nothing, [Keep, Keep]),
            (Some("new"), Arrived, [Keep, Keep]),
            (Some("new"), Edited, [Keep, Keep]),
            (Some("new"), NoNamespace, [Keep, Keep]),
            (Some("new"), Failed, [Keep, Keep]),
        ] {
            let steps = [false, true].map(|must_ask| next_step(Some(&parcel(version, report)), wanted, must_ask));
            assert_eq!(steps, expected, "{version:?} {report:?}");
        }
        let incomplete = Parcel { is_complete: false, ..parcel(Some("new"), Arrived) };
        assert_eq!(next_step(Some(&incomplete), wanted, false), Send);
        let for_successor = Waybill { holder: "another".into(), ..wanted.clone() };
        for stored in [parcel(Some("new"), Arrived), parcel(None, Absent)] {
            assert_eq!(next_step(Some(&stored), &for_successor, true), Ask);
        }
    }

    #[test]
    fn a_copy_has_arrived_once_the_agent_reports_the_version_that_is_wanted() {
        for (version, report, expected) in [
            (Some("new"), Report::Arrived, true),
            (Some("old"), Report::Arrived, false),
            (None, Report::Arrived, false),
            (Some("new"), Report::Nothing, false),
        ] {
            assert_eq!(parcel(version, report).has_arrived(Some("new")), expected, "{version:?} {report:?}");
        }
    }

    #[test]
    fn stored_parcels_keep_their_names_and_waybills() {
        let (cluster, copy) = (SourceId::parse("ocm/shop-1").unwrap(), Key::new("shop", "pull"));
        assert_eq!(parcel_name(&cluster, &copy, "Opaque"), "hubgate-secret-cb86eabc143afa05");
        let stored = r#"{"export":"e","namespace":"shop","name":"pull","version":"v","holder":"h","homeUID":"u"}"#;
        let waybill = Waybill::read(&Meta::default().annotated(PARCEL, stored), PARCEL).unwrap();
        assert_eq!((waybill.copy(), waybill.text().as_str()), (copy, stored));
    }
}
