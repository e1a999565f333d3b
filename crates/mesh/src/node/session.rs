//! An application's session with a protocol.

use super::outbox::Outbox;
use crate::Name;

pub struct Session {
    pub protocol: Name,
    pub greeting: Vec<u8>,
    pub outbox: Outbox,
    pub(super) is_owners: bool,
}
