//! The code that tells the hook of a call.
//!
//! It has no jumps, leaves the stack as it found it, and uses only new locals, so every frame of
//! the method's stack map stays true.

use super::bytes::{fit, put};
use super::job::Job;
use crate::error::Result;
use crate::file::op::*;
use crate::file::pool::{MemberRef, tag};
use crate::file::{CONSTRUCTOR, OBJECT, descriptor};
use crate::text;

/// The most that it adds to the stack: the name, the array twice, an index and a `long`.
pub const STACK: usize = 6;

const HOOK: &[u8] = b"(Ljava/lang/String;[Ljava/lang/Object;)V";

/// A value in a local.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    slot: usize,
    descriptor: &'a [u8],
}

/// Gives each of these types the next locals from `first`, and says where they end.
pub fn locals<'a>(types: impl Iterator<Item = &'a [u8]>, first: usize) -> (Vec<Local<'a>>, usize) {
    let mut end = first;
    let place = |descriptor: &'a [u8]| {
        let slot = end;
        end += if matches!(descriptor, b"J" | b"D") { 2 } else { 1 };
        Local { slot, descriptor }
    };
    (types.map(place).collect(), end)
}

/// The place of a type in a family of opcodes, such as that of `iload`.
pub fn family(descriptor: &[u8]) -> u8 {
    match descriptor[0] {
        b'J' => 1,
        b'F' => 2,
        b'D' => 3,
        b'L' | b'[' => 4,
        b'V' => 5,
        _ => 0,
    }
}

impl Local<'_> {
    /// Appends a load or a store, given the opcode for an `int`.
    pub fn access(self, out: &mut Vec<u8>, for_int: u8) -> Result<()> {
        let opcode = for_int + family(self.descriptor);
        match fit(self.slot, "locals")?.to_be_bytes() {
            [0, slot] => out.extend([opcode, slot]),
            [high, low] => out.extend([WIDE, opcode, high, low]),
        }
        Ok(())
    }
}

pub fn instruction(out: &mut Vec<u8>, opcode: u8, operand: u16) {
    out.push(opcode);
    put(out, [operand]);
}

impl Job<'_, '_> {
    /// Appends the code that goes before a call of `method`, and says how many locals it takes.
    pub(super) fn announce(
        &mut self,
        out: &mut Vec<u8>,
        method: u16,
        is_static: bool,
        first_local: usize,
    ) -> Result<usize> {
        let named = self.file.pool().member(method);
        let events = self.events[usize::from(method)].clone();
        let has_receiver = !is_static
            && named.name != CONSTRUCTOR
            && events.iter().any(|event| event.with_receiver);
        let receiver = has_receiver.then_some(&b"Ljava/lang/Object;"[..]);
        let (spilled, end) = locals(
            receiver.into_iter().chain(descriptor::parameters(named.descriptor)),
            first_local,
        );

        spilled.iter().rev().try_for_each(|local| local.access(out, ISTORE))?;
        for event in events {
            let told = &spilled[usize::from(has_receiver && !event.with_receiver)..];
            self.call_hook(out, &event.name, told)?;
        }
        for local in &spilled {
            local.access(out, ILOAD)?;
            if descriptor::primitive(local.descriptor).is_none() {
                // Or the local would keep the object alive.
                out.push(ACONST_NULL);
                local.access(out, ISTORE)?;
            }
        }
        Ok(end - first_local)
    }

    fn call_hook(&mut self, out: &mut Vec<u8>, event: &str, arguments: &[Local]) -> Result<()> {
        instruction(out, LDC_W, self.constants.named(tag::STRING, &text::encode(event))?);
        instruction(out, SIPUSH, arguments.len() as u16);
        instruction(out, ANEWARRAY, self.constants.named(tag::CLASS, OBJECT)?);
        for (position, argument) in arguments.iter().enumerate() {
            out.push(DUP);
            instruction(out, SIPUSH, position as u16);
            argument.access(out, ILOAD)?;
            if let Some(primitive) = descriptor::primitive(argument.descriptor) {
                let descriptor =
                    format!("({})L{};", char::from(primitive.letter), primitive.wrapper);
                let boxing = MemberRef {
                    owner: primitive.wrapper.as_bytes(),
                    name: b"valueOf",
                    descriptor: descriptor.as_bytes(),
                };
                instruction(out, INVOKESTATIC, self.constants.method(tag::METHOD, boxing)?);
            }
            out.push(AASTORE);
        }
        let hook = MemberRef {
            owner: &self.rewriter.hook_class,
            name: &self.rewriter.hook_method,
            descriptor: HOOK,
        };
        instruction(out, INVOKESTATIC, self.constants.method(tag::METHOD, hook)?);
        Ok(())
    }
}
