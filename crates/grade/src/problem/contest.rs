//! Judges submissions by a problem package.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skep_run::policy::Limits;
use skep_run::{Blame, Error, Options, Remedy};
use skep_text::units::show_duration;

use super::legacy;
use super::package::{Groups, Problem};
use super::scoreboard::{Code, JudgeError, Judged, Scoreboard};
use crate::cases::helper::{Helper, HelperOptions};
use crate::cases::{Comparison, Judge, KattisFlags, Ready, Rules, Suite};
use crate::course::{Course, Grading};
use crate::files::Files;
use crate::results::{Graded, Verdict};
use crate::settings::DEFAULT_TIME;

/// What a solution may take for one case while the time limit is being worked out.
const TIME_FOR_TIMING: Duration = Duration::from_secs(120);
/// A contest limits CPU time. This bounds a program that waits.
const WALL_PER_CPU: u32 = 3;
/// Deep recursion is common in contests, and this is what Kattis gives a JVM.
const STACK: &str = "-Xss64m";
/// In MiB, as the format calls typical.
const DEFAULT_MEMORY: u32 = 2048;
const DEFAULT_OUTPUT: u32 = 8;

pub(crate) struct Contest {
    pub suite: Suite,
    problem: Arc<Problem>,
    grader: Option<Helper>,
    /// The caller's `--time`.
    wall_time: Option<Duration>,
    /// Whether neither the problem nor the caller gave a limit on CPU time.
    needs_timing: bool,
}

impl Contest {
    /// Gives the options the problem's limits, where they have none.
    pub fn apply_limits(problem: &Problem, options: &mut Options) {
        let (own, limits) = (&problem.metadata.limits, &mut options.policy.limits);
        limits.cpu = limits.cpu.or(own.time_limit());
        limits.memory.get_or_insert(mebibytes(own.memory.unwrap_or(DEFAULT_MEMORY)));
        limits.output.get_or_insert(mebibytes(own.output.unwrap_or(DEFAULT_OUTPUT)));
        limits.compile_time = limits.compile_time.or(own.compilation_time.map(seconds));
        limits.compile_memory = limits.compile_memory.or(own.compilation_memory.map(mebibytes));
        options.java.jvm_options.insert(0, STACK.into());
    }

