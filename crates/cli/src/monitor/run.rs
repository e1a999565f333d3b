//! A run from start to end: its loop, its checkpoints, its page and its exit code.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use skep_logic::Heading;

use super::args::Args;
use super::files::check_is_no_input;
use super::judge::Judge;
use super::output::Output;
use super::printer::Printer;
use super::session::{Clock, Session};
use super::source::{Source, wait_for};
use super::state::Tally;
use super::{inputs, page};

const VIOLATED: u8 = 1;
const INCOMPLETE: u8 = 3;

/// How often idle logs, and the clock, are looked at.
const TICK: Duration = Duration::from_millis(50);

/// Why reading stopped.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Finished,
    Signal(u8),
    /// Nobody reads the output any more.
    Closed,
}

/// Something that is redone as the run goes, but never takes more than a tenth of its time.
struct Periodic {
    due: Instant,
    is_stale: bool,
}

/// Returns the exit code.
pub fn run(args: &Args) -> Result<u8, String> {
    let mut session = start(args)?;
    let signal = catch_signals(args)?;
    let ended = (args.state.iter().try_for_each(|path| session.open_state(path)))
        .and_then(|()| read(&mut session, &signal))
        .and_then(|end| conclude(&mut session, end).map(|()| end));
    // What was found before a failure still stands.
    let printed = session.output.printer.finish();
    summarise(&mut session);
    let is_stream = session.sources.iter().any(Source::is_stream);
    let has_page = args.html.as_ref().is_some_and(|page| page.exists());
    let drawn = match &ended {
        // The part of a file that was read by then is worth less than the last whole page.
        Ok(End::Signal(_)) if !is_stream && has_page => Ok(()),
        Ok(End::Signal(_)) if !args.follow => {
            draw(&session, Some("The run was interrupted.".into()))
        }
        Err(_) if session.output.points == 0 && has_page => Ok(()),
        Err(message) => draw(&session, Some(format!("The run stopped: {message}"))),
        Ok(_) => draw(&session, None),
    };
    let end = ended.and_then(|end| printed.and(drawn).map(|()| end))?;
    Ok(match end {
        End::Signal(number) if !args.follow => 128 + number,
        _ if session.output.shortfall().is_some() => INCOMPLETE,
        _ if args.has_rules() && session.output.tally.violations > 0 => VIOLATED,
        _ => 0,
    })
}

fn start(args: &Args) -> Result<Session<'_>, String> {
    let (mut judge, mut loaded) = Judge::load(args)?;
    let (sources, logs) = inputs::open(args, &loaded.mappings, judge.has_future())?;
    let paths = sources.iter().map(|source| source.path.clone());
    loaded.files.extend(paths.map(|path| path.unwrap_or_else(|| PathBuf::from("/dev/stdin"))));
    if let Some(state) = &args.state {
        check_is_no_input("--state", state, &loaded.files)?;
        if args.html.as_ref() == Some(state) {
            return Err("--state and --html need a file each".into());
        }
        loaded.files.push(state.clone());
    }
    if let Some(path) = &args.html {
        page::check(path, &loaded.files)?;
        judge.input().keep_all();
    }
    if !loaded.mappings.is_empty() {
        judge.input().show_dates();
    }
    let mut output = Output::new(args, Printer::new(inputs::progress_bar(&sources)), loaded.cards);
    for warning in &loaded.warnings {
        output.notice(skep_logic::NoticeKind::Ignored, warning);
    }
    let (definition, clock) = (loaded.definition, Clock::start());
    Ok(Session { args, judge, sources, logs, output, definition, clock, is_resumed: false })
}

/// If there is something to save, the first signal asks the run to end. A second ends it at once.
fn catch_signals(args: &Args) -> Result<Arc<AtomicUsize>, String> {
    let (caught, has_come) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let is_wanted = args.follow || args.state.is_some() || args.html.is_some();
    for signal in [SIGINT, SIGTERM].into_iter().filter(|_| is_wanted) {
        flag::register_conditional_default(signal, has_come.clone())
            .and_then(|_| flag::register(signal, has_come.clone()))
            .and_then(|_| flag::register_usize(signal, caught.clone(), signal as usize))
            .map_err(|error| format!("cannot catch signals: {error}"))?;
    }
    Ok(caught)
}

