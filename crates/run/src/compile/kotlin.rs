//! The Kotlin compiler, which takes the same path as javac.

use skep_jail::Plan;
use skep_jvm::{Kotlin, Role, Spec};

use crate::error::Error;
use crate::java;
use crate::job::Options;

const FLAGS: [&str; 5] = ["-nowarn", "-Werror", "-Wextra", "-progressive", "-java-parameters"];
const WITH_VALUE: [&str; 4] = ["-language-version", "-api-version", "-jvm-target", "-opt-in"];

pub fn find() -> Result<Kotlin, Error> {
    let missing =
        "found no Kotlin compiler\nput kotlinc on PATH, or name its folder in KOTLIN_HOME";
    Kotlin::find().ok_or_else(|| Error::Usage(missing.into()))
}

/// The compiler's JVM. Its class path is the compiler, Kotlin's library, and then the user's.
pub fn spec(kotlin: &Kotlin, options: &Options, plan: &Plan) -> Result<Spec, Error> {
    let mut spec = java::spec(options, Role::Kotlin, plan)?;
    spec.libs.splice(..0, [kotlin.compiler(), kotlin.library()]);
    spec.libs.extend(kotlin.dependencies());
    Ok(spec)
}

/// The words for `kotlinc`. Other options name files, or load plugins.
pub fn check_options(options: &[String]) -> Result<Vec<String>, Error> {
    let words: Vec<_> = options.iter().flat_map(|option| option.split_whitespace()).collect();
    let mut rest = words.iter();
    while let Some(&word) = rest.next() {
        // A word that begins with `@` would name a file of further options.
        let is_value = |value: &&str| value.starts_with(char::is_alphanumeric);
        let is_known = match word.split_once('=') {
            Some((name, _)) => WITH_VALUE.contains(&name),
            None if WITH_VALUE.contains(&word) => rest.next().is_some_and(is_value),
            None => FLAGS.contains(&word),
        };
        if !is_known {
            let known = [&FLAGS[..], &WITH_VALUE].concat().join(" ");
            let problem = format!("skep cannot pass the option {word:?} to kotlinc");
            return Err(Error::Usage(format!("{problem}\nit takes {known}")));
        }
    }
    Ok(words.into_iter().map(String::from).collect())
}
