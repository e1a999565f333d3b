//! Rewriting calls so that a hook hears of them first.
//!
//! Before each call that an [`Event`] names, the class calls `hook(String event, Object[] arguments)`
//! with primitives boxed. If the hook throws, the call is not made. A method reference is pointed
//! at a new private method that does the same, so a serialised one no longer deserialises.
//! Reflection, and calls that the JDK or a library makes, are not seen.
//!
//! ```no_run
//! use skep_class::rewrite::{Event, Rewriter};
//!
//! let delete = Event { name: "delete".into(), method: "java.io.File.delete".parse()?, with_receiver: true };
//! let rewriter = Rewriter::new("skep.Events", "emit", vec![delete]);
//! let changed: Option<Vec<u8>> = rewriter.class(&std::fs::read("Main.class")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod announce;
mod bytes;
mod constants;
mod handles;
mod job;
mod redirect;
mod relocate;

use rayon::prelude::*;

use crate::admit::{AdmitError, Admitted, Admitter, Rejection};
use crate::classes::View;
use crate::error::ErrorKind::LimitExceeded;
use crate::error::Result;
use crate::file::op::{INVOKEINTERFACE, INVOKESTATIC, INVOKEVIRTUAL};
use crate::file::pool::{MemberRef, tag};
use crate::file::reader::u4;
use crate::file::{ClassFile, Dialect, Key, Member, flags};
use crate::namespace::{Layer, Namespace};
use crate::text;
use bytes::{fit, put, put_sized};
use constants::Constants;
use job::Job;
pub use job::{Event, Rewriter};
pub use redirect::redirect;

/// A class of a guest, changed.
pub struct Rewritten {
    /// Such as `a/b/C.class`, wherever in a jar it lies.
    pub path: String,
    /// What it replaces, since several classes may have that path.
    pub original: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl Rewriter {
    /// The hook is a `public static void (String, Object[])` method of a public class, which is
    /// given by its binary name.
    pub fn new(hook_class: &str, hook_method: &str, events: Vec<Event>) -> Self {
        Rewriter {
            hook_class: text::internal(hook_class),
            hook_method: text::encode(hook_method).into(),
            events,
        }
    }

    /// Rewrites the classes of a guest that need it, leaving trusted code alone.
    ///
    /// A call through a subclass counts, as does a call of an overriding method. A call through
    /// a supertype does not, since it may not be of the method named.
    pub fn guest(
        &self,
        admitter: &Admitter,
        admitted: &Admitted,
    ) -> Result<Vec<Rewritten>, AdmitError> {
        admitter.with_namespace(admitted.guest(), View::Exhaustive, true, |namespace| {
            let classes: Vec<_> = namespace.own_classes().collect();
            let rewritten = classes.into_par_iter().filter_map(|id| {
                let class = namespace.parsed(id).ok()?;
                let bytes = match self.rewrite(class.file, Some(namespace)) {
                    Ok(bytes) => bytes?,
                    Err(error) if error.kind == LimitExceeded => {
                        return Some(Err(Rejection::Unchecked(error)));
                    }
                    // It will never run, since the JVM will refuse it too.
                    Err(_) => return None,
                };
                let path = format!("{}.class", text::decode(class.name()));
                Some(Ok(Rewritten { path, original: class.file.bytes.clone(), bytes }))
            });
            rewritten.collect()
        })
    }

    /// Rewrites one class, or returns `None` if it makes no such call. With no other class to
    /// consult, a call counts only by the class that it names.
    pub fn class(&self, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let file = ClassFile::parse(bytes.to_vec(), None, Dialect::ANY)
            .map_err(|malformed| malformed.error)?;
        self.rewrite(&file, None)
    }

    fn rewrite(&self, file: &ClassFile, namespace: Option<&Namespace>) -> Result<Option<Vec<u8>>> {
        let pool = file.pool();
        let events_of = |index| {
            if !matches!(pool.tag(index), tag::METHOD | tag::INTERFACE_METHOD) {
                return Vec::new();
            }
            let named = pool.member(index);
            let class =
                namespace.and_then(|namespace| namespace.load(Layer::Input, named.owner).ok());
            let covers = |event: &&Event| match namespace {
                Some(namespace) => event.method.covers(namespace, named, class),
                None => event.method.matches(named),
            };
            self.events.iter().filter(covers).collect()
        };
        let events: Vec<_> = (0..pool.count()).map(events_of).collect();
        if events.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let job =
            Job { rewriter: self, file, namespace, events, constants: Constants::after(file) };
        job.run().map(Some).map_err(|error| error.in_class(file.name()))
    }
}

impl Job<'_, '_> {
    fn run(mut self) -> Result<Vec<u8>> {
        let (bytes, layout) = (&self.file.bytes, &self.file.layout);
        let (mut methods, mut copied) = (Vec::new(), layout.methods + 2);
        for method in self.file.methods.iter() {
            let place = |error: crate::Error| error.at(self.file.place(Some(method), None));
            if let Some(body) = self.method(method).map_err(place)? {
                let start = method.code as usize;
                methods.extend(&bytes[copied..start - 4]);
                put_sized(&mut methods, &body);
                copied = start + u4(bytes, start - 4) as usize;
            }
        }
        methods.extend(&bytes[copied..layout.attributes]);
        let added = self.redirect_handles(&mut methods)?;

        let mut class = self.constants.finish();
        class.extend(&bytes[layout.pool_end..layout.methods]);
        put(&mut class, [fit(self.file.methods.len() + added, "methods")?]);
        class.extend(methods);
        class.extend(&bytes[layout.attributes..]);
        Ok(class)
    }

