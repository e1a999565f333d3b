//! Divides a job's Java options between the template, which is shared, and the job itself.

use std::path::PathBuf;

use skep_jail::Plan;
use skep_jail::view::{OWN_TMP, TMP};
use skep_jvm::{Jdk, MIN_MEMORY, Role, Spec};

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
    let libs: Vec<PathBuf> = code::expand_wildcards(options, &options.java.libs);
    if let Some(missing) = libs.iter().find(|lib| !lib.exists()) {
        return Err(Error::Usage(format!("the library {missing:?} does not exist")));
    }
    Ok(Spec {
        jdk: Jdk::find(home.as_deref())?,
        role,
        heap: skep_jvm::heap_for(plan.memory).unwrap_or_default(),
        options: Vec::new(),
        libs,
        time_zone: None,
        tmp: if plan.grants_host_tmp() { OWN_TMP } else { TMP }.into(),
    })
}
