//! What one node asks of its neighbour, each time on a stream of its own.

use std::time::Duration;

use quinn::Connection;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::id::Id;
use crate::Revocation;

/// A new kind goes at the end. A node that does not know it gives no answer.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Token(Id),
    Code(Id),
    Revoke(Vec<Revocation>),
    /// A neighbour that runs the jar under an earlier token asks for this one.
    Renew(Id),
    /// Why the sender does not take a protocol whose capsule it was sent.
    Decline(Id, String),
    /// The answer is a frame of JSON for each node that the survey first reaches this way.
    Survey {
        id: u64,
        time: Duration,
    },
}

pub const BYTES: usize = 64 << 10;

impl Request {
    /// Returns an answer of at most `limit` bytes, if one comes in time.
    pub async fn ask(
        &self,
        connection: &Connection,
        limit: usize,
        time: Duration,
    ) -> Option<Vec<u8>> {
        let asked = async {
            let (mut send, mut receive) = connection.open_bi().await.ok()?;
            send.write_all(&postcard::to_stdvec(self).ok()?).await.ok()?;
            send.finish().ok()?;
            receive.read_to_end(limit).await.ok()
        };
        timeout(time, asked).await.ok()?
    }
}
