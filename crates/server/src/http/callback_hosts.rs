//! The hosts that the operator lets Judge0's callbacks go to.

use url::{Host, Url};

use crate::error::Error;

/// Each host, with its port. With none, only the scheme's own port is allowed.
pub struct CallbackHosts(Vec<(Host, Option<u16>)>);

impl CallbackHosts {
    pub fn new(listed: &[String]) -> Result<Self, Error> {
        let parse = |text: &String| {
            let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().ok()?)),
                None => (text.as_str(), None),
            };
            Some((Host::parse(host).ok()?, port))
        };
        let wrong = |text| Error(format!("the callback host {text:?} is not HOST or HOST:PORT"));
        listed
            .iter()
            .map(|text| parse(text).ok_or_else(|| wrong(text)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn are_on(&self) -> bool {
        !self.0.is_empty()
    }

    /// The URL, if it may be called. What is checked here is what is connected to.
    pub fn permit(&self, text: &str) -> Result<Url, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("is not an http or https URL")?;
        let is_listed = self.0.iter().any(|(host, port)| {
            url.host().is_some_and(|own| own == *host)
                && *port == port.map_or(url.port(), |_| url.port_or_known_default())
        });
        is_listed
            .then_some(url)
            .ok_or("is not on a host that the operator lists with --callback-host".into())
    }
}
