//! What a request may change: it lowers limits, and picks options from two short lists.

use skep_run::Options;
use skep_run::policy::Limits;
use skep_text::units;

use crate::limits;
use crate::task::{Task, Wanted};

/// Each stack size needs a template of its own, so there are few. The first is the JVM's default.
const STACKS: [u64; 4] = [1 << 20, 8 << 20, 64 << 20, 256 << 20];
const JAVAC_FLAGS: [&str; 9] = [
    "-g",
    "-g:none",
    "-nowarn",
    "-deprecation",
    "-parameters",
    "-Werror",
    "-Xlint",
    "-Xdiags:verbose",
    "--enable-preview",
];

/// The operator's limits, with the server's own where those leave a job unbounded.
pub fn of(policy: Limits) -> Limits {
    let time = policy.time.unwrap_or(limits::TIME.max(policy.cpu.unwrap_or_default()));
    Limits {
        time: Some(time),
        cpu: policy.cpu.or(Some(time)),
        memory: Some(policy.memory()),
        disk: Some(policy.disk()),
        output: Some(policy.output.unwrap_or(limits::OUTPUT).min(limits::MOST_OUTPUT)),
        threads: Some(policy.threads()),
        ..policy
    }
}

pub fn lower(ceiling: Limits, wanted: Wanted) -> Limits {
    fn least<T: Ord>(ceiling: Option<T>, wanted: Option<T>) -> Option<T> {
        ceiling.into_iter().chain(wanted).min()
    }
    Limits {
        time: least(ceiling.time, wanted.time),
        cpu: least(ceiling.cpu, wanted.cpu),
        memory: least(ceiling.memory, wanted.memory),
        disk: least(ceiling.disk, wanted.disk),
        output: least(ceiling.output, wanted.output),
        threads: least(ceiling.threads, wanted.threads),
        ..ceiling
    }
}

/// Adds a Java task's options to the operator's, which come last and so win.
pub fn add_java_options(options: &mut Options, task: &Task) -> Result<(), String> {
    options.java.jvm_options.splice(..0, jvm_options(task)?);
    options.java.javac_options.splice(..0, javac_options(&task.compiler_options)?);
    Ok(())
}

fn jvm_options(task: &Task) -> Result<Vec<String>, String> {
    let (mut assertions, mut preview, mut stack) = (false, false, task.limits.stack);
    let mut options = Vec::new();
    for option in &task.jvm_options {
        let is_own_property = |text: &str| {
            let name = text.split('=').next().unwrap_or_default();
            !name.is_empty() && !name.starts_with("skep.") && !skep_jvm::is_read_at_start(name)
        };
        match option.as_str() {
            "-ea" | "-enableassertions" => assertions = true,
            "-da" | "-disableassertions" => assertions = false,
            "--enable-preview" => preview = true,
            "-Dfile.encoding=UTF-8" => {}
            _ if option.starts_with("-Xss") => {
                stack = Some(units::size(&option[4..]).map_err(|error| error.to_string())?);
            }
            _ if option.strip_prefix("-D").is_some_and(is_own_property) => {
                options.push(option.clone())
            }
            _ => {
                return Err(format!(
                    "the JVM option {option:?} is not allowed; allowed are -ea, -da, -Xss, \
                     --enable-preview, and -D for a property that is not the JDK's own"
                ));
            }
        }
    }
    let step = STACKS.into_iter().find(|&step| step >= stack.unwrap_or(0));
    let step = step.ok_or("a stack is limited to 256M")?;
    options.extend((step > STACKS[0]).then(|| format!("-Xss{step}")));
    options.extend(assertions.then(|| "-ea".into()));
    options.extend(preview.then(|| "--enable-preview".into()));
    Ok(options)
}

fn javac_options(given: &[String]) -> Result<Vec<String>, String> {
    let mut words = given.iter().flat_map(|option| option.split_whitespace());
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (name, joined) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        let mut value = || joined.or_else(|| words.next()).unwrap_or_default();
        let is_allowed = match name {
            // Sources are always UTF-8, and all of a job's classes and jars are on its class path.
            "-encoding" => matches!(&value().to_ascii_lowercase()[..], "utf-8" | "utf8"),
            "-cp" | "-classpath" | "--class-path" => !value().is_empty(),
            "--release" | "-source" | "--source" | "-target" | "--target" => {
                let version = value();
                options.extend([name.into(), version.into()]);
                version.parse::<f32>().is_ok()
            }
            _ => {
                options.push(word.into());
                JAVAC_FLAGS.contains(&word)
                    || word.starts_with("-Xlint:")
                    || word.starts_with("-g:")
            }
        };
        if !is_allowed {
            return Err(format!(
                "the compiler option {word:?} is not allowed, or not with that value; allowed are \
                 {}, --release, -source, -target and -encoding UTF-8",
                JAVAC_FLAGS.join(", ")
            ));
        }
    }
    Ok(options)
}
