//! Bytecode verification (JVMS 4.9 and 4.10), with HotSpot's verdicts.
//!
//! One interpreter of instructions over types, [`execute`], serves both type checking with stack
//! maps, [`check`], and type inference, [`infer`]. Classes are loaded only where HotSpot loads
//! them, since a missing one is an error there and only there.

mod assign;
mod check;
mod execute;
mod flow;
mod infer;
mod members;
mod operands;
mod order;
mod span;
mod stack_map;
mod subroutine;
mod types;
mod verifier;

use crate::error::ErrorKind::{ClassFormatError, LimitExceeded, VerifyError};
use crate::error::{Error, Result};
use crate::namespace::{Class, Declared, Namespace};
use types::Types;
use verifier::Verifier;

/// Verifies the methods of a loaded class.
pub fn class<'a>(namespace: &Namespace<'a>, class: Class<'a>) -> Result<()> {
    fault(namespace, class, &mut |_| {})
        .map_or(Ok(()), |Fault { error, method, offset, .. }| {
            Err(error.at(class.file.place(Some(&method), offset)))
        })
}

/// The classes that verifying a class loads.
pub fn loaded_for<'a>(namespace: &Namespace<'a>, class: Class<'a>) -> Vec<Class<'a>> {
    let mut loaded = Vec::new();
    fault(namespace, class, &mut |types| loaded.extend(types.all_loaded()));
    loaded
}

/// `done` is shown the types that each attempt met.
fn fault<'a>(
    namespace: &Namespace<'a>,
    class: Class<'a>,
    done: &mut dyn FnMut(&Types<'a>),
) -> Option<Fault<'a>> {
    let mut attempt = |inferring| first_fault(namespace, class, inferring, done);
    match class.file.version {
        ..50 => attempt(true),
        version => match attempt(false) {
            Some(fault) if version == 50 && fault.fails_over => attempt(true),
            fault => fault,
        },
    }
}

/// Why a method does not verify.
struct Fault<'a> {
    error: Error,
    method: Declared<'a>,
    offset: Option<usize>,
    /// Whether a class of version 50 gets a second chance, by inference.
    fails_over: bool,
}

/// The fault that HotSpot would meet first.
fn first_fault<'a>(
    namespace: &Namespace<'a>,
    class: Class<'a>,
    inferring: bool,
    done: &mut dyn FnMut(&Types<'a>),
) -> Option<Fault<'a>> {
    let bodies = class.methods().filter_map(|method| Some((method, class.file.code(&method)?)));
    let mut bodies = bodies.peekable();
    let mut verifier = Verifier::new(namespace, class, bodies.peek()?.1, inferring);
    let mut faults = Vec::new();
    for (method, code) in bodies {
        if let Err(error) = verifier.method(&method, code) {
            let fails_over =
                matches!(error.kind, VerifyError | ClassFormatError) && !verifier.final_error;
            let fault = Fault { error, method, offset: verifier.offset, fails_over };
            if fault.error.kind == LimitExceeded {
                return Some(fault);
            }
            faults.push(fault);
        }
    }
    done(&verifier.types);
    if !faults.is_sorted_by(|a, b| (a.error.kind, a.fails_over) == (b.error.kind, b.fails_over)) {
        let turns = order::turns(namespace, class);
        faults.sort_by_key(|fault| turns[usize::from(fault.method.position)]);
        if inferring {
            faults.reverse();
        }
    }
    faults.into_iter().next()
}
