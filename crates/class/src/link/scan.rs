//! Every reference that one class makes, and where.

use std::ops::Range;

use foldhash::HashSet;

use super::Linker;
use super::reference::{Access, Reference, Referrer, Via};
use super::site::{Scan, Site};
use crate::capability::Capability;
use crate::error::ErrorKind;
use crate::file::code::{Code, Instruction};
use crate::file::op::*;
use crate::file::pool::{MemberRef, Pool, handle, tag};
use crate::file::{descriptor, flags};
use crate::limits;
use crate::namespace::{Class, Declared, Selection};
use crate::namespace::{ClassId, Layer};
use rayon::prelude::*;

pub(super) struct Scanner<'l, 'a> {
    pub linker: &'l Linker<'l, 'a>,
    pub from: Referrer<'a>,
    pub scan: Scan<'a>,
    pub pool: Pool<'a>,
    /// For each constant, its latest two uses and the references made for them.
    resolved: Vec<[Option<(Access, u32)>; 2]>,
    here: Site,
    /// The failures to link that are caught here, by their simple names.
    caught: Vec<&'a [u8]>,
    /// The class and string constants since the last reflective look-up.
    pub recent: Vec<u16>,
    followed: HashSet<Followed>,
    /// What is left of the allowance for following constants and reflection.
    pub indirect_steps: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Followed {
    Constant(u16),
    Bootstrap(u16),
}

impl<'a> Linker<'_, 'a> {
    /// Links and scans those of these classes that are not yet, on all cores if they are many.
    pub fn prepare(&self, classes: impl Iterator<Item = ClassId>) {
        const PARALLEL_FROM_CLASSES: usize = 8;
        let is_due =
            |&id: &ClassId| id.layer != Layer::Platform && self.scans.get(id).get().is_none();
        let mut due: Vec<_> = classes.filter(is_due).collect();
        // A set lists a jar's entries last to first, and reading is faster in the file's order.
        due.sort_unstable_by(|a, b| b.cmp(a));
        due.dedup();
        if due.len() >= PARALLEL_FROM_CLASSES {
            due.into_par_iter().for_each(|id| {
                _ = self.namespace.link(id);
                _ = self.namespace.parsed(id).map(|class| self.scan(class));
            });
        }
    }

    /// What a class refers to, and where.
    pub fn scan(&self, class: Class<'a>) -> &Scan<'a> {
        self.scans.get(class.id).get_or_init(|| Box::new(Scan::of(self, class)))
    }
}

impl<'a> Scan<'a> {
    pub(super) fn of(linker: &Linker<'_, 'a>, class: Class<'a>) -> Self {
        let pool = class.file.pool();
        let mut scanner = Scanner {
            linker,
            from: Referrer { class, loaded: linker.namespace.define(class.id).is_ok() },
            scan: Scan::default(),
            pool,
            resolved: vec![[None; 2]; pool.count().into()],
            here: Site::default(),
            caught: Vec::new(),
            recent: Vec::new(),
            followed: HashSet::default(),
            indirect_steps: limits::INDIRECT_STEPS_PER_BYTE * class.file.bytes.len(),
        };
        scanner.scan.references.reserve(usize::from(pool.count()) / 5);
        scanner.inheritance();
        class.methods().for_each(|method| scanner.method(method));
        scanner.scan
    }

    /// Every site, with its reference.
    pub fn uses(&self) -> impl Iterator<Item = (Site, &Reference<'a>)> {
        self.uses_in(0..self.sites.len())
    }

    pub fn uses_of(&self, method: u16) -> impl Iterator<Item = (Site, &Reference<'a>)> {
        let start =
            |method| self.methods.get(method).map_or(self.sites.len(), |&start| start as usize);
        self.uses_in(start(method.into())..start(usize::from(method) + 1))
    }

    fn uses_in(&self, range: Range<usize>) -> impl Iterator<Item = (Site, &Reference<'a>)> {
        self.sites[range].iter().map(|&site| (site, &self.references[site.reference as usize]))
    }
}

impl<'a> Scanner<'_, 'a> {
    /// Records a reference at the current site.
    pub fn add(&mut self, reference: Reference<'a>) -> u32 {
        self.scan.has_failing |= reference.problem.is_some();
        self.scan.has_capable |= !reference.capabilities.is_empty();
        self.scan.references.push(reference);
        self.repeat(self.scan.references.len() as u32 - 1)
    }

    fn repeat(&mut self, reference: u32) -> u32 {
        let problem = || self.scan.references[reference as usize].problem.as_ref();
        let guarded = self.here.guarded
            && problem()
                .is_none_or(|error| self.caught.iter().any(|name| catches(name, error.kind)));
        self.scan.sites.push(Site { reference, guarded, ..self.here });
        reference
    }

