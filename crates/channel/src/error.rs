//! Why a frame was not sent or received.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Every frame that it sent has been received.
    #[error("the other end closed the channel")]
    Closed,
    #[error("the other end of the channel took too long")]
    TimedOut,
    #[error("a frame of {0} bytes is over the channel's limit")]
    TooLong(usize),
    /// It wrote over the counters, or a send was given up halfway.
    #[error("the channel is broken")]
    Broken,
}
