//! Divides a job's Java options between the template, which is shared, and the job itself.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use skep_jail::Plan;
use skep_jail::view::{OWN_TMP, TMP};
use skep_jvm::{Jdk, MIN_MEMORY, Role, Spec, WarmUp};

use crate::folders::cache_folder;
use crate::{Error, Options, code, plan};

/// Options that `java` takes as two words, and a JVM only as one.
const WITH_VALUE: [&str; 9] = [
    "--add-opens",
    "--add-exports",
    "--add-reads",
    "--add-modules",
    "--limit-modules",
    "--module-path",
    "--upgrade-module-path",
    "--patch-module",
    "--enable-native-access",
];

pub(crate) struct Java {
    pub spec: Spec,
    /// Those that the JDK does not read as it starts.
    pub properties: Vec<(String, String)>,
}

impl Java {
    pub fn new(options: &Options, plan: &Plan) -> Result<Self, Error> {
        plan::require_memory(plan.memory, MIN_MEMORY, "a JVM")?;
        let mut java = Self { spec: spec(options, Role::Run, plan)?, properties: Vec::new() };
        let mut words = options.java.jvm_options.iter();
        while let Some(word) = words.next() {
            let option = match word.split_once(' ') {
                Some((name, value)) if WITH_VALUE.contains(&name) => {
                    format!("{name}={}", value.trim())
                }
                None if WITH_VALUE.contains(&word.as_str()) => {
                    format!("{word}={}", words.next().map_or("", |v| v))
                }
                _ => word.clone(),
            };
            match option
                .strip_prefix("-D")
                .map(|property| property.split_once('=').unwrap_or((property, "")))
            {
                Some(("", _)) => return Err(Error::Usage(format!("{option:?} names no property"))),
                Some(("java.class.path", _)) => {
                    return Err(Error::Usage("give the class path with --class-path".into()));
                }
                Some((name, value)) if !skep_jvm::is_read_at_start(name) => {
                    java.properties.push((name.into(), value.into()))
                }
                _ => java.spec.options.push(option),
            }
        }
        let zone = plan::environment(options)?.into_iter().rfind(|(name, _)| name == "TZ");
        java.spec.time_zone = zone.map(|(_, zone)| zone.to_string_lossy().into_owned());
        Ok(java)
    }
}

/// The JVM for a role, with none of the user's JVM options.
pub fn spec(options: &Options, role: Role, plan: &Plan) -> Result<Spec, Error> {
    let home = options.java.home.as_deref().map(|home| options.absolute(home));
    let libs = code::expand_wildcards(options, &options.java.libs);
    Ok(Spec {
        jdk: Jdk::find(home.as_deref())?,
        role,
        heap: skep_jvm::heap_for(plan.memory).unwrap_or_default(),
        options: Vec::new(),
        libs: libs.iter().map(|lib| real_library(lib)).collect::<Result<_, _>>()?,
        time_zone: None,
        own_property: None,
        archives: role
            .is_compiler()
            .then(cache_folder)
            .flatten()
            .map(|cache| cache.join("archives")),
        tmp: if plan.grants_host_tmp() { OWN_TMP } else { TMP }.into(),
        warm_up: warm_up(),
    })
}

/// The tests start many templates, and take a fraction of the time with brief ones.
fn warm_up() -> WarmUp {
    match cfg!(debug_assertions) && std::env::var_os("SKEP_TEST_FULL_WARM_UP").is_none() {
        true => WarmUp::Brief,
        false => WarmUp::Full,
    }
}

/// A library's path without links or `..`, since the folders that those pass are not in a cell.
fn real_library(named: &Path) -> Result<PathBuf, Error> {
    let refuse = |why: &str| Error::Usage(format!("the library {named:?} {why}"));
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => refuse("does not exist"),
        _ => refuse(&format!("cannot be read: {error}")),
    };
    let path = named.canonicalize().map_err(unreadable)?;
    if !path.is_file() && !path.is_dir() {
        return Err(refuse("is neither a jar nor a folder"));
    }
    File::open(&path).map_err(unreadable)?;
    match path.to_string_lossy().contains(':') {
        true => Err(refuse("has a colon in its path, which a class path cannot hold")),
        false => Ok(path),
    }
}
