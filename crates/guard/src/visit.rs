//! One request: check it, pass it on, and commit what the response shows.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Body;
use skep_flow::Printable;
use skep_flow::model::Model;

use crate::outcome::{Reply, Unanswered};
use crate::refusal::{self, RESTART_PATH, RefusedRequest};
use crate::rules::{Plan, Position, Rules};
use crate::session::{Session, Sessions};
use crate::signal::{self, Signal};
use crate::{BoxError, Settings, cookies, lock, route};

const BODY_TIME: Duration = Duration::from_secs(60);
/// What proxies set anew on each request.
const TRACING: [&str; 6] =
    ["x-request-id", "x-request-start", "traceparent", "tracestate", "x-amzn-trace-id", "cf-ray"];
const TOO_LARGE: RefusedRequest =
    RefusedRequest { status: StatusCode::PAYLOAD_TOO_LARGE, reason: "its body is too large" };

/// Clones share their sessions.
#[derive(Clone)]
pub struct Guard(Arc<Shared>);

/// A body as it came, or one that the guard has read or written.
pub type GuardedBody<B> = Either<B, Full<Bytes>>;

struct Shared {
    rules: Rules,
    sessions: Sessions,
    settings: Settings,
    initial: Option<Arc<Position>>,
    /// What follows the id in `Set-Cookie`: for a plain request, and for a secure one.
    cookie_attributes: [String; 2],
    digests: RandomState,
}

/// One request on its way through.
struct Visit<'a> {
    guard: &'a Shared,
    session: Arc<Session>,
    /// The id that the client showed, if it is a live one.
    id: Option<u128>,
    /// The id that it showed otherwise, with the session that had it until its last step.
    outdated: Option<(u128, Arc<Session>)>,
    method: Method,
    uri: Uri,
    secure: bool,
}

