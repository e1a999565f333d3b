//! Reads from the application's response which run a request took.

use std::borrow::Cow;

use http::{HeaderMap, Method, StatusCode, header};
use skep_flow::http::{Field, ResponsePattern};
use smallvec::SmallVec;

use crate::data::{Bound, Data, Matcher, Value};
use crate::json::{Json, Unclear};
use crate::route;
use crate::rules::{MOST_VALUES, Position, Rules, Run};
use crate::signal::Signal;

pub struct Reply<'a> {
    status: StatusCode,
    headers: &'a HeaderMap,
    redirect: Option<Redirect<'a>>,
    /// The body, if it was read and is JSON.
    json: Option<Json<'a>>,
}

/// A step that the response shows to have been taken.
pub struct Outcome {
    pub position: Position,
    /// The client's next bearer token.
    pub token: Option<String>,
}

struct Redirect<'a> {
    /// The scheme and host, or nothing.
    origin: &'a str,
    path: String,
    query: &'a str,
}

impl<'a> Reply<'a> {
    /// `base` is the path that was requested.
    pub fn new(
        base: &str,
        status: StatusCode,
        headers: &'a HeaderMap,
        body: Option<&'a [u8]>,
    ) -> Self {
        let location = headers.get(header::LOCATION);
        let location = location.and_then(|value| std::str::from_utf8(value.as_bytes()).ok());
        let location =
            location.filter(|_| status.is_redirection() || status == StatusCode::CREATED);
        let redirect = location.map(|location| resolve(base, location));
        Self { status, headers, redirect, json: body.and_then(Json::parse) }
    }

    /// Where the client now is, if the response shows one place and no other.
    pub fn settle(
        &self,
        rules: &Rules,
        request: &Signal,
        from: Option<&Position>,
        runs: Vec<Run>,
    ) -> Option<Outcome> {
        let target = self.target();
        let next = target.as_ref().and_then(|target| self.follow_up(rules, target));
        let execution = next.as_ref().and_then(|next| next.execution.clone());
        let arrives = |run: &Run| match (&next, from) {
            (Some(next), Some(from))
                if from.location != run.location
                    && rules.shows(from.location, next, &from.data) =>
            {
                rules.shows(run.location, next, &run.data)
                    && is_later_snapshot(&from.execution, &execution)
            }
            (Some(next), _) => rules.shows(run.location, next, &run.data),
            (None, _) => {
                let served = self.status.is_success() || self.status == StatusCode::NOT_MODIFIED;
                served && request.is_read() && rules.shows(run.location, request, &run.data)
            }
        };
        let mut shown: SmallVec<[(Run, Option<String>); 1]> = SmallVec::new();
        for mut run in runs {
            let mut token = None;
            // A body that cannot be read might have shown any run that looks at it.
            let fits = self.fits(&mut run, &mut token).ok()?;
            if fits && (!run.responses.is_empty() || arrives(&run)) {
                shown.push((run, token));
            }
        }
        // The run that the response says most about wins, and the page reached breaks a tie.
        let most = shown.iter().map(|(run, _)| run.responses.len()).max()?;
        shown.retain(|(run, _)| run.responses.len() == most);
        if shown.len() > 1 && shown.iter().any(|(run, _)| arrives(run)) {
            shown.retain(|(run, _)| arrives(run));
        }
        shown.iter_mut().for_each(|(run, _)| rules.forget_unset(&mut run.data, &run.values));
        let (Run { location, values, data, .. }, token) = shown.pop()?;
        if shown
            .iter()
            .any(|(run, other)| (run.location, &run.data, other) != (location, &data, &token))
        {
            return None;
        }
        let mut values =
            SmallVec::from_iter(shown.into_iter().map(|(run, _)| run.values).chain([values]));
        values.sort();
        values.dedup();
        values.truncate(MOST_VALUES);
        let kept = from.filter(|_| !rules.model.is_final(location));
        let execution = execution.or_else(|| kept?.execution.clone());
        Some(Outcome { position: Position { location, values, execution, data }, token })
    }

    /// Spring answers the first GET of a flow with a redirect that gives the view its key.
    pub fn first_key(&self, rules: &Rules, at: &Position) -> Option<Position> {
        let target = self.target().filter(|_| at.execution.is_none())?;
        let next = self.follow_up(rules, &target);
        let next = next.filter(|next| rules.shows(at.location, next, &at.data))?;
        Some(Position { execution: Some(next.execution?), ..at.clone() })
    }

    /// When only reporting, follows a client to a page that it reached out of order, so that one
    /// stray request does not make all the later ones look wrong.
    pub fn stray_page(&self, rules: &Rules, at: &Position, request: &Signal) -> Option<Position> {
        let served = self.status.is_success() && request.is_read();
        let mut locations = 0..rules.model.locations.len();
        let location = locations.find(|&to| served && rules.shows(to, request, &at.data))?;
        Some(Position { location, ..at.clone() })
    }

