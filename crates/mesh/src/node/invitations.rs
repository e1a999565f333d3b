//! The tickets that a node has given out. They are kept in memory alone.

use std::cell::RefCell;
use std::time::{Duration, Instant, SystemTime};

use crate::key::random;
use crate::ticket::Secret;
use crate::{Error, Hash, PublicKey, limits};

#[derive(Default)]
pub struct Invitations(RefCell<Vec<Invitation>>);

struct Invitation {
    /// Of the secret, so that comparing takes no time that tells of it.
    hash: Hash,
    border: bool,
    /// The first clock cannot be set back, and the second runs on while the machine is suspended.
    expires: (Instant, SystemTime),
    used_by: Option<PublicKey>,
}

/// What a node says of a ticket that it does not take.
pub const NOT_VALID: &str = "the ticket has been used, has expired, or is from before a restart";

impl Invitations {
    pub fn add(&self, lifetime: Duration, border: bool) -> Result<Secret, Error> {
        if !(Duration::from_secs(1)..=limits::TICKET_TIME).contains(&lifetime) {
            return Error::refused("a ticket lasts from 1s to 24h");
        }
        self.drop_expired();
        if self.0.borrow().len() >= limits::TICKETS {
            return Error::refused(format!("a node can have {} tickets at once", limits::TICKETS));
        }
        let (secret, expires) =
            (random(), (Instant::now() + lifetime, SystemTime::now() + lifetime));
        let invitation = Invitation { hash: Hash::of(&secret), border, expires, used_by: None };
        self.0.borrow_mut().push(invitation);
        Ok(secret)
    }

    /// Whether a caller that is no neighbour could have a ticket.
    pub fn is_any_open(&self) -> bool {
        self.drop_expired();
        self.0.borrow().iter().any(|invitation| invitation.used_by.is_none())
    }

    /// Uses up a ticket if `admit` succeeds, which is told whether it is for a border. The same
    /// node may show it again while it is a neighbour, since it may not have heard the answer.
    pub fn redeem(
        &self,
        secret: &Secret,
        caller: PublicKey,
        is_neighbour: bool,
        admit: impl FnOnce(bool) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.drop_expired();
        let (mut all, hash) = (self.0.borrow_mut(), Hash::of(secret));
        match all.iter_mut().find(|invitation| invitation.hash == hash) {
            Some(Invitation { used_by: Some(user), .. }) if *user == caller && is_neighbour => {
                Ok(())
            }
            Some(Invitation { used_by: used_by @ None, border, .. }) => {
                admit(*border).map(|()| *used_by = Some(caller))
            }
            _ => Error::refused(NOT_VALID),
        }
    }

    fn drop_expired(&self) {
        let now = (Instant::now(), SystemTime::now());
        self.0.borrow_mut().retain(|it| now.0 < it.expires.0 && now.1 < it.expires.1);
    }
}
