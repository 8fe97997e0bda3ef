//! What the API's handlers share.

use super::authentication::Authenticator;
use super::authorization::Authorizer;
use crate::credentials::listing::Credential;
use crate::join::review::running::Joins;
use crate::runtime::page::Page;

/// Lists the credentials of all integrations.
pub type Credentials = Box<dyn Fn(&mut Page<Credential>) + Send + Sync>;

pub struct Api {
    pub(super) joins: Joins,
    pub(super) credentials: Credentials,
    pub(super) authenticator: Authenticator,
    pub(super) authorizer: Authorizer,
}