impl Guard {
    pub fn new(model: Model, settings: Settings) -> skep_flow::Result<Self> {
        if http::HeaderName::try_from(&settings.cookie).is_err() {
            return Err(skep_flow::Error::new(format!(
                "`{}` cannot be a cookie's name",
                settings.cookie
            )));
        }
        let rules = Rules::new(model)?;
        let initial = rules.initial.clone().map(Arc::new);
        let sessions = Sessions::new(settings.idle, settings.max_sessions);
        let cookie_attributes = [false, true].map(|secure| {
            let cookie = cookie::Cookie::build(("", "")).path("/").http_only(true);
            let cookie = cookie.same_site(settings.same_site);
            let line = cookie.secure(secure || settings.same_site.is_none()).to_string();
            line.trim_start_matches('=').to_owned()
        });
        Ok(Self(Arc::new(Shared {
            rules,
            sessions,
            settings,
            initial,
            cookie_attributes,
            digests: RandomState::new(),
        })))
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Handles one request. `forward` is called at most once, and only if the request may pass.
    ///
    /// The future must be run to its end, or a step that the application took may go unrecorded.
    pub(crate) async fn handle<B, R, E, F>(
        &self,
        request: Request<B>,
        forward: impl FnOnce(Request<GuardedBody<B>>) -> F,
    ) -> Result<Response<GuardedBody<R>>, E>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>>,
        F: Future<Output = Result<Response<R>, E>>,
    {
        let (mut head, body) = request.into_parts();
        let visit = Visit::new(&self.0, &mut head);
        let (rules, settings) = (&self.0.rules, &self.0.settings);
        if head.method == Method::POST && head.uri.path() == RESTART_PATH {
            return Ok(visit.restart().map(Either::Right));
        }
        let (signal, body) = match visit.read(&head, body).await {
            Ok(read) => read,
            Err(refusal) => return Ok(visit.refuse(refusal).map(Either::Right)),
        };
        let passes = signal.as_ref().is_ok_and(Signal::passes);
        let mut turn = if passes { None } else { Some(visit.session.turn.lock().await) };
        if let Some(response) = (!passes).then(|| visit.answer_repeat(&head, &body)).flatten() {
            return Ok(response.map(Either::Right));
        }
        let position = visit.position();
        let plan = match &signal {
            _ if passes => Ok(None),
            Ok(signal) => visit.plan(&head, position.as_deref(), signal).map(Some),
            Err(refusal) => Err(*refusal),
        };
        match plan {
            Err(refusal) if !settings.report_only => {
                return Ok(visit.refuse(refusal).map(Either::Right));
            }
            Err(refusal) => visit.tell("would refuse", refusal.reason),
            Ok(Some(Plan::Move { .. })) => {}
            Ok(_) => turn = None,
        }

        let cause = if turn.is_some() { visit.digest(&head, &body) } else { 0 };
        visit.prepare(&mut head.headers);
        let mut response = forward(Request::from_parts(head, body)).await?;

        let reply = Reply::new(rules, visit.uri.path(), response.status(), response.headers());
        let moved = match (&signal, plan) {
            _ if response.extensions().get::<Unanswered>().is_some() => None,
            (Ok(signal), Ok(Some(Plan::Move { from, runs }))) => {
                let moved = reply.settle(signal, from, runs);
                if moved.is_none() {
                    visit.tell(
                        "no step for",
                        &format!("its response, {}, shows no one outcome", response.status()),
                    );
                }
                moved
            }
            (_, Ok(Some(Plan::Refresh))) => position.as_deref().and_then(|at| reply.first_key(at)),
            (Ok(signal), Err(_)) => position.as_deref().and_then(|at| reply.stray_page(at, signal)),
            _ => None,
        };
        visit.commit(position.as_ref(), moved, cause, response.headers_mut());
        drop(turn);
        if !passes && !settings.report_only {
            refusal::forbid_caching(response.headers_mut());
        }
        Ok(response.map(Either::Left))
    }
}

impl<'a> Visit<'a> {
    fn new(guard: &'a Shared, head: &mut Parts) -> Self {
        let ids =
            cookies::sent_by(&head.headers).filter(|(name, _)| *name == guard.settings.cookie);
        let mut ids = ids.filter_map(|(_, value)| u128::from_str_radix(value, 16).ok());
        let mut found = ids.find_map(|id| Some((id, guard.sessions.find(id)?)));
        drop(ids);
        let outdated = found.take_if(|(id, session)| {
            let mut state = lock(&session.state);
            let is_current = state.id == Some(*id);
            state.former.take_if(|_| is_current).inspect(|&(old, _)| guard.sessions.forget(old));
            !is_current
        });
        let (id, session) = found.unzip();
        let (written, mut uri) = (head.uri.path(), head.uri.clone());
        let path = route::without_session(written);
        if path.len() < written.len() {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            uri = Uri::try_from(format!("{path}{query}")).unwrap_or(uri);
        }
        if !guard.settings.report_only {
            head.uri.clone_from(&uri);
        }
        let secure = guard.settings.secure
            || head.headers.get("x-forwarded-proto").is_some_and(|p| p == "https");
        Self {
            guard,
            session: session.unwrap_or_default(),
            id,
            outdated,
            method: head.method.clone(),
            uri,
            secure,
        }
    }

