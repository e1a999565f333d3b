//! Method references, which have no call site: each is pointed at a new method that has one.

use foldhash::HashMap;

use super::announce::{self, family, instruction, locals};
use super::bytes::{fit, put, put_sized};
use super::job::Job;
use crate::error::{ErrorKind::LimitExceeded, Result};
use crate::file::flags::{INTERFACE, PRIVATE, STATIC, SYNTHETIC};
use crate::file::op::*;
use crate::file::pool::{MemberRef, handle, tag};
use crate::file::{Key, descriptor};
use crate::link::is_compilers;

impl Job<'_, '_> {
    /// Appends the new methods, and says how many there are.
    pub(super) fn redirect_handles(&mut self, methods: &mut Vec<u8>) -> Result<usize> {
        let (pool, in_interface) = (self.file.pool(), self.file.is(INTERFACE));
        let (mut receivers, mut added) = (HashMap::default(), 0);
        for index in (1..pool.count()).filter(|&index| pool.tag(index) == tag::METHOD_HANDLE) {
            let (kind, member) = pool.handle(index);
            if self.events[usize::from(member)].is_empty() || is_compilers(pool.member(member)) {
                continue;
            }
            LimitExceeded.unless(
                !in_interface || self.file.version >= 52,
                "so old an interface cannot be given a method",
            )?;
            let named = pool.member(member);
            let owner =
                class_type(if kind == handle::SPECIAL { self.file.name() } else { named.owner });
            let descriptor = match kind {
                handle::STATIC => named.descriptor.to_vec(),
                handle::NEW => [&named.descriptor[..named.descriptor.len() - 1], &owner].concat(),
                _ => [b"(", &receivers.entry(index).or_insert(owner)[..], &named.descriptor[1..]]
                    .concat(),
            };
            let mut name = format!("event$skep${index}").into_bytes();
            while self.file.methods.position(pool, Key::new(&name, &descriptor)).is_some() {
                name.push(b'$');
            }
            let forwarder =
                MemberRef { owner: self.file.name(), name: &name, descriptor: &descriptor };
            self.forward(methods, forwarder, kind, member)?;
            let forwarder = self.constants.method(
                if in_interface { tag::INTERFACE_METHOD } else { tag::METHOD },
                forwarder,
            )?;
            self.constants.patch(
                pool.offset(index),
                &[&[handle::STATIC], &forwarder.to_be_bytes()[..]].concat(),
            );
            added += 1;
        }
        self.widen_captures(&receivers).map(|()| added)
    }

    /// Appends a method that announces a call and then makes it.
    fn forward(
        &mut self,
        methods: &mut Vec<u8>,
        forwarder: MemberRef,
        kind: u8,
        member: u16,
    ) -> Result<()> {
        let mut code = Vec::new();
        if kind == handle::NEW {
            instruction(&mut code, NEW, self.file.pool().first(member));
            code.push(DUP);
        }
        let parameters = descriptor::parameters(forwarder.descriptor);
        let (arguments, slots) = locals(parameters.clone(), 0);
        arguments.iter().try_for_each(|argument| argument.access(&mut code, ILOAD))?;
        let spilled = self.announce(&mut code, member, kind == handle::STATIC, slots)?;
        let opcode = match kind {
            handle::VIRTUAL => INVOKEVIRTUAL,
            handle::STATIC => INVOKESTATIC,
            handle::INTERFACE => INVOKEINTERFACE,
            _ => INVOKESPECIAL,
        };
        instruction(&mut code, opcode, member);
        if opcode == INVOKEINTERFACE {
            code.extend([slots as u8, 0]);
        }
        code.push(IRETURN + family(parameters.result()));

        let mut body = Vec::new();
        put(
            &mut body,
            [fit(2 + slots + announce::STACK, "stack slots")?, fit(slots + spilled, "locals")?],
        );
        put_sized(&mut body, &code);
        let (handlers, code_attributes, method_attributes) = (0, 0, 1);
        put(&mut body, [handlers, code_attributes]);
        let (name, descriptor) =
            (self.constants.text(forwarder.name)?, self.constants.text(forwarder.descriptor)?);
        put(
            methods,
            [
                PRIVATE | STATIC | SYNTHETIC,
                name,
                descriptor,
                method_attributes,
                self.constants.text(b"Code")?,
            ],
        );
        put_sized(methods, &body);
        Ok(())
    }

    /// In `x::m`, the type of `x` may be a subtype of the method's class. Once `x` is a parameter
    /// rather than a receiver, `LambdaMetafactory` wants the two to be equal.
    fn widen_captures(&mut self, receivers: &HashMap<u16, Vec<u8>>) -> Result<()> {
        let pool = self.file.pool();
        for site in (1..pool.count()).filter(|&index| pool.tag(index) == tag::INVOKE_DYNAMIC) {
            let (bootstrap, mut arguments) = self.file.bootstrap(pool.first(site));
            let descriptor = pool.text(pool.descriptor(site));
            if pool.member(pool.handle(bootstrap).1).owner == b"java/lang/invoke/LambdaMetafactory"
                && let Some(receiver) =
                    arguments.nth(1).and_then(|implementation| receivers.get(&implementation))
                && let Some(captured) = descriptor::parameters(descriptor).next()
            {
                let widened = [b"(", &receiver[..], &descriptor[1 + captured.len()..]].concat();
                let name_and_type = self.constants.name_and_type(pool.name(site), &widened)?;
                self.constants.patch(pool.offset(site) + 2, &name_and_type.to_be_bytes());
            }
        }
        Ok(())
    }
}

/// The descriptor of a class or an array, given its name.
fn class_type(name: &[u8]) -> Vec<u8> {
    if name.starts_with(b"[") { name.into() } else { [b"L", name, b";"].concat() }
}
