//! The options of javac that skep obeys. It refuses any other, so that none is ignored.

use crate::error::Error;

const FLAGS: [&str; 6] =
    ["-nowarn", "-deprecation", "-parameters", "-verbose", "--enable-preview", "-proc:none"];
/// Each may go on with a colon and a list.
const WITH_LIST: [&str; 10] = [
    "-g",
    "-Werror",
    "-Xlint",
    "-Xdoclint",
    "-Xdoclint/package",
    "-Xdiags",
    "-Xpkginfo",
    "-Xprefer",
    "-implicit",
    "--should-stop",
];
/// Each has a value, as the next word or after `=`.
const WITH_VALUE: [&str; 14] = [
    "--release",
    "-source",
    "--source",
    "-target",
    "--target",
    "-encoding",
    "-Xmaxerrs",
    "-Xmaxwarns",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--module-version",
];
/// The beginnings of options that are refused, each with what to do instead.
const REMEDIES: [(&[&str], &str); 4] = [
    (&["-cp", "-classpath", "--class-path"], "give jars with --class-path or --lib"),
    (&["-sourcepath", "--source-path"], "name the folder that holds all the sources"),
    (
        &["-proc", "--processor", "-A", "-Xplugin"],
        "the compiler's cell runs no processor or plugin; compile first, and run the classes",
    ),
    (&["-J"], "set the compiler's memory with --compile-memory"),
];

/// The words for javac. One option may hold several, as `--release 17` does.
pub fn check(options: &[String]) -> Result<Vec<String>, Error> {
    let mut given = options.iter().flat_map(|option| option.split_whitespace());
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        let mut value = None;
        let before = |separator| word.split_once(separator).map_or(word, |(name, _)| name);
        if WITH_VALUE.contains(&word) {
            let missing = || Error::Usage(format!("the javac option {word:?} needs a value"));
            value = Some(given.next().ok_or_else(missing)?);
        } else if !(FLAGS.contains(&word)
            || WITH_LIST.contains(&before(':'))
            || WITH_VALUE.contains(&before('='))
            // `-XD-name` would set any of the other options.
            || word.starts_with("-XD") && !word.starts_with("-XD-"))
        {
            return Err(refusal(word));
        }
        // The sources are text by now, which `Options::source_encoding` has seen to.
        if before('=') != "-encoding" {
            words.extend([word].into_iter().chain(value).map(String::from));
        }
    }
    Ok(words)
}

/// Whether one javac context can compile many jobs with these words. The others keep state of
/// their own, or let the platform's modules see a job's classes.
pub fn allow_reuse(words: &[String]) -> bool {
    let has_state = |word: &String| {
        ["-Xdoclint", "-verbose", "--add-reads", "--should-stop", "-XD"]
            .iter()
            .any(|name| word.starts_with(name))
            && !word.starts_with("-XDstringConcat=")
    };
    !words.iter().any(has_state)
}

fn refusal(word: &str) -> Error {
    let fits = |(names, _): &&(&[&str], _)| names.iter().any(|name| word.starts_with(name));
    let remedy = REMEDIES.iter().find(fits).map_or_else(
        || format!("it takes {}", [&FLAGS[..], &WITH_LIST, &WITH_VALUE].concat().join(" ")),
        |(_, remedy)| (*remedy).into(),
    );
    Error::Usage(format!("skep cannot pass the option {word:?} to javac\n{remedy}"))
}