    /// The outer error is a body that is lost, and so cannot be passed on even to report it.
    async fn read<B>(
        &self,
        head: &Parts,
        body: B,
    ) -> Result<(Result<Signal<'a>, RefusedRequest>, GuardedBody<B>), RefusedRequest>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>>,
    {
        let route = signal::refuse_overrides(&head.headers)
            .and(self.guard.rules.routes.find(self.uri.path()));
        let mut signal = match route
            .and_then(|route| Signal::new(route, head.method.clone(), head.uri.query()))
        {
            Ok(signal) if signal.route.in_flow && !body.is_end_stream() => signal,
            unread => return Ok((unread, Either::Left(body))),
        };
        let most = self.guard.settings.max_body;
        if body.size_hint().lower() > most as u64 {
            return Ok((Err(TOO_LARGE), Either::Left(body)));
        }
        // Boxed, so that requests without a body do not carry room for all this.
        let reading = Box::pin(async move {
            let bytes =
                match tokio::time::timeout(BODY_TIME, Limited::new(body, most).collect()).await {
                    Ok(Ok(body)) => body.to_bytes(),
                    Ok(Err(error)) if error.is::<http_body_util::LengthLimitError>() => {
                        return Err(TOO_LARGE);
                    }
                    _ => {
                        return Err(RefusedRequest {
                            status: StatusCode::REQUEST_TIMEOUT,
                            reason: "its body never ended",
                        });
                    }
                };
            let read = if bytes.is_empty() {
                Ok(())
            } else {
                signal.read_body(&head.headers, &bytes).await
            };
            Ok((read.map(|()| signal), Either::Right(Full::new(bytes))))
        });
        reading.await
    }

    /// Covers all that could prove who the client is, which may be in any header.
    fn digest<B>(&self, head: &Parts, body: &GuardedBody<B>) -> u64 {
        let mut hasher = self.guard.digests.build_hasher();
        (&head.method, &head.uri).hash(&mut hasher);
        let lasting = head.headers.iter().filter(|(name, _)| !TRACING.contains(&name.as_str()));
        lasting.for_each(|header| header.hash(&mut hasher));
        if let Either::Right(read) = body {
            read.clone().into_inner().hash(&mut hasher);
        }
        hasher.finish()
    }

    /// A double click or a broken connection loses the response that had the session's new id.
    /// Whoever can repeat the request exactly could have made it, and so is given that id.
    fn answer_repeat<B>(
        &self,
        head: &Parts,
        body: &GuardedBody<B>,
    ) -> Option<Response<Full<Bytes>>> {
        let shown = self.outdated.as_ref().map(|(id, session)| (*id, session));
        let (shown, session) = shown.or(self.id.map(|id| (id, &self.session)))?;
        let state = lock(&session.state);
        state.former.filter(|&(old, cause)| old == shown && cause == self.digest(head, body))?;
        let at = state.position.as_ref()?;
        let rules = &self.guard.rules;
        let mut pages = rules.model.state_at(at.location).pages.iter().chain(&rules.entrances);
        let mut response = see_other(pages.find_map(|page| link(page, at.execution.as_deref())));
        self.set_cookie(state.id?, response.headers_mut());
        Some(response)
    }

    fn position(&self) -> Option<Arc<Position>> {
        lock(&self.session.state).position.as_ref().or(self.guard.initial.as_ref()).cloned()
    }

    fn plan<'p>(
        &'p self,
        head: &Parts,
        at: Option<&'p Position>,
        signal: &Signal,
    ) -> Result<Plan<'p>, RefusedRequest> {
        if lock(&self.session.state).id != self.id {
            return Err(RefusedRequest::forbidden("its session was renewed while it waited"));
        }
        if head.headers.contains_key(header::UPGRADE) {
            return Err(RefusedRequest::forbidden(
                "only a path in <skep:pass> can change protocols",
            ));
        }
        match self.guard.rules.plan(at, signal)? {
            Plan::Move { .. } if signal::is_speculative(&head.headers) => {
                Err(RefusedRequest::forbidden("it is a prefetch"))
            }
            plan => Ok(plan),
        }
    }

    fn prepare(&self, headers: &mut HeaderMap) {
        let Shared { rules, settings, .. } = self.guard;
        if settings.report_only {
            return;
        }
        lock(&self.session.state).jar.apply(headers, &rules.model.site.client_cookies);
        let tells = |name: &&http::HeaderName| {
            rules.outcome_headers.iter().any(|o| signal::same_header(o, name.as_str()))
        };
        Vec::from_iter(headers.keys().filter(tells).cloned())
            .iter()
            .for_each(|name| drop(headers.remove(name)));
    }

