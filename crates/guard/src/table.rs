//! All sessions: finding, filing, expiring and storing them.
//!
//! Locks are taken in this order: a session's state, the table, the store.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;

use crate::key::{Hashes, Key, SessionKey};
use crate::lock;
use crate::log::{Event, Log};
use crate::session::{Former, Session, State};
use crate::settings::Settings;
use crate::store::Store;
use crate::store::format::{self, Record};

/// After a crash, a session may count as unused for this much longer than it was.
const SAVE_TIME: Duration = Duration::from_secs(60);

pub struct Sessions {
    pub hashes: Hashes,
    pub evictions: AtomicU64,
    pub store_failures: AtomicU64,
    table: Mutex<Table>,
    /// Random numbers that no one has seen, drawn many at a time since each draw is a system call.
    unused: Mutex<Vec<u128>>,
    store: Option<Store>,
    /// The same moment, by a steady clock and in nanoseconds since 1970.
    started: (Instant, u64),
    idle: u64,
    most: usize,
    /// An application's key that is not in the table may be new, so only an entry can show that
    /// its session has expired.
    keeps_expired: bool,
    log: Log,
}

type Table = HashMap<u128, Entry>;

struct Entry {
    session: Arc<Session>,
    used: u64,
    /// The client has come back after a step, which a flood of new clients or of invented tokens
    /// does not do.
    returned: bool,
}

pub enum Found {
    Current(Arc<Session>),
    /// The session has moved on to another key.
    Outdated(Arc<Session>),
    Missing,
}

impl Sessions {
    pub fn new(settings: &Settings) -> io::Result<Arc<Self>> {
        let mut salt = [0; 32];
        getrandom::fill(&mut salt).map_err(no_random)?;
        let opened = settings.state.as_ref().map(|folder| Store::open(folder, salt));
        let (store, contents) = opened.transpose()?.unzip();
        let contents = contents.unwrap_or_default();
        if contents.is_outdated {
            let message = "the machine stopped before the guard did, so all sessions have expired";
            (settings.log)(&Event::notice("store", message));
        }
        let entry = |(index, (used, sealed))| {
            let state = Mutex::new(State { sealed: Some(sealed), saved: used, ..State::default() });
            let session = Arc::new(Session { state, ..Session::default() });
            (index, Entry { session, used, returned: true })
        };
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let sessions = Self {
            hashes: Hashes::new(store.as_ref().map_or(&salt, |it| &it.salt), &settings.session),
            evictions: AtomicU64::new(0),
            store_failures: AtomicU64::new(0),
            table: Mutex::new(contents.sessions.into_iter().map(entry).collect()),
            unused: Mutex::default(),
            store,
            started: (Instant::now(), nanoseconds(since_1970)),
            idle: nanoseconds(settings.idle),
            most: settings.max_sessions.max(1),
            keeps_expired: settings.session != SessionKey::Guard,
            log: settings.log.clone(),
        };
        sessions.shrink(&mut lock(&sessions.table), sessions.most);
        sessions.rewrite(false)?;
        Ok(Arc::new(sessions))
    }

    /// With `create`, a key that has no session gets one, so that its requests take turns.
    pub fn find(&self, key: &Key, create: bool) -> Found {
        let now = self.now();
        let mut table = lock(&self.table);
        let (session, had_returned) = match table.get_mut(&key.index) {
            Some(entry) if self.is_live(entry, now) => {
                entry.used = now;
                (entry.session.clone(), entry.returned)
            }
            old if create => {
                let (expired, label) = (old.is_some(), Some(key.index as u64));
                let state = State { key: Some(*key), label, expired, ..State::default() };
                let session = Arc::new(Session { state: state.into(), ..Session::default() });
                self.insert(&mut table, key.index, &session, false);
                return Found::Current(session);
            }
            _ => return Found::Missing,
        };
        drop(table);

        let mut state = lock(&session.state);
        if let Some(mut sealed) = state.sealed.take() {
            let lost = || State { expired: true, ..State::default() };
            let opened = format::open(&mut sealed, key).unwrap_or_else(lost);
            *state = State { key: Some(*key), saved: state.saved, ..opened };
        }
        if !had_returned && !state.is_empty() {
            lock(&self.table).entry(key.index).and_modify(|entry| entry.returned = true);
        }
        let is_current = state.index() == Some(key.index);
        if let Some(former) = state.former.take_if(|_| is_current) {
            remove(&mut lock(&self.table), former.index, &session);
        }
        let is_stale = now.saturating_sub(state.saved) > nanoseconds(SAVE_TIME).min(self.idle / 4);
        if self.store.is_some() && is_current && is_stale && !state.is_empty() {
            self.save(&session, &mut state);
            self.write_pending();
        }
        drop(state);
        if is_current { Found::Current(session) } else { Found::Outdated(session) }
    }

    /// Files the session under a new key. Call [`Sessions::save`] next.
    pub fn refile(&self, session: &Arc<Session>, state: &mut State, key: Key, cause: Option<u64>) {
        let old = state.key.replace(key).map(|old| old.index);
        state.label.get_or_insert(key.index as u64);
        let former = old.map(|index| Box::new(Former { index, cause, cookies: Vec::new() }));
        let mut table = lock(&self.table);
        if let Some(older) = std::mem::replace(&mut state.former, former) {
            remove(&mut table, older.index, session);
        }
        if let Some((store, old)) = self.store.as_ref().zip(old) {
            store.append(&Record::Forget { index: old.to_le_bytes() });
        }
        self.insert(&mut table, key.index, session, old.is_some());
    }

