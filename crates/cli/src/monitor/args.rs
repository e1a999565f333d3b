//! The options of `skep monitor`.

use std::path::PathBuf;
use std::time::Duration;

use skep_policy::rule::FORMATS;
use skep_text::decode::Encoding;
use skep_text::units;

#[derive(clap::Args)]
pub struct Args {
    /// Read this program's log, and check the rules that ship for it
    #[arg(long, value_name = "NAME", value_parser = FORMATS, ignore_case = true)]
    pub format: Vec<String>,
    /// Check the rules of this policy file, on a trace or on the logs that it maps
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sig", "formula", "negate", "table", "format"])]
    pub policy: Option<PathBuf>,
    /// The events and their types, in MonPoly's format
    #[arg(long, value_name = "FILE", requires = "formula")]
    pub sig: Option<PathBuf>,
    /// Print where this formula is satisfied, as MonPoly does
    #[arg(long, value_name = "FILE")]
    pub formula: Option<PathBuf>,
    /// Monitor the negation of the formula, to print the violations of a requirement
    #[arg(long, requires = "formula")]
    pub negate: bool,
    /// Look up a predicate of the signature in a CSV file, not in the log
    #[arg(long, value_name = "NAME=FILE", requires = "formula")]
    pub table: Vec<String>,
    /// The logs, plain or gzip, merged by time. FORMAT=FILE says how to read one [default: standard input]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub log: Vec<PathBuf>,
    /// Put lines in order that are up to this late [default: 10s for a file, 0 for a stream]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub late: Option<Duration>,
    /// Keep reading as the logs grow and are rotated
    #[arg(long)]
    pub follow: bool,
    /// Keep the monitor's state in this file, and go on from it
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// The encoding of logs, signatures, formulas and tables with no byte order mark
    #[arg(long, value_name = "NAME", default_value = "UTF-8")]
    pub encoding: Encoding,
    /// After each time point print true, false or ? for the whole run
    #[arg(long)]
    pub verdicts: bool,
    /// Name the events that caused each satisfaction of the formula
    #[arg(long)]
    pub explain: bool,
    /// Print JSON Lines, with causes
    #[arg(long)]
    pub json: bool,
    /// Also draw the timeline, with verdicts and causes
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The log may go on: do not report what is still awaited at its end
    #[arg(long)]
    pub open_end: bool,
    /// Stop if the monitor must remember more than this
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = units::size)]
    pub memory: u64,
}

impl Args {
    /// Whether rules are checked, and not a formula file.
    pub fn has_rules(&self) -> bool {
        self.formula.is_none()
    }
}
