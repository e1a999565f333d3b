//! The session of the client behind one request, and how its key changes with the response.

use std::io;
use std::sync::{Arc, MutexGuard};

use http::request::Parts;
use http::{HeaderMap, HeaderValue, header};

use crate::key::{Key, SessionKey};
use crate::refusal::RefusedRequest;
use crate::session::{Session, State};
use crate::shared::Shared;
use crate::table::Found;
use crate::{answer, cookies, lock};

pub struct Client<'a> {
    guard: &'a Shared,
    /// A new one that is filed nowhere, unless the client showed a live key.
    pub session: Arc<Session>,
    /// The index of that key.
    index: Option<u128>,
    /// The index of the key that it showed otherwise, and the session that has just left it.
    outdated: Option<(u128, Arc<Session>)>,
    /// The application's cookie or token, if it showed one.
    application_key: Option<Key>,
    /// Why that could not be read.
    pub problem: Option<RefusedRequest>,
    /// The session's failures when the request arrived.
    pub failures: u32,
    /// It showed the guard's cookie, and no key of the application's.
    has_own_cookie: bool,
    is_secure: bool,
}

/// What a response has done, as far as the session's key is concerned.
#[derive(Default)]
pub struct Effects<'a> {
    /// The flows in which it took a step.
    pub moved: &'a [u64],
    pub token: Option<&'a str>,
    /// The digest of the request, with its headers.
    pub cause: Option<u64>,
}

enum NextKey {
    Same,
    Own,
    Application(Key),
    None,
}

impl<'a> Client<'a> {
    /// `in_flow` says that the request is to be judged, and not just passed.
    pub fn find(guard: &'a Shared, head: &Parts, in_flow: bool) -> Self {
        let Shared { sessions, settings, .. } = guard;
        let shown = settings.session.shown_by(head);
        let application_key =
            shown.unwrap_or_default().map(|it| sessions.hashes.of_application(it));
        let (mut found, mut has_own_cookie) = ((0, Found::Missing), false);
        if let Some(key) = &application_key {
            found = (key.index, sessions.find(key, in_flow));
        } else if shown.is_ok() {
            let own = cookies::sent_by(&head.headers).filter(|(name, _)| *name == settings.cookie);
            for id in own.filter_map(|(_, value)| u128::from_str_radix(value, 16).ok()) {
                let key = sessions.hashes.of_own_id(id);
                (found, has_own_cookie) = ((key.index, sessions.find(&key, false)), true);
                if !matches!(found.1, Found::Missing) {
                    break;
                }
            }
        }
        let unfiled = |expired| {
            Arc::new(Session {
                state: State { expired, ..State::default() }.into(),
                ..Session::default()
            })
        };
        let (session, index, outdated) = match found {
            (index, Found::Current(session)) => (session, Some(index), None),
            (index, Found::Outdated(session)) => (unfiled(true), None, Some((index, session))),
            (_, Found::Missing) => (unfiled(has_own_cookie), None, None),
        };
        let failures = lock(&session.state).failures;
        let is_secure = settings.secure
            || head.headers.get("x-forwarded-proto").is_some_and(|it| it == "https");
        Self {
            guard,
            session,
            index,
            outdated,
            application_key,
            problem: shown.err(),
            failures,
            has_own_cookie,
            is_secure,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.session.state)
    }

    /// Whether the session's key is still the one that the client showed.
    pub fn holds(&self, state: &State) -> bool {
        state.index() == self.index
    }

    pub fn has_key(&self) -> bool {
        self.index.is_some()
    }

    /// The session that the client's key has or has just had.
    pub fn last_session(&self) -> &Session {
        self.outdated.as_ref().map_or(&self.session, |(_, session)| session)
    }

    /// A double click or a broken connection loses the response that had the session's new key.
    /// Whoever can repeat the request exactly could have made it, and so is given its cookies.
    pub fn lost_cookies(&self, cause: impl Fn() -> u64) -> Option<Vec<HeaderValue>> {
        let shown = self.outdated.as_ref().map(|(index, _)| *index).or(self.index)?;
        let state = lock(&self.last_session().state);
        let former = state.former.as_ref();
        let former =
            former.filter(|former| former.index == shown && former.cause == Some(cause()))?;
        Some(former.cookies.clone())
    }

    /// Leaves a request only the cookies that cannot pair this session with another user's.
    pub fn filter_cookies(
        &self,
        request: &mut HeaderMap,
        client_cookies: &[String],
        in_flow: bool,
    ) {
        match self.guard.settings.session {
            SessionKey::Guard => self.state().jar.apply(request, client_cookies),
            SessionKey::Bearer if in_flow => cookies::Jar::default().apply(request, client_cookies),
            SessionKey::Bearer | SessionKey::Cookie(_) => {}
        }
    }