    fn method(&mut self, method: Declared<'a>) {
        self.scan.methods.push(self.scan.sites.len() as u32);
        self.here =
            Site { method: Some(method.position), offset: None, guarded: false, ..self.here };
        if method.is(flags::NATIVE) {
            let mut declaration = Reference::new(Access::Mention, Via::Code, method.named());
            declaration.capabilities.add(Capability::Native);
            self.add(declaration);
        }
        let Some(code) = method.class.file.code(&method) else { return };
        self.recent.clear();
        // A crafted class could make every method follow all of a vast web of constants. Past the
        // allowance, each is followed only once more: paths may be lost, but no reference is.
        if self.indirect_steps > 0 {
            self.followed.clear();
        }
        let guards = self.guards(code);
        for instruction in code.instructions() {
            if matches!(instruction.opcode, LDC..=LDC2_W | GETSTATIC..) {
                self.here.offset = Some(instruction.offset as u16);
                let around = guards.iter().filter(|(range, _)| range.contains(&instruction.offset));
                self.caught.clear();
                self.caught.extend(around.map(|&(_, name)| name));
                self.here.guarded = !self.caught.is_empty();
                self.instruction(instruction);
            }
        }
    }

    /// The ranges in which the code catches a failure to link, and which one.
    fn guards(&self, code: Code) -> Vec<(Range<usize>, &'a [u8])> {
        const MOST: usize = 64;
        let name = |class| self.pool.class(class).strip_prefix(b"java/lang/").unwrap_or_default();
        let expects_failure = |class| {
            matches!(
                name(class),
                b"Error"
                    | b"LinkageError"
                    | b"NoClassDefFoundError"
                    | b"IncompatibleClassChangeError"
                    | b"NoSuchFieldError"
                    | b"NoSuchMethodError"
                    | b"AbstractMethodError"
                    | b"IllegalAccessError"
            )
        };
        let guards =
            code.handlers().filter(|handler| handler.class != 0 && expects_failure(handler.class));
        guards.take(MOST).map(|handler| (handler.start..handler.end, name(handler.class))).collect()
    }

    /// The code may not verify, so no operand is trusted.
    fn instruction(&mut self, Instruction { opcode, index, .. }: Instruction) {
        match (opcode, self.pool.tag(index)) {
            (LDC..=LDC2_W, kind) => {
                if matches!(kind, tag::CLASS | tag::STRING) {
                    self.recent.push(index);
                }
                if kind >= tag::METHOD_HANDLE || kind == tag::CLASS {
                    self.constant(index);
                }
            }
            (INVOKEDYNAMIC, tag::INVOKE_DYNAMIC) => {
                self.constant(index);
                self.lambda(index);
            }
            (NEW, tag::CLASS) => self.refer(index, Access::New),
            (ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY, tag::CLASS) => {
                self.refer(index, Access::Mention)
            }
            (GETSTATIC, tag::FIELD) => self.refer(index, Access::GetStatic),
            (PUTSTATIC, tag::FIELD) => self.refer(index, Access::PutStatic),
            (GETFIELD, tag::FIELD) => self.refer(index, Access::GetField),
            (PUTFIELD, tag::FIELD) => self.refer(index, Access::PutField),
            (INVOKEVIRTUAL..=INVOKEINTERFACE, tag::METHOD | tag::INTERFACE_METHOD) => {
                let access = match opcode {
                    INVOKESPECIAL => Access::Special,
                    INVOKESTATIC => Access::Static,
                    _ => Access::Virtual,
                };
                self.refer(index, access);
                if !self.recent.is_empty() {
                    self.reflect(index);
                }
            }
            _ => {}
        }
    }

    /// A lambda has only the method that its interface had when it was compiled.
    fn lambda(&mut self, index: u16) {
        let (namespace, pool, class) = (self.linker.namespace, self.pool, self.from.class);
        let (bootstrap, arguments) = class.file.bootstrap(pool.first(index));
        if pool.member(pool.handle(bootstrap).1).owner != b"java/lang/invoke/LambdaMetafactory" {
            return;
        }
        let result =
            descriptor::class(descriptor::parameters(pool.text(pool.descriptor(index))).result());
        let interface = result.and_then(|name| namespace.load(class.id.layer, name).ok());
        let Some(interface) = interface.filter(|it| !it.is_platform() && it.is_interface()) else {
            return;
        };
        let types = arguments
            .take(limits::UNIMPLEMENTED_METHODS)
            .filter(|&it| pool.tag(it) == tag::METHOD_TYPE);
        let (name, types) = (pool.name(index), Vec::from_iter(types.map(|it| pool.class(it))));
        let object = namespace.superclass(interface);
        for method in namespace.ancestry(interface).flat_map(Class::methods) {
            if self.scan.incomplete.len() == limits::UNIMPLEMENTED_METHODS {
                return;
            }
            let key = method.key();
            if method.is(flags::ABSTRACT)
                && !(key.name == name && types.contains(&key.descriptor))
                && object.is_none_or(|object| object.method(key).is_none())
                && matches!(namespace.select(interface, method), Selection::Abstract)
            {
                self.scan.incomplete.push((self.here, interface, method));
            }
        }
    }

