//! How a rule's violations are told: their severity, their message, and how often.

use foldhash::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

use crate::explanation::Thresholds;
use crate::finding::Finding;
use crate::heap::Word;
use crate::syntax::milliseconds;
use crate::template::Template;
use crate::term::UNNAMED;
use crate::value::Value;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Alert {
    pub severity: Option<Severity>,
    /// Each `{name}` stands for the value of a variable.
    pub message: Option<String>,
    /// What the rule means, in its author's words.
    pub description: Option<String>,
    pub once: Option<Once>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

/// Tells only the first of a run of the same violation in a log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Once {
    /// A run ends after this long with no violation, such as `10m`.
    pub gap: String,
    /// The variables whose values make violations the same. `None` is all but counts and sums.
    pub by: Option<Vec<String>>,
}

/// An [`Alert`] that has been checked against its rule's variables.
pub(super) struct Alerter {
    message: Option<Template>,
    thresholds: Thresholds,
    /// The gap in milliseconds, and the variables by their place in the program's texts.
    once: Option<(u64, Vec<usize>)>,
    /// The time of the latest violation of each run.
    pub runs: HashMap<RunKey, u64>,
    /// The number of runs at which to drop those that have ended.
    purge_at: usize,
    pub repeats: u64,
}

pub(super) type RunKey = SmallVec<[Word; 2]>;

impl Severity {
    pub const ALL: [Self; 5] = [Self::Info, Self::Low, Self::Medium, Self::High, Self::Critical];

    pub fn name(self) -> &'static str {
        ["info", "low", "medium", "high", "critical"][self as usize]
    }
}

impl Alerter {
    /// `names` are the rule's variables, and `texts` the program's.
    pub fn new(
        alert: &Alert,
        thresholds: Thresholds,
        mut names: Vec<&str>,
        texts: &[String],
    ) -> Result<Self, String> {
        names.retain(|name| !name.starts_with(UNNAMED));
        names.sort_unstable();
        names.dedup();
        let check = |key: &str, name: &String| match names.contains(&name.as_str()) {
            true => Ok(()),
            false => {
                let known = if names.is_empty() { "none".into() } else { names.join(", ") };
                Err(format!("`{key}` names {name}, which is not one of its variables ({known})"))
            }
        };
        let message = alert.message.as_deref().map(Template::parse).transpose()?;
        let parts = message.iter().flat_map(|template| &template.parts);
        parts.into_iter().try_for_each(|(name, _)| check("message", name))?;
        let once = alert.once.as_ref().map(|Once { gap, by }| {
            by.iter().flatten().try_for_each(|name| check("once_by", name))?;
            let is_key = |name: &&str| match by {
                Some(by) => by.iter().any(|own| own == name),
                None => !thresholds.has(name),
            };
            let place = |name: &str| texts.iter().position(|text| text == name);
            let key = names.iter().copied().filter(is_key).filter_map(place).collect();
            Ok::<_, String>((period("once", gap)?, key))
        });
        let once = once.transpose()?;
        Ok(Self { message, thresholds, once, runs: HashMap::default(), purge_at: 0, repeats: 0 })
    }

    /// Counts a violation with these values, and says whether it only goes on with a run.
    pub fn is_repeat(&mut self, values: &[(usize, Word)], time: u64) -> bool {
        let Some((gap, names)) = &self.once else { return false };
        let value = |name: &usize| values.iter().find(|(own, _)| own == name).map(|found| found.1);
        let key = names.iter().map(|name| value(name).unwrap_or_default()).collect();
        let goes_on = |last: u64| time.saturating_sub(last) <= *gap;
        if self.runs.len() >= self.purge_at {
            self.runs.retain(|_, last| goes_on(*last));
            self.purge_at = 2 * self.runs.len() + 64;
        }
        let is_repeat = self.runs.insert(key, time).is_some_and(goes_on);
        self.repeats += u64::from(is_repeat);
        is_repeat
    }

    /// Adds the limits and the message to a finding that has its values.
    pub fn complete(&self, finding: &mut Finding) {
        self.thresholds.apply(finding);
        finding.message = self.message.as_ref().map(|template| {
            let mut message = template.start.clone();
            for (name, after) in &template.parts {
                match finding.values.iter().find(|(own, _)| own == name) {
                    Some((_, Value::Text(text))) => message += &String::from_utf8_lossy(text),
                    Some((_, value)) => message += &value.to_string(),
                    // Only another branch of the formula has this variable.
                    None => message.push('?'),
                }
                message += after;
            }
            message
        });
    }
}

/// The milliseconds in the length of time that a rule's `key` gives.
pub(super) fn period(key: &str, text: &str) -> Result<u64, String> {
    milliseconds(text.trim()).ok_or_else(|| {
        format!("`{key}` must be a length of time such as 250ms, 1.5s, 10m or 7d, not {text:?}")
    })
}
