//! What a webhook is asked, and what it can say.

use std::fmt;

use serde::Deserialize;

use crate::client;
use crate::client::access::User;
use crate::kinds::rbac::Subject;
use crate::kinds::{Kind, Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
}

/// The request of an AdmissionReview. It has no `Debug`, as an object may hold secrets.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<K> {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    pub sub_resource: String,
    #[serde(default)]
    pub namespace: String,
    pub user_info: User,
    #[serde(default)]
    pub dry_run: Option<bool>,
    pub object: K,
    old_object: Option<K>,
}

impl<K: Kind> Review<K> {
    /// Parses an AdmissionReview. The error names the field at fault.
    pub fn parse(body: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Envelope<K> {
            request: Review<K>,
        }
        let Envelope::<K> { mut request } = client::decode(body).map_err(|error| error.to_string())?;
        if request.operation == Operation::Update && request.old_object.is_none() {
            return Err("field request.oldObject is missing from an update".into());
        }
        request.object.meta_mut().namespace.clone_from(&request.namespace);
        Ok(request)
    }

    /// The stored object, or `None` on a create.
    pub fn old(&self) -> Option<&K> {
        self.old_object.as_ref().filter(|_| self.operation == Operation::Update)
    }
}

/// The UID of a review whose object does not parse, so that the refusal can still reach its author.
pub fn uid_of(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Request {
        uid: String,
    }
    #[derive(Deserialize)]
    struct Envelope {
        request: Request,
    }
    serde_json::from_slice::<Envelope>(body).ok().map(|envelope| envelope.request.uid)
}

/// A webhook's "no". It is no `std::error::Error`, so that `?` cannot turn it into "could not tell".
#[derive(Debug)]
pub struct Refusal {
    pub reason: String,
    /// The text for the caller, which names the field and the remedy.
    pub message: String,
}

impl Refusal {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.reason, self.message)
    }
}

/// Why a webhook did not admit a request.
#[derive(Debug)]
pub enum AdmitError {
    Refused(Refusal),
    /// The webhook could not decide, as when a read failed. The caller should try again.
    CouldNotTell(anyhow::Error),
}

impl From<Refusal> for AdmitError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<anyhow::Error> for AdmitError {
    fn from(error: anyhow::Error) -> Self {
        Self::CouldNotTell(error)
    }
}

impl From<client::Error> for AdmitError {
    fn from(error: client::Error) -> Self {
        Self::CouldNotTell(error.into())
    }
}

/// A webhook's "yes".
#[derive(Default)]
pub struct Admitted {
    /// The metadata that the object should have instead. Validating webhooks leave it out.
    pub metadata: Option<Meta>,
    /// The subjects that a binding should have instead.
    pub subjects: Option<Vec<Subject>>,
    pub warnings: Vec<String>,
}

impl Admitted {
    pub fn with(metadata: Meta) -> Self {
        Self { metadata: Some(metadata), ..Self::default() }
    }
}

/// The webhooks of one kind. They never write: a request can still fail after admission.
pub trait Admit<K>: Send + Sync + 'static {
    fn mutate(&self, _review: &Review<K>) -> impl Future<Output = Result<Admitted, AdmitError>> + Send {
        async { Ok(Admitted::default()) }
    }

    fn validate(&self, _review: &Review<K>) -> impl Future<Output = Result<Admitted, AdmitError>> + Send {
        async { Ok(Admitted::default()) }
    }
}
