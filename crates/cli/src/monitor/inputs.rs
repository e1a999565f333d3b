//! Opens the logs that the options name, each with its reader.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use skep_logic::{LogReader, Logs, Mapping, TimeZone, Tolerance};

use super::args::Args;
use super::source::Source;

const LATE_IN_A_FILE: Duration = Duration::from_secs(10);
/// Logs that are followed together have writers of their own, and some give only whole seconds.
const WAIT_FOR_OTHER_LOGS: Duration = Duration::from_secs(2);

pub fn open(
    args: &Args,
    mappings: &[(String, Mapping)],
    has_future: bool,
) -> Result<(Vec<Source>, Logs), String> {
    let standard_input = ["-".into()];
    let given = if args.log.is_empty() { &standard_input[..] } else { &args.log };
    let (mut sources, mut readers) = (Vec::<Source>::new(), Vec::new());
    for word in given {
        let (mapping, path) = mapping_of(word, mappings)?;
        let source = Source::open(Some(path), args.follow, args.encoding)?;
        if sources.iter().any(|other| other.identity == source.identity) {
            return Err(format!(
                "{} is given twice, so its lines would count twice",
                source.name().display()
            ));
        }
        let written = source.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        let reader = match mapping {
            Some(mapping) => LogReader::mapped(mapping.clone(), milliseconds(written)),
            None => LogReader::new(TimeZone::system()),
        };
        let usual_wait = if given.len() > 1 { WAIT_FOR_OTHER_LOGS } else { Duration::ZERO };
        let usual_late = if source.is_pipe { usual_wait } else { LATE_IN_A_FILE };
        let tolerance = Tolerance {
            late: milliseconds(args.late.unwrap_or(usual_late)),
            wait: milliseconds(args.late.unwrap_or(usual_wait)),
            is_pipe: source.is_pipe,
            may_repeat: !source.has_bookmarks(),
            ends_idle_points: has_future || args.follow || given.len() > 1,
        };
        readers.push((reader, tolerance));
        sources.push(source);
    }
    Ok((sources, Logs::new(readers)))
}

/// Splits `FORMAT=FILE`. With just one mapping, a file needs no name in front.
fn mapping_of<'a>(
    word: &'a Path,
    mappings: &'a [(String, Mapping)],
) -> Result<(Option<&'a Mapping>, &'a Path), String> {
    let named = mappings.iter().find_map(|(name, mapping)| {
        let file = word.as_os_str().as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
        Some((Some(mapping), Path::new(OsStr::from_bytes(file))))
    });
    match (named, mappings) {
        (Some(named), _) => Ok(named),
        (None, [] | [_]) => Ok((mappings.first().map(|(_, mapping)| mapping), word)),
        (None, _) => {
            let names: Vec<&str> = mappings.iter().map(|(name, _)| name.as_str()).collect();
            let (word, names) = (word.display(), names.join(", "));
            Err(format!(
                "say how to read {word}, with --log FORMAT={word}; the formats are {names}"
            ))
        }
    }
}

pub fn milliseconds(length: Duration) -> u64 {
    length.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn progress_bar(sources: &[Source]) -> ProgressBar {
    let is_typed = sources.iter().any(|source| source.path.is_none()) && io::stdin().is_terminal();
    if !io::stderr().is_terminal() || is_typed {
        return ProgressBar::hidden();
    }
    let (bar, template) = match sources.iter().any(Source::is_stream) {
        true => (ProgressBar::no_length(), "{spinner} {bytes} read in {elapsed}"),
        false => (
            ProgressBar::new(sources.iter().map(|source| source.length).sum()),
            "{wide_bar} {bytes} of {total_bytes}, {eta} left",
        ),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