    fn refer(&mut self, index: u16, access: Access) {
        let known = self.resolved[usize::from(index)];
        if let Some((_, reference)) =
            known.into_iter().flatten().find(|&(other, _)| other == access)
        {
            self.repeat(reference);
            return;
        }
        let reference = self.resolve(index, access, Via::Code);
        self.resolved[usize::from(index)] = [Some((access, reference)), known[0]];
    }

    fn resolve(&mut self, index: u16, access: Access, via: Via) -> u32 {
        let kind = self.pool.tag(index);
        let named = match kind {
            tag::CLASS => MemberRef::class(self.pool.class(index)),
            _ => self.pool.member(index),
        };
        self.add(self.linker.resolve(
            self.from,
            Reference::new(access, via, named),
            kind == tag::INTERFACE_METHOD,
        ))
    }

    /// Follows a constant through its method handles, bootstrap methods and their arguments.
    fn constant(&mut self, index: u16) {
        if self.pool.tag(index) == tag::CLASS {
            return self.refer(index, Access::Mention);
        }
        let (file, pool, mut pending) = (self.from.class.file, self.pool, vec![index]);
        while let Some(index) = pending.pop() {
            self.indirect_steps = self.indirect_steps.saturating_sub(1);
            match pool.tag(index) {
                _ if !self.followed.insert(Followed::Constant(index)) => {}
                tag::CLASS => self.refer(index, Access::Mention),
                tag::METHOD_HANDLE => self.handle(index),
                tag::METHOD_TYPE => self.mention_types(pool.class(index)),
                tag::DYNAMIC | tag::INVOKE_DYNAMIC => {
                    self.mention_types(pool.text(pool.descriptor(index)));
                    if self.followed.insert(Followed::Bootstrap(pool.first(index))) {
                        let (method, arguments) = file.bootstrap(pool.first(index));
                        pending.extend(arguments);
                        match pool.handle(method) {
                            (handle::STATIC, member) if is_compilers(pool.member(member)) => {
                                self.resolve(member, Access::Static, Via::Compiler);
                            }
                            _ => pending.push(method),
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn handle(&mut self, index: u16) {
        let (kind, member) = self.pool.handle(index);
        if kind == handle::NEW {
            self.refer(self.pool.first(member), Access::New);
        }
        let access = match kind {
            handle::GET_FIELD => Access::GetField,
            handle::GET_STATIC => Access::GetStatic,
            handle::PUT_FIELD => Access::PutField,
            handle::PUT_STATIC => Access::PutStatic,
            handle::STATIC => Access::Static,
            handle::SPECIAL | handle::NEW => Access::Special,
            _ => Access::Virtual,
        };
        self.refer(member, access);
    }

    /// Resolving a method type loads every class in it.
    fn mention_types(&mut self, descriptor: &'a [u8]) {
        for owner in descriptor::classes(descriptor) {
            self.indirect_steps = self.indirect_steps.saturating_sub(1);
            let mention = Reference::new(Access::Mention, Via::Compiler, MemberRef::class(owner));
            let mention = self.linker.resolve(self.from, mention, false);
            if mention.class.is_none() || mention.problem.is_some() {
                self.add(mention);
                return;
            }
        }
    }
}

/// Whether a handler for the error of this simple name catches one of `kind`.
fn catches(name: &[u8], kind: ErrorKind) -> bool {
    use ErrorKind::*;
    let is_a_change = matches!(
        kind,
        NoSuchFieldError
            | NoSuchMethodError
            | AbstractMethodError
            | IllegalAccessError
            | InstantiationError
    );
    matches!(name, b"Error" | b"LinkageError")
        || name == format!("{kind:?}").as_bytes()
        || name == b"IncompatibleClassChangeError" && is_a_change
}

/// Whether compilers use this bootstrap method for ordinary code. It calls only its arguments.
pub fn is_compilers(MemberRef { owner, name, .. }: MemberRef) -> bool {
    match owner.strip_prefix(b"java/lang/").unwrap_or_default() {
        b"invoke/LambdaMetafactory" | b"invoke/StringConcatFactory" => true,
        b"runtime/ObjectMethods" | b"runtime/SwitchBootstraps" => true,
        b"invoke/ConstantBootstraps" => {
            matches!(name, b"invoke" | b"primitiveClass" | b"enumConstant")
        }
        _ => false,
    }
}
