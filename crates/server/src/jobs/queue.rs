//! Who is let in, and whose turn it is. It does no I/O.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::limits;

#[derive(Clone, Copy, Default)]
pub struct Quota {
    /// Of unfinished jobs.
    pub jobs: usize,
    pub bytes: usize,
    pub per_minute: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub enum Full {
    Server,
    Token,
    /// With how long it will be until there is room.
    Rate(Duration),
    /// No wait would help: the token may have only so many at once.
    Beyond(usize),
}

pub struct Queue<T> {
    capacity: usize,
    accounts: HashMap<String, Account<T>>,
    /// The `used` of whoever had the last turn. An owner who comes back starts no further behind.
    clock: Duration,
}

struct Account<T> {
    quota: Quota,
    waiting: VecDeque<T>,
    taken: usize,
    bytes: usize,
    /// The slot time that its jobs have had.
    used: Duration,
    /// When the rate limit will have forgotten every job so far.
    rate_resets_at: Instant,
}

impl<T> Queue<T> {
    pub fn new(quotas: HashMap<String, Quota>, capacity: usize) -> Self {
        let accounts = quotas.into_iter().map(|(owner, quota)| (owner, Account::new(quota)));
        Self { capacity, accounts: accounts.collect(), clock: Duration::ZERO }
    }

    /// Whether there is room for so many jobs of so many bytes. If so, they count against the rate.
    pub fn admit(
        &mut self,
        owner: &str,
        jobs: usize,
        bytes: usize,
        now: Instant,
    ) -> Result<(), Full> {
        let held: usize = self.accounts.values().map(|account| account.bytes).sum();
        if self.unfinished() + jobs > self.capacity || held + bytes > limits::QUEUE_BYTES {
            return Err(Full::Server);
        }
        let account = self.account(owner);
        let most =
            account.quota.jobs.min(account.quota.per_minute.map_or(usize::MAX, |it| it as usize));
        if jobs > most {
            return Err(Full::Beyond(most));
        } else if account.unfinished() + jobs > account.quota.jobs
            || account.bytes + bytes > account.quota.bytes
        {
            return Err(Full::Token);
        }
        if let Some(rate) = account.quota.per_minute {
            const MINUTE: Duration = Duration::from_secs(60);
            let rate_resets_at = account.rate_resets_at.max(now) + MINUTE * jobs as u32 / rate;
            if rate_resets_at > now + MINUTE {
                return Err(Full::Rate(rate_resets_at - now - MINUTE));
            }
            account.rate_resets_at = rate_resets_at;
        }
        Ok(())
    }

    pub fn push(&mut self, owner: &str, job: T, bytes: usize) {
        let clock = self.clock;
        let account = self.account(owner);
        if account.unfinished() == 0 {
            account.used = account.used.max(clock);
        }
        account.bytes += bytes;
        account.waiting.push_back(job);
    }

    /// The oldest job of the owner who holds the fewest slots and, of those, has used them least.
    pub fn take(&mut self) -> Option<T> {
        let waiting = self.accounts.values_mut().filter(|account| !account.waiting.is_empty());
        let account = waiting.min_by_key(|account| (account.taken, account.used))?;
        account.taken += 1;
        self.clock = self.clock.max(account.used);
        account.waiting.pop_front()
    }

    /// Takes a job out of turn, if it still waits.
    pub fn take_this(&mut self, owner: &str, is_it: impl Fn(&T) -> bool) -> Option<T> {
        let account = self.account(owner);
        let job = account.waiting.remove(account.waiting.iter().position(is_it)?);
        account.taken += 1;
        job
    }

    /// Ends a job that was taken.
    pub fn release(&mut self, owner: &str, bytes: usize, used: Duration) {
        let account = self.account(owner);
        account.taken -= 1;
        account.bytes -= bytes;
        account.used += used;
    }

    /// Whether no token has room for another job.
    pub fn is_full(&self) -> bool {
        self.unfinished() >= self.capacity
            || self.accounts.values().all(|account| account.unfinished() >= account.quota.jobs)
    }

    fn unfinished(&self) -> usize {
        self.accounts.values().map(Account::unfinished).sum()
    }

    /// A stored job still runs if its token has been withdrawn.
    fn account(&mut self, owner: &str) -> &mut Account<T> {
        self.accounts.entry(owner.into()).or_insert_with(|| Account::new(Quota::default()))
    }
}

impl<T> Account<T> {
    fn new(quota: Quota) -> Self {
        let (waiting, rate_resets_at) = (VecDeque::new(), Instant::now());
        Self { quota, waiting, taken: 0, bytes: 0, used: Duration::ZERO, rate_resets_at }
    }

    fn unfinished(&self) -> usize {
        self.waiting.len() + self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(per_minute: Option<u32>) -> Queue<&'static str> {
        let quota = Quota { jobs: 100, bytes: 1000, per_minute };
        Queue::new(["a", "b"].map(|owner| (owner.into(), quota)).into(), 150)
    }

    /// Runs `turns` jobs in one slot, and counts those of `a`, which take `cost` times as long.
    fn turns_of_a(queue: &mut Queue<&str>, turns: usize, cost: u64) -> usize {
        let mut turn = || {
            let owner = queue.take().unwrap();
            queue.release(owner, 0, Duration::from_secs(if owner == "a" { cost } else { 1 }));
            owner
        };
        (0..turns).filter(|_| turn() == "a").count()
    }

    #[test]
    fn owners_get_equal_time_and_not_equal_turns() {
        let mut queue = queue(None);
        (0..70).for_each(|_| ["a", "b"].into_iter().for_each(|owner| queue.push(owner, owner, 0)));
        assert_eq!(turns_of_a(&mut queue, 50, 9), 5);
    }

    #[test]
    fn idle_time_is_not_saved_up() {
        let mut queue = queue(None);
        (0..90).for_each(|_| queue.push("a", "a", 0));
        turns_of_a(&mut queue, 50, 1);
        (0..50).for_each(|_| queue.push("b", "b", 0));
        assert!((9..=10).contains(&turns_of_a(&mut queue, 20, 1)));
    }

    #[test]
    fn each_bound_refuses() {
        let (mut queue, now) = (queue(Some(60)), Instant::now());
        assert_eq!(queue.admit("a", 151, 0, now), Err(Full::Server));
        assert_eq!(queue.admit("a", 61, 0, now), Err(Full::Beyond(60)));
        assert_eq!(queue.admit("a", 1, 1001, now), Err(Full::Token));
        assert_eq!(queue.admit("a", 60, 0, now), Ok(()));
        assert_eq!(queue.admit("a", 1, 0, now), Err(Full::Rate(Duration::from_secs(1))));
        assert_eq!(queue.admit("b", 1, 0, now), Ok(()));
        assert_eq!(queue.admit("a", 1, 0, now + Duration::from_secs(1)), Ok(()));
        (0..100).for_each(|_| queue.push("b", "b", 0));
        assert_eq!(queue.admit("b", 1, 0, now), Err(Full::Token));
    }
}
