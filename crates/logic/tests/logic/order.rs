//! Lines that are out of order, wrong clocks, several logs, and the clock of a stream.

use fastrand::Rng;
use skep_logic::{LogReader, Logs, Monitor, NoticeKind, Options, Signature, Tolerance};

const NOW: u64 = 1_700_000_000_000;

struct Run {
    logs: Logs,
    monitor: Monitor,
    /// The time of each point, in milliseconds, as the log gave it.
    times: Vec<u64>,
}

impl Run {
    fn new(logs: usize, late: u64) -> Self {
        let tolerance =
            Tolerance { late, wait: late, is_pipe: true, may_repeat: true, ends_idle_points: true };
        let monitor =
            Monitor::new(Signature::parse("p()").unwrap(), "p", Options::default()).unwrap();
        let logs = Logs::new((0..logs).map(|_| (LogReader::default(), tolerance)).collect());
        Self { logs, monitor, times: Vec::new() }
    }

    fn take(&mut self) {
        while let Some(step) = self.logs.next(self.monitor.input()) {
            self.times.push(self.monitor.input().time(step.time).milliseconds);
            self.monitor.step(step.time, |_| {}).unwrap();
        }
    }

    fn push(&mut self, log: usize, text: &[u8], now: u64) {
        self.logs.push(log, text, now, self.monitor.input());
        self.take();
    }

    fn wait(&mut self, now: u64) {
        self.logs.wait(0, now, self.monitor.input());
        self.take();
    }

    fn end(&mut self, log: usize) {
        self.logs.end(log, 0, self.monitor.input());
        self.take();
    }

    fn notices(&mut self) -> Vec<(u64, NoticeKind)> {
        self.logs.take_notices().iter().map(|notice| (notice.error.line, notice.kind)).collect()
    }
}

fn lines(times: &[u64]) -> Vec<u8> {
    times
        .iter()
        .flat_map(|time| format!("@{}.{:03} p;\n", time / 1000, time % 1000).into_bytes())
        .collect()
}

/// The seconds of the points that are judged, and the lines that are named.
fn read(seconds: &[u64], late: u64) -> (Vec<u64>, Vec<u64>) {
    let text = lines(&seconds.iter().map(|time| time * 1000).collect::<Vec<_>>());
    let [small, whole] = [7, text.len()].map(|size| {
        let mut run = Run::new(1, late * 1000);
        text.chunks(size).for_each(|piece| run.push(0, piece, 0));
        run.end(0);
        let named = run.notices().iter().map(|notice| notice.0).collect();
        (run.times.iter().map(|time| time / 1000).collect(), named)
    });
    assert_eq!(small, whole, "{seconds:?}");
    whole
}

#[test]
fn logs_with_jitter_are_merged_whole_and_in_order() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (count, late, gap) =
            (rng.usize(1..4), rng.u64(..3000), [10, 1000, 100_000][rng.usize(..3)]);
        let mut jittered = |_| {
            let mut time = 0;
            let line = |_| {
                time += rng.u64(..gap);
                time + rng.u64(..=late)
            };
            (0..100).map(line).collect::<Vec<_>>()
        };
        let times: Vec<Vec<u64>> = (0..count).map(&mut jittered).collect();
        let texts: Vec<Vec<u8>> = times.iter().map(|own| lines(own)).collect();
        let mut pieces: Vec<_> = texts.iter().map(|text| text.chunks(rng.usize(1..300))).collect();
        let mut run = Run::new(count, late);
        while !run.logs.have_ended() {
            for (log, pieces) in pieces.iter_mut().enumerate() {
                match run.logs.wants(log).then(|| pieces.next()) {
                    Some(Some(piece)) => run.push(log, piece, 0),
                    Some(None) => run.end(log),
                    None => {}
                }
            }
        }
        let mut sorted = times.concat();
        sorted.sort_unstable();
        assert_eq!((run.notices(), run.times), (Vec::new(), sorted), "seed {seed}");
    }
}

#[test]
fn a_line_that_is_too_late_is_named_and_the_rest_is_judged() {
    assert_eq!(read(&[20, 30, 20, 19, 31], 10), (vec![20, 20, 30, 31], vec![4]));
    assert_eq!(read(&[10, 100, 20, 101], 10), (vec![10, 100, 101], vec![3]));
    assert_eq!(read(&[10, 11, 10, 12], 0), (vec![10, 11, 12], vec![3]));
}

#[test]
fn a_wrong_clock_costs_only_its_own_lines() {
    const WRONG: u64 = 4_000_000_000;
    for late in [0, 10] {
        assert_eq!(read(&[10, WRONG, 12], late), (vec![10, 12], vec![2]));
        assert_eq!(read(&[WRONG, 11, 12], late), (vec![11, 12], vec![1]));
        assert_eq!(read(&[10, 70, 15, 20, 25, 75], late), (vec![10, 15, 20, 25, 75], vec![2]));
        assert_eq!(read(&[10, WRONG, WRONG, 11, 12, 13], late), (vec![10, 11, 12, 13], vec![2, 3]));
        assert_eq!(read(&[10, WRONG, 11, WRONG, 12, 13], late), (vec![10, 11, 12, 13], vec![2, 4]));
        assert_eq!(read(&[WRONG, 1, WRONG + 1], late), (vec![WRONG, WRONG + 1], vec![2]));
        // A real gap costs nothing.
        assert_eq!(read(&[10, WRONG, WRONG + 1], late), (vec![10, WRONG, WRONG + 1], vec![]));
    }
}

#[test]
fn a_clock_that_is_set_back_is_named_and_loses_no_line() {
    let seconds: Vec<u64> = (9000..9100).chain(5000..5100).chain(9200..9300).collect();
    assert_eq!(read(&seconds, 10), (seconds, vec![101]));
}

#[test]
fn a_live_stream_does_not_believe_one_line_from_the_future() {
    let mut run = Run::new(1, 0);
    for (time, now) in [(NOW, NOW), (NOW + 600_000, NOW + 1000), (NOW + 9000, NOW + 9000)] {
        run.push(0, &lines(&[time]), now);
        [now, now + 900].into_iter().for_each(|now| run.wait(now));
    }
    assert_eq!(
        (run.notices(), run.times),
        (vec![(2, NoticeKind::OutOfOrder)], vec![NOW, NOW + 9000])
    );
}

#[test]
fn a_deadline_passes_only_once_no_line_can_have_its_time() {
    let mut run = Run::new(1, 0);
    run.push(0, b"@100 p;\n", NOW + 5000);
    assert!(!run.logs.passes(101_001, NOW + 9000), "the log is not known to be idle");
    run.wait(NOW + 5020);
    assert!(!run.logs.passes(101_001, NOW + 6900), "a line at @101 may still come");
    assert!(run.logs.passes(101_001, NOW + 7300));
    // A line that was held up is still judged, and is named.
    run.push(0, b"@101 p;\n", NOW + 7400);
    assert_eq!(
        (run.notices(), run.times),
        (vec![(2, NoticeKind::Doubtful)], vec![100_000, 101_000])
    );
}

#[test]
fn a_pipe_that_stalls_in_an_old_log_passes_no_deadline() {
    let mut run = Run::new(1, 0);
    run.push(0, &lines(&(0..2000).map(|n| n * 1000).collect::<Vec<_>>()), NOW);
    run.wait(NOW);
    assert!(!run.logs.passes(2_000_000, NOW + 10_000));
    assert!(run.logs.passes(2_000_000, NOW + 60_000));
}