    /// Ends a session. A request that is waiting for its turn then finds another key there.
    pub fn forget(&self, session: &Arc<Session>, state: &mut State) {
        let mut table = lock(&self.table);
        if let Some(former) = &state.former {
            remove(&mut table, former.index, session);
        }
        if let Some(index) = state.index().filter(|&index| remove(&mut table, index, session))
            && let Some(store) = &self.store
        {
            store.append(&Record::Forget { index: index.to_le_bytes() });
        }
        *state = State { label: state.label, ..State::default() };
    }

    /// Queues the session for the next [`Sessions::flush`].
    pub fn save(&self, session: &Arc<Session>, state: &mut State) {
        let (Some(store), Some(key)) = (&self.store, &state.key) else { return };
        let (index, sealed) = (key.index.to_le_bytes(), self.seal(state, key));
        state.saved = self.now();
        let table = lock(&self.table);
        // One that was evicted during its step must not come back as it was before.
        store.append(&match sealed.as_ref().filter(|_| has(&table, key.index, session)) {
            Some(sealed) => Record::Session { index, used: state.saved, sealed },
            None => Record::Forget { index },
        });
    }

    /// Writes what is queued. The guard goes on from memory if it cannot.
    pub async fn flush(self: &Arc<Self>) {
        let Some(store) = &self.store else { return };
        // Other requests that are ready run first, and one write serves them all.
        tokio::task::yield_now().await;
        self.write_pending();
        if store.wants_rewrite() {
            let sessions = self.clone();
            let rewrite = move || sessions.report(sessions.rewrite(false));
            self.report(std::thread::Builder::new().spawn(rewrite).map(drop));
        }
    }

    /// Writes all sessions to a new file.
    pub fn rewrite(&self, last: bool) -> io::Result<()> {
        let snapshot = |out: &mut Vec<u8>| {
            let copy =
                |(index, entry): (&u128, &Entry)| (*index, entry.used, entry.session.clone());
            let entries = Vec::from_iter(lock(&self.table).iter().map(copy));
            for (index, used, session) in entries {
                let state = lock(&session.state);
                let key = state.key.filter(|key| key.index == index);
                let key = key.filter(|_| !state.is_empty() || state.expired);
                let sealed = key.and_then(|key| self.seal(&state, &key));
                if let Some(sealed) = sealed.as_deref().or(state.sealed.as_deref()) {
                    Record::Session { index: index.to_le_bytes(), used, sealed }.write(out);
                }
            }
        };
        self.store.as_ref().map_or(Ok(()), |store| store.rewrite(snapshot, last))
    }

    /// How many sessions have not expired.
    pub fn count(&self) -> usize {
        let now = self.now();
        lock(&self.table).values().filter(|entry| self.is_live(entry, now)).count()
    }

    pub fn random(&self) -> io::Result<u128> {
        let mut unused = lock(&self.unused);
        loop {
            if let Some(number) = unused.pop() {
                return Ok(number);
            }
            let mut numbers = [[0; 16]; 64];
            getrandom::fill(numbers.as_flattened_mut()).map_err(no_random)?;
            unused.extend(numbers.map(u128::from_ne_bytes));
        }
    }

    fn seal(&self, state: &State, key: &Key) -> Option<Vec<u8>> {
        Some(format::seal(state, key, self.random().ok()?))
    }

    fn write_pending(&self) {
        self.report(self.store.as_ref().map_or(Ok(()), Store::flush));
    }

    fn report(&self, stored: io::Result<()>) {
        if let Err(error) = stored {
            self.store_failures.fetch_add(1, Ordering::Relaxed);
            let message = format!("cannot store the sessions, so a restart may end them: {error}");
            (self.log)(&Event::notice("store", &message));
        }
    }

    fn now(&self) -> u64 {
        self.started.1 + nanoseconds(self.started.0.elapsed())
    }

    fn is_live(&self, entry: &Entry, now: u64) -> bool {
        now.saturating_sub(entry.used) < self.idle
    }

    fn insert(&self, table: &mut Table, index: u128, session: &Arc<Session>, returned: bool) {
        // Sweeping only when the table would grow keeps the cost constant for each session.
        if table.len() >= self.most.min(table.capacity()) {
            let room = if table.len() >= self.most { self.most.div_ceil(10) } else { 0 };
            self.shrink(table, self.most - room);
            table.reserve(table.len() / 4);
        }
        table.insert(index, Entry { session: session.clone(), used: self.now(), returned });
    }

    /// Losing a session is safe: its client starts again.
    fn shrink(&self, table: &mut Table, size: usize) {
        let now = self.now();
        table.retain(|_, entry| self.keeps_expired || self.is_live(entry, now));
        let excess = table.len().saturating_sub(size);
        if excess == 0 {
            return;
        }
        let rank =
            |(index, it): (&u128, &Entry)| (self.is_live(it, now), it.returned, it.used, *index);
        let mut ranked = Vec::from_iter(table.iter().map(rank));
        ranked.select_nth_unstable(excess - 1);
        let evicted = &mut ranked[..excess];
        // In the order of their making, neighbours in memory are freed together.
        evicted.sort_unstable_by_key(|&(_, _, used, _)| used);
        evicted.iter().for_each(|(.., index)| drop(table.remove(index)));
        let live = evicted.iter().filter(|(is_live, ..)| *is_live).count();
        self.evictions.fetch_add(live as u64, Ordering::Relaxed);
    }
}

/// Removes an entry, unless another session has taken its place.
fn remove(table: &mut Table, index: u128, session: &Arc<Session>) -> bool {
    has(table, index, session) && table.remove(&index).is_some()
}

fn has(table: &Table, index: u128, session: &Arc<Session>) -> bool {
    table.get(&index).is_some_and(|entry| Arc::ptr_eq(&entry.session, session))
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn no_random(error: getrandom::Error) -> io::Error {
    io::Error::other(format!("no random numbers: {error}"))
}
