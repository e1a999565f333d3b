//! Runs a formula on a log.

use skep_logic::{Entry, Error, LogReader, Monitor, Options, Signature};

/// What MonPoly would print, with the log arriving `chunk` bytes at a time. Each mistake in the log
/// is a line that starts with `!`.
pub fn monitor_in_chunks(
    signature: &str,
    formula: &str,
    log: &[u8],
    chunk: usize,
) -> Result<String, Error> {
    let mut monitor = Monitor::new(Signature::parse(signature)?, formula, Options::default())?;
    let mut reader = LogReader::default();
    let mut out = Vec::new();
    for bytes in log.chunks(chunk).chain([&[][..]]) {
        reader.push(bytes);
        while let Some(entry) = reader.next(monitor.input()) {
            match entry {
                Entry::Point(time) => {
                    let stepped =
                        monitor.step(time.milliseconds, |matches| matches.write(&mut out));
                    stepped.map_err(|fault| reader.error(&fault.to_string()))?;
                }
                Entry::Unreadable(reason) => {
                    out.extend(format!("! {}\n", reader.error(&reason)).bytes())
                }
                _ => {}
            }
        }
    }
    monitor.finish(|matches| matches.write(&mut out)).unwrap();
    Ok(String::from_utf8_lossy(&out).into())
}

pub fn monitor(signature: &str, formula: &str, log: &str) -> Result<String, Error> {
    monitor_in_chunks(signature, formula, log.as_bytes(), 1 << 16)
}
