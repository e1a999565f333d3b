//! The body of a request to run, test or check.

use skep_run::Request;
use skep_run::request::{Invalid, Kind};

use crate::execute::Executor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Run,
    Test,
    Check,
}

pub fn read(
    verb: Verb,
    body: &[u8],
    owner: String,
    executor: &Executor,
) -> Result<Request, Invalid> {
    let mut request = Request { owner, ..Request::from_json(body, executor.languages())? };
    match (verb, request.kind == Kind::Run) {
        (Verb::Run, true) | (Verb::Test, false) => {}
        (Verb::Check, true) => request.kind = Kind::Check,
        (Verb::Test, true) => {
            return Err(Invalid::new("cases", "give `tests`, `cases` or `expected`"));
        }
        (_, false) => {
            return Err(Invalid::new("cases", "`tests`, `cases` and `expected` are for /v1/test"));
        }
    }
    request.limits.check(&executor.ceiling())?;
    executor.vet(&request).map(|()| request)
}