    /// Takes in the response's cookies, changes the session's key if that is due, and queues the
    /// session to be stored.
    pub fn commit(
        &self,
        state: &mut State,
        effects: &Effects,
        client_cookies: &[String],
        response: &mut HeaderMap,
    ) -> io::Result<()> {
        let sessions = &self.guard.sessions;
        let next = match self.next_key(state, effects, client_cookies, response) {
            NextKey::Same if state.key.is_none() && !state.is_empty() => {
                self.application_key.map_or(NextKey::Own, NextKey::Application)
            }
            next => next,
        };
        let key = match next {
            NextKey::Same => None,
            NextKey::Own => {
                let id = sessions.random()?;
                let digits: [u8; 32] = std::array::from_fn(|at| {
                    b"0123456789abcdef"[(id >> (124 - 4 * at)) as usize % 16]
                });
                self.set_cookie(&self.guard.settings.cookie, &digits, response);
                Some(sessions.hashes.of_own_id(id))
            }
            NextKey::Application(key) => {
                if self.has_own_cookie {
                    self.remove_cookie(&self.guard.settings.cookie, response);
                }
                Some(key)
            }
            NextKey::None => {
                sessions.forget(&self.session, state);
                None
            }
        };
        if let Some(key) = key {
            sessions.refile(&self.session, state, key, effects.cause);
            if let Some(former) = state.former.as_mut().filter(|former| former.cause.is_some()) {
                // Copied, since each would keep the whole buffer of its connection alive.
                let lines = response.get_all(header::SET_COOKIE).iter();
                former.cookies.extend(lines.flat_map(|it| HeaderValue::from_bytes(it.as_bytes())));
            }
        }
        sessions.save(&self.session, state);
        Ok(())
    }

    /// Ends the session, and has the browser drop what it was known by.
    pub fn restart(&self, response: &mut HeaderMap) {
        let Shared { sessions, settings, .. } = self.guard;
        sessions.forget(&self.session, &mut self.state());
        // A form on another site sends no cookie, and must not be able to remove one.
        match (&settings.session, self.application_key) {
            (SessionKey::Cookie(name), Some(_)) => self.remove_cookie(name, response),
            _ if self.has_own_cookie => self.remove_cookie(&settings.cookie, response),
            _ => {}
        }
    }

    fn remove_cookie(&self, name: &str, response: &mut HeaderMap) {
        self.set_cookie(name, b"; Max-Age=0", response);
    }

    fn next_key(
        &self,
        state: &mut State,
        effects: &Effects,
        client_cookies: &[String],
        response: &HeaderMap,
    ) -> NextKey {
        let Shared { sessions, settings, .. } = self.guard;
        let has_moved = !effects.moved.is_empty();
        let set;
        let given = match &settings.session {
            // When the application changes its session at a step, as at a login, so does the guard.
            SessionKey::Guard => {
                let changed = state.jar.update(response, client_cookies);
                let is_due = changed && has_moved && self.holds(state) && !settings.report_only;
                return if is_due { NextKey::Own } else { NextKey::Same };
            }
            SessionKey::Cookie(name) => {
                set = cookies::set_by(response).filter(|(set, _)| set == name).last();
                set.as_ref().map(|(_, new)| new.as_ref().map_or("", |(value, _)| value))
            }
            SessionKey::Bearer => effects.token,
        };
        match given.filter(|_| self.holds(state)) {
            None => NextKey::Same,
            Some("") if self.application_key.is_none() => NextKey::Same,
            // The application has ended its session. Only the step that ended it is kept.
            Some("") if has_moved => {
                state.positions.retain(|(version, _)| effects.moved.contains(&version.flow));
                NextKey::Own
            }
            Some("") => NextKey::None,
            Some(given) => {
                let key = sessions.hashes.of_application(given);
                let stays = state.is_empty() || state.index() == Some(key.index);
                if stays { NextKey::Same } else { NextKey::Application(key) }
            }
        }
    }

    fn set_cookie(&self, name: &str, value: &[u8], response: &mut HeaderMap) {
        let attributes = &self.guard.cookie_attributes[usize::from(self.is_secure)];
        let line = [name.as_bytes(), b"=", value, attributes.as_bytes()].concat();
        if let Ok(line) = HeaderValue::try_from(line) {
            response.append(header::SET_COOKIE, line);
            answer::forbid_caching(response);
        }
    }
}