fn read(session: &mut Session, signal: &AtomicUsize) -> Result<End, String> {
    let (mut checkpoint, mut page) = (Periodic::new(), Periodic::new());
    let redraws = session.args.follow
        && session.args.html.as_deref().is_some_and(|own| !page::is_special(own));
    loop {
        let before = (session.output.points, session.judge.deadline());
        let has_read = session.read()?;
        session.keep_time()?;
        // The next read may wait a long time, so all that is known goes out first.
        let printer = &mut session.output.printer;
        printer.flush();
        if !printer.progress.is_hidden() {
            printer.progress.set_position(session.sources.iter().map(Source::progress).sum());
        }
        match signal.load(Ordering::Relaxed) {
            // Ctrl-C also ends the program that fills a pipe, and that is not the end of its log.
            number @ 1.. => return Ok(End::Signal(number as u8)),
            _ if session.logs.have_ended() => return Ok(End::Finished),
            _ if printer.has_failed() && (session.args.html.is_none() || session.args.follow) => {
                return Ok(End::Closed);
            }
            _ => {}
        }
        let has_changed = has_read || before != (session.output.points, session.judge.deadline());
        checkpoint.redo(has_changed, || session.save(session.output.tally, &[]))?;
        if redraws {
            page.redo(has_changed, || draw(session, None))?;
        }
        if !has_read {
            let open = session
                .sources
                .iter()
                .enumerate()
                .filter(|(log, own)| own.is_pipe && session.logs.wants(*log));
            wait_for(open.map(|(_, source)| source), TICK);
        }
    }
}

fn conclude(session: &mut Session, end: End) -> Result<(), String> {
    let args = session.args;
    match end {
        // This run's exit code tells of its own violations, unless it only tells of a signal.
        End::Signal(_) if args.state.is_some() && !args.follow => {
            session.save(session.output.tally, &[])
        }
        _ if args.state.is_some() => session.save(Tally::default(), &[]),
        End::Finished if !args.open_end => session.finish(),
        End::Signal(_) => session.stop(),
        _ => Ok(()),
    }
}

fn summarise(session: &mut Session) {
    let mut lines = Vec::new();
    for (log, source) in session.sources.iter().enumerate() {
        if let (0, others @ 1..) = session.logs.counts(log)
            && !session.is_resumed
        {
            let name = source.name().display();
            lines.push(format!("no line of {name} is an event of its mapping ({others} read)"));
        }
    }
    for (rule, repeats) in session.output.rules.iter().zip(session.judge.repeats()) {
        let times = if repeats == 1 { "time" } else { "times" };
        let line =
            format!("rule {} was violated {repeats} more {times}, in runs already told", rule.name);
        lines.extend((repeats > 0).then_some(line));
    }
    lines.extend(session.output.shortfall());
    lines.iter().for_each(|line| session.output.printer.warn(line));
}

fn draw(session: &Session, failure: Option<String>) -> Result<(), String> {
    let Some((path, timeline)) = session.args.html.as_ref().zip(session.output.timeline.as_ref())
    else {
        return Ok(());
    };
    let names: Vec<_> =
        session.sources.iter().map(|source| source.name().to_string_lossy()).collect();
    let heading = Heading {
        title: names.join(", "),
        are_matches: matches!(session.judge, Judge::Matches(_)),
        warnings: failure
            .into_iter()
            .chain(session.output.shortfall().map(|text| text + "."))
            .collect(),
        repeats: session.judge.repeats(),
        other_lines: (0..names.len()).map(|log| session.logs.counts(log).1).sum(),
    };
    page::write(path, &timeline.html(&heading))
}

impl Periodic {
    fn new() -> Self {
        Self { due: Instant::now() + Duration::from_secs(1), is_stale: true }
    }

    fn redo(
        &mut self,
        has_changed: bool,
        work: impl FnOnce() -> Result<(), String>,
    ) -> Result<(), String> {
        self.is_stale |= has_changed;
        let start = Instant::now();
        if self.is_stale && start >= self.due {
            work()?;
            self.due = start + Duration::from_secs(1).max(10 * start.elapsed());
            self.is_stale = false;
        }
        Ok(())
    }
}
