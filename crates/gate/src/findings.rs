use std::io;

use crate::{Denial, Moment, Objection, Observed, Traffic};

/// What a gate saw of a job.
#[derive(Debug, Default)]
pub struct Findings {
    /// In order of first occurrence, and at most [`Denial::MOST`].
    pub denials: Vec<Denial>,
    /// How many refusals are not among the denials.
    pub denials_omitted: u64,
    /// The first objection of each rule with each effect.
    pub objections: Vec<Objection>,
    /// The rule that ended the job.
    pub ended_by: Option<String>,
    pub traffic: Vec<Traffic>,
    pub timeline: Vec<Moment>,
    /// How many steps came after the timeline was full.
    pub timeline_omitted: u64,
    /// Why the trace could not be written, which ended the job.
    pub trace_error: Option<io::Error>,
    pub observed: Option<Observed>,
}
