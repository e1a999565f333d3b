//! The options that can change a verdict, as each result records them.
//!
//! This is a stored format. A name, once written, keeps its meaning and its spelling, and an
//! option that is not given is left out, so that a new option changes no old record.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_run::policy::{Deny, Grants, Limits};
use skep_run::{Error, Isolation, JavaOptions, Jdk, Options, code};

use super::job::Batch;
use crate::cases::{Comparison, Content, folder};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn of(batch: &Batch) -> Result<Self, Error> {
        let (options, mut this) = (&batch.options, Self::default());
        let JavaOptions { home, libs, jvm_options, javac_options } = &options.java;
        let home = home.as_ref().map(|home| options.absolute(home));
        this.set("java", Jdk::find(home.as_deref()).ok().map(|jdk| jdk.version));
        this.set("compare", compare(batch.comparison));
        this.set("fail-fast", batch.fail_fast.then_some(true));
        this.set("isolation", (options.isolation != Isolation::Namespaces).then_some("landlock"));
        this.add_limits(&options.policy.limits);
        this.add_grants(options);
        this.digest("jvm-option", jvm_options);
        this.digest("javac-option", javac_options);
        this.digest("deny", &options.policy.deny_code);
        this.digest("allow", &options.policy.allow_code);
        this.digest("lib", checksums(&code::expand_wildcards(options, libs))?);
        // Its grants and limits are above. Only its rules and their tables are not.
        if !options.policy.rules.is_empty() {
            this.digest("policy", checksums(&options.policy.files)?);
        }
        Ok(this)
    }

    /// The options in which two differ, as they are typed.
    pub fn differences(&self, other: &Self) -> String {
        let mut names = Vec::from_iter(self.0.keys().chain(other.0.keys()));
        names.retain(|name| self.0.get(*name) != other.0.get(*name));
        names.sort();
        names.dedup();
        Vec::from_iter(names.iter().map(|name| format!("--{}", name.escape_debug()))).join(", ")
    }

    fn add_limits(&mut self, limits: &Limits) {
        let Limits {
            time,
            cpu,
            memory,
            disk,
            output,
            threads,
            bandwidth,
            compile_time,
            compile_memory,
        } = *limits;
        for (name, time) in [("time", time), ("cpu", cpu), ("compile-time", compile_time)] {
            self.set(name, time.map(|time| time.as_secs_f64()));
        }
        self.set("memory", memory.filter(|&memory| memory != Limits::DEFAULT_MEMORY));
        self.set("disk", disk.filter(|&disk| disk != Limits::DEFAULT_DISK));
        self.set("threads", threads.filter(|&threads| threads != Limits::DEFAULT_THREADS));
        self.set("output", output);
        self.set("bandwidth", bandwidth);
        self.set("compile-memory", compile_memory);
    }

    fn add_grants(&mut self, options: &Options) {
        let Grants { read, write, exec, native, env, list, net, listen } = &options.policy.grants;
        let Deny { read: unread, write: unwritten, net: unreached } = &options.policy.deny;
        for (name, paths) in [
            ("read", read),
            ("write", write),
            ("exec", exec),
            ("native", native),
            ("policy list", list),
            ("policy deny.read", unread),
            ("policy deny.write", unwritten),
        ] {
            let mut paths = Vec::from_iter(paths.iter().map(|path| options.absolute(path)));
            paths.sort();
            self.digest(name, paths.iter().map(|path| path.as_os_str().as_bytes()));
        }
        self.digest("net", net.iter().map(ToString::to_string));
        self.digest("policy deny.net", unreached.iter().map(ToString::to_string));
        self.digest("listen", listen.iter().map(ToString::to_string));
        let variable = |(name, value): &(OsString, Option<OsString>)| {
            let value = value.clone().or_else(|| std::env::var_os(name)).unwrap_or_default();
            [name.as_bytes(), value.as_bytes()].join(&b'=')
        };
        self.digest("env", env.iter().map(variable));
    }

    fn set(&mut self, name: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| (name.into(), value.to_string())));
    }

    /// For what is long, or may be secret.
    fn digest(&mut self, name: &str, items: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let mut hasher = None::<crc32fast::Hasher>;
        for item in items {
            let hasher = hasher.get_or_insert_default();
            hasher.update(item.as_ref());
            hasher.update(&[0]);
        }
        self.set(name, hasher.map(|hasher| format!("{:08x}", hasher.finalize())));
    }
}

fn compare(comparison: Comparison) -> Option<String> {
    Some(match comparison {
        Comparison::Whitespace => return None,
        Comparison::Exact => "exact".into(),
        Comparison::Float(tolerance) => format!("float {tolerance}"),
        Comparison::Kattis(flags) => {
            let tolerances = [flags.absolute_tolerance, flags.relative_tolerance];
            let [absolute, relative] = tolerances.map(|tolerance| tolerance.unwrap_or(-1.0));
            let (case, space) = (flags.case_sensitive, flags.space_change_sensitive);
            format!("kattis {case} {space} {absolute} {relative}")
        }
    })
}

/// Of each file's content, since a library may be replaced under its name, or moved.
fn checksums(paths: &[PathBuf]) -> Result<Vec<[u8; 4]>, Error> {
    let of_file = |path: &Path| {
        let bytes = std::fs::read(path).map_err(Error::reading(path))?;
        Ok::<_, Error>(crc32fast::hash(&bytes).to_be_bytes())
    };
    let mut all = Vec::new();
    for path in paths {
        let files = match path.is_dir() {
            true => folder::files_in(path)?.into_iter().map(|(_, file)| file).collect(),
            false => vec![Content::File(path.clone())],
        };
        for file in files {
            if let Content::File(path) = file {
                all.push(of_file(&path)?);
            }
        }
    }
    Ok(all)
}
