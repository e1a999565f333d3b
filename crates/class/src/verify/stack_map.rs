//! Reading `StackMapTable` (JVMS 4.7.4).

use super::span::Span;
use super::types::Type;
use super::verifier::MapFrame;
use super::verifier::Verifier;
use crate::error::ErrorKind::{ClassFormatError, VerifyError};
use crate::error::Result;
use crate::file::pool::tag;
use crate::file::reader::Reader;

impl Verifier<'_, '_> {
    /// Appends the frames of a stack map, given the frame in which the method starts.
    pub(super) fn read_stack_map(
        &mut self,
        table: &[u8],
        frames: &mut Vec<MapFrame>,
    ) -> Result<()> {
        let mut reader = Reader::new(table);
        let count = self.finally(reader.u2())?;
        let (locals, this_uninitialised) = (self.store_locals()?, self.frame.this_uninitialised);
        let mut frame =
            MapFrame { offset: usize::MAX, locals, stack: Span::default(), this_uninitialised };
        for _ in 0..count {
            let mut sound = true;
            let next = self.next_frame(&mut reader, frame, &mut sound);
            frame = self.finally(next)?;
            self.offset = Some(frame.offset);
            ClassFormatError.unless(
                sound,
                "a stack map frame chops too many locals, or names a new that is not there",
            )?;
            let fits = frame.locals.range().len() <= self.code.max_locals
                && frame.stack.range().len() <= self.code.max_stack;
            ClassFormatError.unless(fits, "a stack map frame exceeds max_locals or max_stack")?;
            VerifyError.unless(
                self.is_start(frame.offset),
                "a stack map frame is not at an instruction",
            )?;
            frames.push(frame);
        }
        if count == 0 && self.namespace.dialect().release >= 25 {
            Ok(())
        } else {
            self.finally(reader.finish("StackMapTable"))
        }
    }

    /// A table that cannot even be read gets no second chance.
    fn finally<T>(&mut self, read: Result<T>) -> Result<T> {
        self.final_error = read.is_err();
        read
    }

    /// Clears `sound` if the frame can be read but makes no sense.
    fn next_frame(
        &mut self,
        reader: &mut Reader,
        previous: MapFrame,
        sound: &mut bool,
    ) -> Result<MapFrame> {
        let kind = reader.u1()?;
        let delta = if kind < 128 { u16::from(kind % 64) } else { reader.u2()? };
        let offset = previous.offset.wrapping_add(usize::from(delta) + 1);
        let mut frame = MapFrame { offset, stack: Span::default(), ..previous };
        match kind {
            0..64 | 251 => return Ok(frame),
            64..128 | 247 => {
                return Ok(MapFrame { stack: self.read_types(reader, 1, sound)?, ..frame });
            }
            128..247 => {
                return Err(ClassFormatError.because("a stack map frame is of a reserved kind"));
            }
            248..251 => {
                for _ in kind..251 {
                    let last = self.stored[frame.locals.range()].last();
                    *sound &= last.is_some();
                    frame.locals.length -=
                        last.map_or(0, |last| 1 + u32::from(last.is_high_half()));
                }
            }
            252..255 => {
                if frame.locals.range().end != self.stored.len() {
                    frame.locals.start = self.stored.len() as u32;
                    self.stored.extend_from_within(previous.locals.range());
                }
                frame.locals.length +=
                    self.read_types(reader, u16::from(kind - 251), sound)?.length;
            }
            255 => {
                frame.locals =
                    reader.u2().and_then(|count| self.read_types(reader, count, sound))?;
                if !*sound || frame.locals.range().len() > self.code.max_locals {
                    return Ok(frame);
                }
                frame.stack =
                    reader.u2().and_then(|count| self.read_types(reader, count, sound))?;
            }
        }
        self.spend(frame.locals.range().len())?;
        frame.this_uninitialised =
            self.stored[frame.locals.range()].contains(&Type::UNINITIALISED_THIS);
        Ok(frame)
    }

    fn read_types(&mut self, reader: &mut Reader, count: u16, sound: &mut bool) -> Result<Span> {
        let start = self.stored.len();
        for _ in 0..count {
            let read = match reader.u1()? {
                0 => Type::TOP,
                1 => Type::INT,
                2 => Type::FLOAT,
                3 => Type::DOUBLE,
                4 => Type::LONG,
                5 => Type::NULL,
                6 => Type::UNINITIALISED_THIS,
                7 => {
                    let index = reader.u2()?;
                    self.pool.expect(index, tag::CLASS, "a class in a stack map")?;
                    self.types.class(index)
                }
                8 => {
                    let offset = reader.u2()?.into();
                    *sound &= self.is_new(offset);
                    Type::uninitialised(offset)
                }
                _ => return Err(ClassFormatError.because("a stack map has an unknown type")),
            };
            read.append_to(&mut self.stored);
        }
        self.stored_since(start)
    }
}
