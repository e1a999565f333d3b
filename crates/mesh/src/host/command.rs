//! Runs a command that a node's owner has named: with no shell, input or inherited environment.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

use crate::limits;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// How much of a failed command's errors is logged.
const LOGGED_BYTES: usize = 4096;

/// The command's output, if it succeeds within the limits.
pub fn run(words: &[String], log: &mut dyn Write) -> Result<Vec<u8>, String> {
    run_for(words, limits::COMMAND_TIME, log)
}

fn run_for(words: &[String], time: Duration, log: &mut dyn Write) -> Result<Vec<u8>, String> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env_clear().envs([("PATH", PATH), ("LC_ALL", "C.UTF-8")]);
    command.current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot run its command: {error}"))?;
    let gathered = gather(&mut child, time);
    // Until the wait, the group's id cannot pass to another process.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let status = child.wait();
    let ([output, errors], status) =
        gathered.and_then(|streams| Ok((streams, status?))).map_err(|error| error.to_string())?;
    if !status.success() {
        let _ = log.write_all(&errors[..errors.len().min(LOGGED_BYTES)]);
        return Err(format!("its command failed ({status}); see the node's log"));
    }
    Ok(output)
}

/// Reads the output and the errors until the command has exited and nothing is left in them.
fn gather(child: &mut Child, time: Duration) -> io::Result<[Vec<u8>; 2]> {
    let deadline = Instant::now() + time;
    let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let mut open: Vec<_> =
        pipes.into_iter().flatten().map(std::fs::File::from).enumerate().collect();
    let (mut streams, mut buffer) = ([Vec::new(), Vec::new()], vec![0; 64 << 10]);
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(io::Error::other(format!("its command took more than {time:?}")));
        }
        if streams.iter().any(|stream| stream.len() > limits::ANSWER_BYTES) {
            let most = limits::ANSWER_BYTES >> 20;
            return Err(io::Error::other(format!("its command printed more than {most} MiB")));
        }
        // The exit is looked at first, so whatever was written before it is seen in this round.
        let mut watched = vec![PollFd::new(&exit, PollFlags::IN)];
        watched.extend(open.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)));
        match poll(&mut watched, Timespec::try_from(left).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let is_ready = |watched: &PollFd| !watched.revents().is_empty();
        match watched[1..].iter().position(is_ready) {
            Some(at) => match open[at].1.read(&mut buffer)? {
                0 => drop(open.remove(at)),
                length => streams[open[at].0].extend_from_slice(&buffer[..length]),
            },
            None if is_ready(&watched[0]) => return Ok(streams),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration) -> Result<String, String> {
        let output = run_for(&["/bin/sh", "-c", script].map(String::from), time, &mut io::sink())?;
        Ok(String::from_utf8(output).unwrap())
    }

    #[test]
    fn a_command_gives_its_whole_output_or_a_reason() {
        let shell = |script| shell(script, Duration::from_secs(120));
        assert_eq!(shell("echo $HOME$CARGO; pwd; cat").unwrap(), "\n/\n");
        assert_eq!(shell("head -c 16777216 /dev/zero").unwrap().len(), 16 << 20);
        assert_eq!(shell("sleep 600 & echo left").unwrap(), "left\n");
        assert_eq!(shell("yes").unwrap_err(), "its command printed more than 16 MiB");
        let failed = shell("echo part; echo why >&2; exit 3");
        assert_eq!(failed.unwrap_err(), "its command failed (exit status: 3); see the node's log");
    }

    #[test]
    fn a_command_that_hangs_is_ended() {
        let late = shell("exec >&- 2>&-; sleep 600", Duration::from_millis(100));
        assert_eq!(late.unwrap_err(), "its command took more than 100ms");
    }
}
