//! Reports for people. The library has escaped every name in them.

use std::io::{self, Write};

use skep_class::CodeLocation;
use skep_class::check::{Category, Finding, Report, Severity, Start, Use, Verdict};

/// How many classes with a `main` method the heading names.
const NAMED_ENTRY_POINTS: usize = 5;

pub fn verdicts(out: &mut dyn Write, verdicts: &[Verdict]) -> io::Result<()> {
    verdicts.iter().try_for_each(|(name, error)| match error {
        None => out.write_all(name.as_bytes()).and_then(|()| out.write_all(b"\tok\n")),
        Some(error) => writeln!(out, "{name}\t{error}"),
    })
}

pub fn report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    writeln!(out, "{}: entry points: {}", report.input, entry_points(&report.entry_points))?;
    report.findings.iter().try_for_each(|found| finding(out, found))?;
    if !report.capabilities.is_empty() {
        writeln!(out, "\ncapabilities:")?;
        report.capabilities.iter().try_for_each(|used| capability(out, used))?;
    }
    writeln!(out, "\nnot seen:")?;
    report.blind_spots.iter().try_for_each(|spot| writeln!(out, "  {spot}"))?;
    let classes = counted(report.classes, "class", "classes");
    let errors = counted(report.count(Severity::Error), "error", "errors");
    let warnings = counted(report.count(Severity::Warning), "warning", "warnings");
    writeln!(out, "\n{}: {classes}, {errors}, {warnings}", report.input)
}

fn entry_points(start: &Start) -> String {
    match start {
        Start::Given(names) | Start::Manifest(names) => names.join(", "),
        Start::Main(names) => match names.split_at_checked(NAMED_ENTRY_POINTS) {
            Some((named, rest @ [_, ..])) => {
                format!("main in {} and {} more", named.join(", "), rest.len())
            }
            _ => format!("main in {}", names.join(", ")),
        },
        Start::Application => "every application class".into(),
        Start::Library => "every public method".into(),
    }
}

fn finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let label = match finding.severity {
        Severity::Error => "error",
        Severity::Warning if finding.category != Category::Link => "warning",
        Severity::Warning if finding.guarded => "warning (the code catches it)",
        Severity::Warning => "warning (unreachable)",
    };
    match finding.category {
        Category::Duplicate => writeln!(out, "\n{label}: {}", finding.error.message)?,
        _ => writeln!(out, "\n{label}: {}: {}", finding.error.kind, finding.error.message)?,
    }
    path(out, "  ", finding.path.iter().chain([&finding.error.place]))?;
    match finding.count - 1 {
        0 => writeln!(out, "  file {}", finding.file),
        more => {
            writeln!(out, "  file {}, and {} more", finding.file, counted(more, "place", "places"))
        }
    }
}

fn capability(out: &mut dyn Write, used: &Use) -> io::Result<()> {
    let reach = if used.reachable { "" } else { ", unreachable" };
    writeln!(out, "  {} ({}{reach})", used.capability, counted(used.count, "place", "places"))?;
    path(out, "    ", used.path.iter())?;
    writeln!(out, "      -> {}", used.method)
}

fn path<'p>(
    out: &mut dyn Write,
    indent: &str,
    places: impl Iterator<Item = &'p CodeLocation>,
) -> io::Result<()> {
    let mut steps = places.enumerate();
    steps.try_for_each(|(step, place)| {
        writeln!(out, "{indent}{} {place}", if step == 0 { "  in" } else { "  ->" })
    })
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
