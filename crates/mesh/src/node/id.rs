//! What names a protocol on a link.

use crate::{Claims, Hash};
use serde::{Deserialize, Serialize};

/// A jar under one token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Id {
    pub(super) code: Hash,
    pub(super) issued: u64,
}

impl Id {
    pub fn of(claims: &Claims) -> Self {
        Self { code: claims.code, issued: claims.issued }
    }

    /// Whether this is the same jar under a later token.
    pub fn renews(self, other: Self) -> bool {
        self.code == other.code && self.issued > other.issued
    }
}