    /// The canonical path to which a browser would go next.
    fn target(&self) -> Option<Cow<'_, str>> {
        let redirect = self.redirect.as_ref().filter(|_| self.status.is_redirection())?;
        route::canonical(&redirect.path).ok()
    }

    /// The request that it would make there.
    fn follow_up<'s>(&self, rules: &'s Rules, target: &'s str) -> Option<Signal<'s>> {
        let found = rules.routes.find(target);
        let route = found.route.filter(|_| found.lookalike.is_none())?;
        Signal::new(route, Method::GET, target, Some(self.redirect.as_ref()?.query)).ok()
    }

    /// Whether each transition of the run has a binding that matches. Adds what those bind.
    fn fits(&self, run: &mut Run, token: &mut Option<String>) -> Result<bool, Unclear> {
        for alternatives in &run.responses {
            let mut matched = Ok(None);
            for pattern in *alternatives {
                match self.matches(pattern, &run.data, token) {
                    Ok(None) => {}
                    Err(Unclear) => matched = Err(Unclear),
                    found => {
                        matched = found;
                        break;
                    }
                }
            }
            let Some(bound) = matched? else { return Ok(false) };
            run.data = run.data.with(bound);
        }
        Ok(true)
    }

    /// If the response is one of the pattern's, what it binds.
    fn matches(
        &self,
        pattern: &ResponsePattern,
        held: &Data,
        token: &mut Option<String>,
    ) -> Result<Option<Bound>, Unclear> {
        let mut matcher = Matcher::new(Some(held), &pattern.binds);
        if !self.head_matches(pattern, &mut matcher) {
            return Ok(None);
        }
        let field = |name| self.json.ok_or(Unclear)?.field(name);
        for (name, wanted) in &pattern.json {
            if !field(name)?.is_some_and(|value| matcher.field(wanted.as_deref(), &value)) {
                return Ok(None);
            }
        }
        if let Some(name) = &pattern.token {
            match field(name)? {
                Some(Value::One(text)) if !text.is_empty() => *token = Some(text),
                _ => return Ok(None),
            }
        }
        Ok(Some(matcher.bound))
    }

    fn head_matches(&self, pattern: &ResponsePattern, matcher: &mut Matcher) -> bool {
        let ResponsePattern { statuses, location, header, cookie, .. } = pattern;
        let status = self.status.as_u16();
        let has_header = |(name, wanted): &Field, matcher: &mut Matcher| {
            let values = self.headers.get_all(name).iter();
            let mut texts = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
            texts.any(|text| wanted.as_ref().is_none_or(|wanted| matcher.text(wanted, &text)))
        };
        let sets = |name: &String| {
            crate::cookies::set_by(self.headers).any(|(set, value)| set == *name && value.is_some())
        };
        // The `Location` of a 201 counts only for a pattern that asks for that status.
        let redirect = self.redirect.as_ref();
        let redirect = redirect.filter(|_| self.status.is_redirection() || !statuses.is_empty());
        (statuses.is_empty() || statuses.iter().any(|&(low, high)| (low..=high).contains(&status)))
            && location.as_ref().is_none_or(|to| redirect.is_some_and(|it| it.matches(to, matcher)))
            && header.as_ref().is_none_or(|wanted| has_header(wanted, matcher))
            && cookie.as_ref().is_none_or(sets)
    }
}

impl Redirect<'_> {
    /// The host counts only if the pattern has one, since a client chooses the `Host` header.
    fn matches(&self, pattern: &str, matcher: &mut Matcher) -> bool {
        let wanted = resolve("/", pattern);
        let is_there = route::canonical(&self.path).is_ok_and(|path| {
            route::matches(&wanted.path, &path) && matcher.segments(&wanted.path, &path)
        });
        let has = |(name, wanted): (Cow<str>, Cow<str>)| {
            let mut params = form_urlencoded::parse(self.query.as_bytes());
            params.any(|(found, value)| found == name && matcher.text(&wanted, &value))
        };
        (wanted.origin.is_empty() || wanted.origin.eq_ignore_ascii_case(self.origin))
            && is_there
            && form_urlencoded::parse(wanted.query.as_bytes()).all(has)
    }
}

/// Spring's keys are `e<execution>s<snapshot>`. A new execution means that the old one expired.
fn is_later_snapshot(before: &Option<String>, after: &Option<String>) -> bool {
    let [before, after] =
        [before, after].map(|key| key.as_ref().and_then(|key| key.split_once('s')));
    before.zip(after).is_some_and(|(before, after)| before.0 == after.0 && before.1 != after.1)
}

/// Resolves a reference against a path, as in RFC 3986, section 5.2.
fn resolve<'a>(base: &str, reference: &'a str) -> Redirect<'a> {
    let reference = reference.split('#').next().unwrap_or_default();
    let (target, query) = reference.split_once('?').unwrap_or((reference, ""));
    let host =
        target.find("//").filter(|&at| at == 0 || target[..at].ends_with(':')).map(|at| at + 2);
    let (origin, path) = target
        .split_at(host.map_or(0, |at| target[at..].find('/').map_or(target.len(), |end| at + end)));
    let merged = match route::without_session(path) {
        "" if origin.is_empty() => base.to_owned(),
        path if path.starts_with('/') || !origin.is_empty() => path.to_owned(),
        path => format!("{}/{path}", base.rsplit_once('/').unwrap_or_default().0),
    };
    let mut segments = Vec::new();
    for segment in merged.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    if merged.ends_with("/.") || merged.ends_with("/..") {
        segments.push("");
    }
    Redirect { origin, path: format!("/{}", segments.join("/")), query }
}

#[cfg(test)]
mod tests {
    #[test]
    fn resolves_references_as_a_browser_does() {
        for (reference, path, query) in [
            ("next.php", "/shop/next.php", ""),
            ("../a/./b?x=1#top", "/a/b", "x=1"),
            ("?execution=e1s2", "/shop/pay", "execution=e1s2"),
            ("https://example.test:8443/a;jsessionid=1?b", "/a", "b"),
            ("//example.test", "/", ""),
            (".", "/shop/", ""),
        ] {
            let resolved = super::resolve("/shop/pay", reference);
            assert_eq!((resolved.path.as_str(), resolved.query), (path, query), "{reference}");
        }
    }
}
