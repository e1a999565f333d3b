//! Admission: the checks that a guest's code must pass before a cell is given it.

use std::borrow::Cow;

use skep_class::admit::{self, AdmitError, Admitter, Denials, Guest, Rejection};
use skep_jvm::Spec;
use skep_policy::Policy;

use crate::{Code, Error, Part, Remedy, calls};

/// JVM options that bring classes which admission cannot see, or that turn verification off.
/// With one of these, only the JVM can say whether the main class loads.
const UNSEEN: [&str; 7] = [
    "--module-path",
    "--patch-module",
    "--upgrade-module-path",
    "-Xbootclasspath",
    "-javaagent",
    "-Xverify:none",
    "-XX:-BytecodeVerification",
];

/// Code that has passed. A cell is given these very bytes, never the files that they came from.
pub struct Admitted<'c> {
    code: Cow<'c, Code>,
    /// What the user should know of its admission.
    pub notes: Vec<String>,
    /// A property that a template has fixed, and that the code names. It may set it, as some
    /// programs do for the older sort, and only a cold JVM would then behave as `java` does.
    pub(crate) own_property: Option<String>,
}

pub(crate) fn admit<'c>(
    code: &'c Code,
    main_class: &str,
    spec: &Spec,
    policy: &Policy,
) -> Result<Admitted<'c>, Error> {
    // Any other role's main class is skep's own.
    let main_class = (spec.role == skep_jvm::Role::Run).then_some(main_class);
    admit_parts(code, main_class, spec, policy, |_| false)
}

/// The denials spare the parts that `is_trusted` picks by position, such as a course's tests.
pub fn admit_parts<'c>(
    code: &'c Code,
    main_class: Option<&str>,
    spec: &Spec,
    policy: &Policy,
    is_trusted: impl Fn(usize) -> bool,
) -> Result<Admitted<'c>, Error> {
    let is_unseen = |option: &String| UNSEEN.iter().any(|name| option.starts_with(name));
    let mut guest = Guest::new(main_class.filter(|_| !spec.options.iter().any(is_unseen)))
        .watching(&skep_jvm::FIXED_BY_WARM_UP);
    // A protocol runs for days, far from its author, so no class is left to fail when first used.
    if spec.role == skep_jvm::Role::Protocol {
        guest = guest.with_trusted(admit::Code::Files(spec.role.class_files().collect())).whole();
    }
    for (position, part) in code.parts.iter().enumerate() {
        guest = match is_trusted(position) {
            true => guest.with_trusted(part.as_code()),
            false => guest.with(part.as_code()),
        };
    }
    let (admitter, denials) = (admitter(spec), denials(policy)?);
    let admitted = admitter.admit(guest, &denials)?;
    let idle = admitter.idle_patterns(&admitted, &denials)?.into_iter();
    let why = "names nothing in the JDK, the libraries or the guest, and so denies nothing";
    let mut notes: Vec<_> = idle.map(|pattern| format!("{pattern:?} {why}")).collect();
    let code = match policy.rules.calls.is_empty() {
        true => Cow::Borrowed(code),
        false => Cow::Owned(calls::rewrite(code, &admitter, &admitted, &policy.rules, &mut notes)?),
    };
    Ok(Admitted { code, notes, own_property: admitted.watched_property().map(String::from) })
}

pub fn denials(policy: &Policy) -> Result<Denials, Error> {
    Denials::new(&policy.deny_code, &policy.allow_code)
        .map_err(|error| Error::Usage(error.to_string()))
}

pub fn admitter(spec: &Spec) -> Admitter {
    let cache = crate::cache_folder().map(|folder| folder.join("admission"));
    Admitter::new(&spec.jdk.home, spec.libs.clone(), cache)
}

impl Admitted<'_> {
    pub fn code(&self) -> &Code {
        &self.code
    }
}

impl Part {
    pub fn as_code(&self) -> admit::Code<'_> {
        match self {
            Part::Jar { name, bytes } => admit::Code::Jar { name, bytes },
            Part::Files(files) => admit::Code::Files(
                files.iter().map(|(path, bytes)| (&path[..], &bytes[..])).collect(),
            ),
        }
    }
}

impl From<AdmitError> for Error {
    fn from(error: AdmitError) -> Self {
        match error {
            AdmitError::Refused(missing @ Rejection::NoMainClass(_)) => {
                Error::NotFound(missing.to_string())
            }
            AdmitError::Refused(Rejection::Denied { denial, implied: true, target, path }) => {
                let refusal = Rejection::Denied { denial, implied: false, target, path };
                let why = "classes defined at run time would escape the check";
                Error::Rejected(format!("{refusal}\n{why}")).advised(Remedy::AllowClassLoaders)
            }
            AdmitError::Refused(refusal) => Error::Rejected(refusal.to_string()),
            AdmitError::Failed(failure) => Error::Usage(failure.to_string()),
        }
    }
}