    /// As [`announcing`](Self::announcing). A bridge leaves out the events that its caller announces.
    fn method(&mut self, method: &Member) -> Result<Option<Vec<u8>>> {
        let Some((namespace, code)) =
            self.namespace.zip(self.file.code(method)).filter(|_| method.is(flags::BRIDGE))
        else {
            return self.announcing(method);
        };
        let (file, (name, descriptor)) = (self.file, self.file.signature(method));
        let is_announced = |event: &Event| {
            file.superclass().into_iter().chain(file.interfaces()).any(|owner| {
                let class = namespace.load(Layer::Input, owner).ok();
                let has = |class| namespace.resolve_method(class, Key::new(name, descriptor));
                class.and_then(has).is_some()
                    && event.method.covers(namespace, MemberRef { owner, name, descriptor }, class)
            })
        };
        let mut calls =
            code.instructions().filter(|it| matches!(it.opcode, INVOKEVIRTUAL..=INVOKEINTERFACE));
        let is_onwards = |&call: &u16| {
            self.events.get(usize::from(call)).is_some_and(|events| !events.is_empty())
                && file.pool().name(call) == name
        };
        let Some(call) =
            calls.find_map(|call| Some(call.index).filter(is_onwards)).map(usize::from)
        else {
            return self.announcing(method);
        };
        let all = self.events[call].clone();
        self.events[call].retain(|event| !is_announced(event));
        let body = self.announcing(method);
        self.events[call] = all;
        body
    }

    /// The new body of a method's `Code` attribute, if it needs one.
    fn announcing(&mut self, method: &Member) -> Result<Option<Vec<u8>>> {
        let Some(code) = self.file.code(method) else { return Ok(None) };
        let (mut insertions, mut locals, mut size) = (Vec::new(), 0, code.bytes.len());
        for call in code
            .instructions()
            .filter(|call| matches!(call.opcode, INVOKEVIRTUAL..=INVOKEINTERFACE))
        {
            if self.events.get(usize::from(call.index)).is_some_and(|events| !events.is_empty()) {
                let mut inserted = Vec::new();
                locals = locals.max(self.announce(
                    &mut inserted,
                    call.index,
                    call.opcode == INVOKESTATIC,
                    code.max_locals,
                )?);
                size = fit(size + inserted.len(), "bytes of code")?.into();
                insertions.push((call.offset, inserted));
            }
        }
        if insertions.is_empty() {
            return Ok(None);
        }
        let mut body = Vec::new();
        put(
            &mut body,
            [
                fit(code.max_stack + announce::STACK, "stack slots")?,
                fit(code.max_locals + locals, "locals")?,
            ],
        );
        relocate::code(&mut body, code, &insertions, self.file.version).map(|()| Some(body))
    }
}