    fn commit(
        &self,
        before: Option<&Arc<Position>>,
        moved: Option<Position>,
        cause: u64,
        response: &mut HeaderMap,
    ) {
        if moved.is_none() && !response.contains_key(header::SET_COOKIE) {
            return;
        }
        let Shared { rules, settings, sessions, initial, .. } = self.guard;
        let mut state = lock(&self.session.state);
        let cookies_changed = state.jar.update(response, &rules.model.site.client_cookies);
        // A refresh does not hold the turn, so the client may have moved on meanwhile.
        let current = state.position.as_ref().or(initial.as_ref());
        let moved = moved.filter(|_| current.map(Arc::as_ptr) == before.map(Arc::as_ptr));
        // When the application changes its session at a step, as at a login, so does the guard.
        let rotates =
            moved.is_some() && cookies_changed && state.id == self.id && !settings.report_only;
        state.position = moved.map(Arc::new).or(state.position.take());
        if rotates || (state.id.is_none() && (state.position.is_some() || !state.jar.is_empty())) {
            match sessions.renew(&self.session, &mut state, cause) {
                Ok(id) => self.set_cookie(id, response),
                Err(error) => self.tell("no session for", &format!("no random id: {error}")),
            }
        }
    }

    fn set_cookie(&self, id: u128, response: &mut HeaderMap) {
        let attributes = &self.guard.cookie_attributes[usize::from(self.secure)];
        let digits: [u8; 32] =
            std::array::from_fn(|at| b"0123456789abcdef"[(id >> (124 - 4 * at)) as usize % 16]);
        let line = [self.guard.settings.cookie.as_bytes(), b"=", &digits, attributes.as_bytes()];
        if let Ok(line) = HeaderValue::try_from(line.concat()) {
            response.append(header::SET_COOKIE, line);
            refusal::forbid_caching(response);
        }
    }

    fn restart(&self) -> Response<Full<Bytes>> {
        self.id.into_iter().for_each(|id| self.guard.sessions.forget(id));
        see_other(self.guard.rules.entrances.iter().find_map(|page| link(page, None)))
    }

    fn refuse(&self, refusal: RefusedRequest) -> Response<Full<Bytes>> {
        self.tell("refused", refusal.reason);
        let (rules, at) = (&self.guard.rules, self.position());
        let pages =
            at.as_ref().map_or(&*rules.entrances, |at| &rules.model.state_at(at.location).pages);
        let key = at.as_ref().and_then(|at| at.execution.as_deref());
        refusal.page(pages.iter().find_map(|page| link(page, key)).as_deref())
    }

    /// The query is left out, since it may hold secrets.
    fn tell(&self, what: &str, why: &str) {
        let model = &self.guard.rules.model;
        let state = self.position().map_or("the start", |at| &model.state_at(at.location).name);
        let line = format!("{what} {} {} at {state}: {why}", self.method, self.uri.path());
        (self.guard.settings.log)(&Printable(&line).to_string());
    }
}

fn see_other(link: Option<String>) -> Response<Full<Bytes>> {
    let mut response = refusal::answer(StatusCode::SEE_OTHER, "text/plain", String::new());
    let location = link.and_then(|link| HeaderValue::try_from(link).ok());
    response
        .headers_mut()
        .insert(header::LOCATION, location.unwrap_or(HeaderValue::from_static("/")));
    response
}

/// A URL for a page, if its pattern allows only one.
fn link(page: &skep_flow::http::RequestPattern, execution: Option<&str>) -> Option<String> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in &page.params {
        query.append_pair(name, value.as_ref()?);
    }
    let query = query.extend_pairs(execution.map(|key| ("execution", key))).finish();
    let separator = if query.is_empty() { "" } else { "?" };
    (!page.path.contains('*')).then(|| format!("{}{separator}{query}", page.path))
}
