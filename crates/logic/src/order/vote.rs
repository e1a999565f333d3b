//! Tells a gap in a log from a line whose clock is wrong, by the lines that follow it.

/// The lines that settle a vote by agreeing, and the most that are asked.
pub(super) const AGREEING: usize = 16;
const ASKED: usize = 64;

pub(super) enum Vote {
    Believe,
    /// The lines after it go on from about this earlier time.
    Reject(u64),
    /// Too few lines have followed.
    Open {
        agreeing: usize,
        against: Option<u64>,
    },
}

/// A line jumps ahead, so that believing it makes each line before `cutoff` late. Those before
/// `floor` are late in any case. It is rejected if, up to some line, that loses fewer of them.
#[inline]
pub(super) fn vote(floor: u64, cutoff: u64, following: impl Iterator<Item = u64>) -> Vote {
    let (mut agreeing, mut lost, mut against) = (0, 0, None);
    for (asked, time) in following.enumerate() {
        if time >= cutoff {
            agreeing += 1;
        } else if time >= floor {
            (lost, against) = (lost + 1, Some(time));
        }
        if lost > agreeing + 1 {
            return Vote::Reject(time);
        } else if agreeing >= AGREEING + lost || asked == ASKED {
            return Vote::Believe;
        }
    }
    Vote::Open { agreeing, against }
}
