//! Grades a request, for a batch or for the server.

use skep_run::language::JUNIT;
use skep_run::request::Kind;
use skep_run::{Error, Project, Request, Runner};

use crate::cases::{Case, Comparison, Content, Judge};
use crate::files::{Files, Submission};
use crate::grader::Grader;
use crate::settings::Settings;

/// The grader and the submission of a request that has tests or cases, or is in the language `junit`.
pub fn prepare(
    runner: &Runner,
    request: &Request,
    comparison: Comparison,
    settings: Settings,
) -> Result<(Grader, Submission), Error> {
    let mut settings = Settings { main_class: request.main.clone(), ..settings };
    let mut files: Files = request.files.clone().into_iter().collect();
    let grader = match &request.kind {
        Kind::Cases(cases) => {
            let cases = cases.iter().map(|case| Case {
                name: case.name.clone(),
                input: Content::Bytes(case.stdin.clone()),
                args: case.args.clone(),
                expected: Some(Content::Bytes(case.expected.clone())),
                ..Case::default()
            });
            if request.limits.file_size.is_some() {
                return Err(Error::Usage("a limit on a file's size does not go with cases".into()));
            }
            settings.project = Project { files: Default::default(), ..request.project() };
            if !runner.languages().named(&request.language).is_ok_and(|it| it.is_java()) {
                let stack = request.limits.stack.map(|bytes| format!("-Xss{bytes}"));
                settings.options.java.jvm_options.extend(stack);
            }
            Grader::cases(runner, cases.collect(), Judge::Compare(comparison), settings)
        }
        Kind::Tests(tests) => Grader::junit(runner, tests.clone().into_iter().collect(), settings),
        Kind::Run | Kind::Check => {
            let is_test = |(name, bytes): &mut (String, Vec<u8>)| {
                name.ends_with(".java") && memchr::memmem::find(bytes, b"junit.").is_some()
            };
            settings.tests_are_program = true;
            Grader::junit(runner, files.extract_if(.., is_test).collect(), settings)
        }
    };
    Ok((grader?, Submission::new("", files)))
}

/// Whether the request is for a grader, and not a plain run or a check.
pub fn is_graded(request: &Request) -> bool {
    match request.kind {
        Kind::Tests(_) | Kind::Cases(_) => true,
        Kind::Run => request.language == JUNIT,
        Kind::Check => false,
    }
}