    /// `wall_time` is the limit that the caller gave, if any.
    pub fn new(
        course: &mut Course,
        problem: Arc<Problem>,
        mut rules: Rules,
        wall_time: Option<Duration>,
    ) -> Result<Self, Error> {
        let metadata = &problem.metadata;
        let options = HelperOptions {
            time: metadata.limits.validation_time.map(seconds),
            memory: metadata.limits.validation_memory.map(mebibytes),
            constants: metadata.constants.clone(),
        };
        let build = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| Helper::build(course, path, &options)).transpose()
        };
        let ready = |helper| Ready { helper, args: Vec::new(), passes: metadata.passes };
        let judge = match build(&problem.validator)?.map(ready) {
            Some(validator) if metadata.is_interactive => Judge::Interactor(validator),
            Some(validator) => Judge::Checker(validator),
            None => Judge::Compare(Comparison::Kattis(KattisFlags::default())),
        };
        let grader = build(&problem.grader)?;
        // The format says what a file's bytes are, and a validator may count on each of them.
        rules.binary = true;
        rules.choice.allowed.clone_from(&metadata.languages);
        rules.choice.included.clone_from(&problem.included);
        rules.choice.max_bytes = metadata.limits.code.map(|kibibytes| u64::from(kibibytes) << 10);
        let suite = Suite::new(course, problem.cases.clone(), judge, rules)?;
        let limits = &mut course.options.policy.limits;
        let contest =
            Self { suite, grader, wall_time, needs_timing: limits.cpu.is_none(), problem };
        contest.limit_time(limits, limits.cpu.unwrap_or(TIME_FOR_TIMING));
        Ok(contest)
    }

    /// The package's own submissions from whose times the limit follows, unless it is given.
    pub fn to_be_timed(&self) -> Option<Vec<PathBuf>> {
        let examples = self.problem.examples.iter().filter(|example| example.bounds_time(None));
        self.needs_timing.then(|| examples.map(|example| example.path.clone()).collect())
    }

    /// Sets the time limit by the results of [`to_be_timed`](Self::to_be_timed), and says what it is.
    pub fn finish_timing(&self, timed: &[Graded], limits: &mut Limits) -> Result<String, Error> {
        let (mut slowest, mut failures) = (None::<(f64, &str)>, Vec::new());
        for graded in timed {
            let cause = graded.diagnosis.as_ref().or(graded.message.as_ref());
            let failure =
                || format!("{}: {}", graded.path, cause.map_or("it is too slow", |it| it));
            let example = self.problem.example(&graded.path);
            let tests = graded.tests.iter().filter(|test| {
                Code::of(test.status).is_some()
                    && example.is_some_and(|example| example.bounds_time(Some(&test.name)))
            });
            if graded.blame == Some(Blame::Skep) {
                return Err(Error::Failed(failure()));
            } else if cause.is_some()
                || tests.clone().any(|test| Code::of(test.status) == Some(Code::TimeLimit))
            {
                failures.push(failure());
            } else if let Some(time) = tests.map(|test| test.cpu_ms).reduce(f64::max) {
                slowest = slowest.filter(|(most, _)| *most >= time).or(Some((time, &graded.path)));
            }
        }
        let Some((time, path)) = slowest else {
            let cause = failures.first().map(|first| format!("\n{}", first.trim_end()));
            return Err(Error::Unmet(
                format!(
                    "the problem has no time limit, and no accepted submission to take it from{}",
                    cause.unwrap_or_default()
                ),
                Remedy::GiveCpuLimit,
            ));
        };
        let limit =
            self.problem.metadata.limits.time_limit_for(Duration::from_secs_f64(time / 1e3));
        self.limit_time(limits, limit);
        let untimed = match failures.len() {
            0 => String::new(),
            count => format!(", though {count} of {} could not be timed", timed.len()),
        };
        Ok(format!(
            "the time limit is {}, since {path} takes {time:.0} ms{untimed}\n\
             to spare the timing, {}",
            show_duration(limit),
            Remedy::GiveCpuLimit
        ))
    }

    fn limit_time(&self, limits: &mut Limits, cpu: Duration) {
        let wall = cpu.saturating_mul(WALL_PER_CPU).max(DEFAULT_TIME);
        (limits.cpu, limits.time) = (Some(cpu), self.wall_time.or(Some(wall)));
    }

    pub fn grade(&self, grading: &Grading, mut files: Result<Files, Error>, graded: &mut Graded) {
        let (problem, mut choice) = (&*self.problem, self.suite.rules.choice.clone());
        let (example, languages) = (problem.example(&graded.path), grading.course.skep.languages());
        if let Some(example) = example {
            choice.project.language = example.language.clone().unwrap_or(choice.project.language);
            choice.main = example.entry.clone().or(choice.main);
            files.iter_mut().for_each(|files| problem.metadata.constants.replace_in(files));
        }
        let is_code = |(name, _): &(String, _)| languages.of_file(name).is_some();
        // The format has more languages than the table, so this may be a good program.
        if files.as_ref().is_ok_and(|files| !files.is_empty() && !files.iter().any(is_code)) {
            files = Err(Error::Usage("the submission is in no language that skep knows".into()));
        }
        let judged = match self.suite.begin(grading, files, &choice, graded) {
            Some(session) => {
                let mut board = Scoreboard::new(&session, self.suite.count());
                let judged = self.judge(grading, example.is_some(), &mut board);
                let results = (0..).zip(board.results);
                let results = results.map(|(at, it)| it.unwrap_or_else(|| self.suite.not_run(at)));
                for result in results {
                    graded.warm &= !result.is_cold;
                    graded.tests.push(result.test);
                }
                graded.groups = board.groups;
                judged
            }
            None if graded.is_error() => Err(JudgeError::InCase),
            None => Ok(Judged { code: Code::CompileError, score: 0.0 }),
        };
        // The groups score, and not the cases.
        graded.tests.iter_mut().for_each(|test| test.max_score = 0.0);
        let Judged { code, score } = judged.unwrap_or_else(|error| {
            if let JudgeError::Other(outcome) = error {
                graded.fail_in_private(outcome.blame(), outcome.message);
            }
            Judged { code: Code::JudgeError, score: 0.0 }
        });
        if code != Code::Accepted && graded.passed() {
            graded.status = Verdict::Failed;
        }
        if problem.metadata.is_scoring && problem.metadata.lower_is_better {
            graded.notes.push("a lower score is better, if the verdict is AC".into());
        }
        let score =
            if problem.metadata.is_scoring { score } else { f64::from(code == Code::Accepted) };
        graded.verdict = Some(code.to_string());
        graded.fixed_score = Some((score, problem.max_score().unwrap_or_default()));
    }

    fn judge(
        &self,
        grading: &Grading,
        is_example: bool,
        board: &mut Scoreboard,
    ) -> Result<Judged, JudgeError> {
        let metadata = &self.problem.metadata;
        match &self.problem.groups {
            Groups::Legacy(top) => top
                .judge(&legacy::Judging { grading, metadata, grader: self.grader.as_ref() }, board),
            Groups::Current(groups) => groups.judge(metadata.is_scoring, is_example, board),
        }
    }
}

fn mebibytes(count: u32) -> u64 {
    u64::from(count) << 20
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}
