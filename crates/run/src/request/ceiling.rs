//! What a request may change: it lowers limits, and picks options from two short lists.

use std::fmt::Display;

use skep_policy::Limits;
use skep_text::units::{self, show_duration, show_size};

use super::model::{Invalid, Kind, Request, Wanted};
use crate::Options;
use crate::buffers::keep_buffers;
use crate::language::Languages;

/// Each stack size needs a template of its own, so there are few. The first is the JVM's default.
const STACKS: [u64; 4] = [1 << 20, 8 << 20, 64 << 20, 256 << 20];
const LOCALE_BYTES: usize = 64;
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

impl Request {
    /// The operator's options, as this request changes them. A limit above theirs is lowered.
    pub fn options(&self, ceiling: &Options, languages: &Languages) -> Result<Options, Invalid> {
        self.check_shape()?;
        let language =
            languages.named(&self.language).map_err(|why| Invalid::new("language", why))?;
        let mut options = ceiling.clone();
        options.owner.clone_from(&self.owner);
        options.policy.limits = self.limits.lower(ceiling.policy.limits);
        options.policy.grants.net.retain(|_| !self.without_network);
        if let Some(locale) = &self.locale {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.@".contains(&byte);
            if !(1..=LOCALE_BYTES).contains(&locale.len()) || !locale.bytes().all(is_plain) {
                return Err(Invalid::new("locale", "write a locale like de_DE or pt_BR.UTF-8"));
            }
            let env = &mut options.policy.grants.env;
            env.retain(|(name, _)| name != "LANG" && !name.as_encoded_bytes().starts_with(b"LC_"));
            env.push(("LANG".into(), Some(locale.into())));
        }
        if !language.is_java() {
            let java_only = [
                ("jvm_options", !self.jvm_options.is_empty()),
                ("main", self.main.is_some()),
                ("require_return", self.require_return),
                ("language", matches!(self.kind, Kind::Check | Kind::Tests(_))),
            ];
            if self.kind != Kind::Run || self.buffers_output {
                keep_buffers(&mut options.policy);
            }
            let title = language.title();
            return match java_only.into_iter().find(|(_, is_given)| *is_given) {
                Some((field, _)) => Err(Invalid::new(
                    field,
                    format!("this request is for Java, and not for {title}"),
                )),
                None if !language.has_compiler() && !self.compiler_options.is_empty() => {
                    Err(Invalid::new("compiler_options", format!("{title} has no compiler")))
                }
                None => Ok(options),
            };
        }
        if self.limits.memory.is_some_and(|memory| memory < skep_jvm::MIN_MEMORY) {
            let why = format!("a JVM needs {} MiB of memory", skep_jvm::MIN_MEMORY >> 20);
            return Err(Invalid::new("limits.memory", why));
        }
        // The operator's come last, and so win.
        let own = jvm_options(self).map_err(|why| Invalid::new("jvm_options", why))?;
        options.java.jvm_options.splice(..0, own);
        let own = javac_options(&self.compiler_options);
        let own = own.map_err(|why| Invalid::new("compiler_options", why))?;
        options.java.javac_options.splice(..0, own);
        let encoding = options.source_encoding();
        options.encoding =
            encoding.map_err(|why| Invalid::new("compiler_options", why.to_string()))?;
        Ok(options)
    }
}

impl Wanted {
    /// Refuses a limit that is above the ceiling's, for callers who must get what they ask for.
    pub fn check(&self, ceiling: &Limits) -> Result<(), Invalid> {
        fn check<T: Copy + Ord + Default, S: Display>(
            field: &'static str,
            (wanted, most): (Option<T>, Option<T>),
            show: fn(T) -> S,
        ) -> Result<(), Invalid> {
            match wanted.zip(most) {
                Some((wanted, most)) if wanted > most || wanted == T::default() => {
                    let most = show(most);
                    let why = format!(
                        "{field} must be above 0, and no more than {most}: a job can only lower a limit"
                    );
                    Err(Invalid::new(field, why))
                }
                _ => Ok(()),
            }
        }
        let compile_time = (self.compile_time, Some(ceiling.compile_time()));
        check("limits.time", (self.time, ceiling.time), show_duration)?;
        check("limits.cpu", (self.cpu, ceiling.cpu.or(ceiling.time)), show_duration)?;
        check("limits.compile_time", compile_time, show_duration)?;
        check("limits.memory", (self.memory, Some(ceiling.memory())), show_size)?;
        check("limits.disk", (self.disk, Some(ceiling.disk())), show_size)?;
        check("limits.output", (self.output, ceiling.output), show_size)?;
        check("limits.threads", (self.threads, Some(ceiling.threads())), |count| count)?;
        check("limits.stack", (self.stack, STACKS.last().copied()), show_size)?;
        check("limits.file_size", (self.file_size, Some(ceiling.disk())), show_size)
    }

    pub fn lower(&self, ceiling: Limits) -> Limits {
        fn least<T: Ord>(ceiling: Option<T>, wanted: Option<T>) -> Option<T> {
            ceiling.into_iter().chain(wanted).min()
        }
        Limits {
            time: least(ceiling.time, self.time),
            cpu: least(ceiling.cpu, self.cpu),
            compile_time: least(Some(ceiling.compile_time()), self.compile_time),
            memory: least(Some(ceiling.memory()), self.memory),
            disk: least(Some(ceiling.disk()), self.disk),
            output: least(ceiling.output, self.output),
            threads: least(Some(ceiling.threads()), self.threads),
            ..ceiling
        }
    }
}

fn jvm_options(request: &Request) -> Result<Vec<String>, String> {
    let (mut assertions, mut preview, mut stack) = (None, false, request.limits.stack);
    let mut options = Vec::new();
    for option in &request.jvm_options {
        let is_own_property = |text: &str| {
            let name = text.split('=').next().unwrap_or_default();
            !name.is_empty() && !name.starts_with("skep.") && !skep_jvm::is_read_at_start(name)
        };
        match option.as_str() {
            "-ea" | "-enableassertions" => assertions = Some("-ea"),
            "-da" | "-disableassertions" => assertions = Some("-da"),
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
    options.extend(assertions.map(String::from));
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
            "-encoding" => {
                options.extend([name.into(), value().into()]);
                true
            }
            // All of a job's classes and jars are on its class path.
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
                 {}, --release, -source, -target and -encoding",
                JAVAC_FLAGS.join(", ")
            ));
        }
    }
    Ok(options)
}
