//! Verifies and links a request's code, without running it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skep_class::Platform;
use skep_class::check::{Checker, Severity};
use skep_run::files::Folder;
use skep_run::{Code, Control, Error, Jdk, Options, Part, Request, Runner, milliseconds};

use crate::outcome::Outcome;

pub fn check(
    runner: &Runner,
    request: &Request,
    options: &Options,
    control: &Control,
) -> Result<Outcome, Error> {
    let built = runner.build(&request.project(), options, control)?;
    let checked = built.code().and_then(|code| check_code(code, options, control));
    let mut outcome = checked.unwrap_or_else(Outcome::from);
    outcome.report.compile_ms = built.compilation.as_ref().map(|done| milliseconds(done.took));
    Ok(Outcome { compilation: built.compilation, ..outcome })
}

/// Each jar, and the loose classes together, are judged with all the others to link against.
fn check_code(code: &Code, options: &Options, control: &Control) -> Result<Outcome, Error> {
    let failed = |error: io::Error| Error::Failed(format!("cannot lay out the code: {error}"));
    let cache = skep_run::cache_folder().filter(|folder| skep_run::make_private(folder).is_ok());
    // No guest sees the cache folder, whatever it is granted.
    let cache = cache.ok_or(Error::Failed("there is no cache folder to work in".into()))?;
    let folder = tempfile::Builder::new().prefix("check").tempdir_in(cache).map_err(failed)?;
    let inputs = lay_out(code, folder.path()).map_err(failed)?;
    if inputs.is_empty() {
        return Err(Error::Rejected("there is no source, class or jar to check".into()));
    }

    let java = &options.java;
    let platform = Platform::open(&Jdk::find(java.home.as_deref())?.home);
    let platform = platform.map_err(|error| Error::Failed(error.to_string()))?;
    // A client hears of its own paths, and not of this machine's.
    let prefix = format!("{}/", folder.path().display());
    let own = |text: &str| text.replace(&prefix, "");
    let refused = |error: skep_class::InputError| Error::Rejected(own(&error.to_string()));
    let checker = Checker::for_uploads(&platform, &java.libs, &inputs).map_err(refused)?;

    let (started, mut reports, mut is_sound) = (std::time::Instant::now(), Vec::new(), true);
    for input in &inputs {
        if control.is_killed() {
            return Err(Error::Interrupted(9));
        }
        let report = checker.check(input).map_err(refused)?;
        is_sound &= report.count(Severity::Error) == 0;
        reports.push(
            serde_json::from_str::<Value>(&own(&json!(report).to_string())).unwrap_or_default(),
        );
    }
    let mut outcome = Outcome::of_findings(is_sound, "check", reports.into());
    outcome.report.wall_ms = milliseconds(started.elapsed());
    Ok(outcome)
}

/// Writes the code beneath `path`, and gives the inputs.
fn lay_out(code: &Code, path: &Path) -> io::Result<Vec<PathBuf>> {
    const LOOSE: &str = "classes";
    let (folder, mut inputs) = (Folder::open(path)?, Vec::new());
    let write = |name: &Path, bytes: &[u8]| folder.create(name, 0o644)?.write_all(bytes);
    for part in &code.parts {
        match part {
            Part::Jar { name, bytes } => {
                write(name.as_ref(), bytes)?;
                inputs.push(path.join(name));
            }
            Part::Files(files) if files.iter().any(|(name, _)| name.ends_with(".class")) => {
                files.iter().try_for_each(|(name, bytes)| {
                    write(format!("{LOOSE}/{name}").as_ref(), bytes)
                })?;
                inputs.push(path.join(LOOSE));
            }
            Part::Files(_) => {}
        }
    }
    Ok(inputs)
}
