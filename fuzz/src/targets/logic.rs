//! Formulas, signatures, tables and logs.

use skep_logic::{
    Enforcer, Entry, Input, LogReader, Monitor, Options, Predicate, Signature, Source,
};

use super::{halves, text};

const SIGNATURE: &str = "p(x:int) q(x:int) r(x:int, y:int) s(x:string) f(x:float) m(regexp) e()";
const LOG: &[u8] = br#"@0 p(1)(2) s("a") @1 q(1) r(1,2)(0,-9223372036854775808) f(1.5)(nan)
    @1 e() m("a*") @3 p(0) q(99999999999999999999) s("")("/a/b") @60 r(2,2) @4000 e()"#;
const OPTIONS: Options = Options { negate: false, explain: true, memory: 64 << 20 };

/// Reads a formula, and monitors and enforces it on a short log.
pub fn formula(input: &[u8]) {
    let formula = text(input);
    if let Ok(mut monitor) = Monitor::new(declared(), &formula, OPTIONS) {
        let mut reader = whole(LOG);
        let explain = |matches: skep_logic::Matches| {
            matches.write(&mut Vec::new());
            matches.findings().for_each(|finding| finding.reasons().into_iter().for_each(drop));
        };
        while let Some(time) = next_point(&mut reader, monitor.input()) {
            if monitor.step(time, explain).is_err() {
                return;
            }
        }
        _ = monitor.finish(explain);
    }
    if let Ok(mut enforcer) = Enforcer::for_formula(declared(), &formula, OPTIONS) {
        enforce(&mut enforcer, LOG);
    }
}

/// Tries each time point of a log, and ends the run.
pub fn enforce(enforcer: &mut Enforcer, log: &[u8]) {
    let mut reader = whole(log);
    while let Some(time) = next_point(&mut reader, enforcer.input()) {
        _ = enforcer.attempt(time);
    }
    enforcer.finish();
}

/// Each declaration is read back as it is printed.
pub fn signature(input: &[u8]) {
    for predicate in Signature::parse(&text(input)).iter().flat_map(Signature::predicates) {
        assert_eq!(Predicate::parse(&predicate.to_string(), Source::Host).as_ref(), Ok(predicate));
    }
}

/// A declaration, and its rows.
pub fn table(input: &[u8]) {
    let (declaration, rows) = halves(input);
    _ = Predicate::parse(&text(declaration), Source::Host).map(|mut table| table.fill(&text(rows)));
}

/// A log reads the same in whatever pieces it arrives.
pub fn log(input: &[u8]) {
    let small = 1 + input.len() / 64;
    assert_eq!(events(input, input.len().max(1)), events(input, small));
}

/// The time points, and the line of each mistake. Its message quotes as much as has arrived.
fn events(log: &[u8], piece: usize) -> Vec<String> {
    let mut monitor = Monitor::new(declared(), "e()", OPTIONS).expect("valid");
    let (input, mut reader, mut seen) = (monitor.input(), LogReader::default(), Vec::new());
    input.keep_all();
    for bytes in log.chunks(piece).chain([&[][..]]) {
        reader.push(bytes);
        while let Some(entry) = reader.next(input) {
            seen.push(match entry {
                Entry::Point(time) => format!("{time:?} {:?}", Vec::from_iter(input.events())),
                _ => reader.line().to_string(),
            });
            input.clear();
        }
    }
    seen
}

fn declared() -> Signature {
    Signature::parse(SIGNATURE).expect("valid")
}

fn whole(log: &[u8]) -> LogReader {
    let mut reader = LogReader::default();
    reader.push(log);
    reader.push(&[]);
    reader
}

fn next_point(reader: &mut LogReader, input: &mut Input) -> Option<u64> {
    match reader.next(input)? {
        Entry::Point(time) => Some(time.milliseconds),
        other => panic!("{other:?}"),
    }
}
