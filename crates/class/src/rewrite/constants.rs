//! A constant pool that grows, and keeps every index that it had.

use foldhash::HashMap;

use super::bytes::{fit, put};
use crate::error::Result;
use crate::file::ClassFile;
use crate::file::pool::{MemberRef, tag};

/// The offset of `constant_pool_count`.
const COUNT: usize = 8;

pub struct Constants {
    /// The class file up to the end of its pool.
    bytes: Vec<u8>,
    count: u16,
    added: HashMap<Vec<u8>, u16>,
}

impl Constants {
    pub fn after(file: &ClassFile) -> Self {
        let bytes = file.bytes[..file.layout.pool_end].to_vec();
        Constants { bytes, count: file.pool().count(), added: HashMap::default() }
    }

    pub fn text(&mut self, text: &[u8]) -> Result<u16> {
        self.add(
            [&[tag::UTF8], &fit(text.len(), "bytes in a name")?.to_be_bytes()[..], text].concat(),
        )
    }

    /// A `Class` or a `String`.
    pub fn named(&mut self, tag: u8, text: &[u8]) -> Result<u16> {
        let text = self.text(text)?;
        self.of_indexes(tag, [text])
    }

    pub fn name_and_type(&mut self, name: &[u8], descriptor: &[u8]) -> Result<u16> {
        let indexes = [self.text(name)?, self.text(descriptor)?];
        self.of_indexes(tag::NAME_AND_TYPE, indexes)
    }

    pub fn method(
        &mut self,
        tag: u8,
        MemberRef { owner, name, descriptor }: MemberRef,
    ) -> Result<u16> {
        let indexes = [self.named(tag::CLASS, owner)?, self.name_and_type(name, descriptor)?];
        self.of_indexes(tag, indexes)
    }

    /// Overwrites part of a constant that the class had.
    pub fn patch(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.patch(COUNT, &self.count.to_be_bytes());
        self.bytes
    }

    fn of_indexes<const N: usize>(&mut self, tag: u8, indexes: [u16; N]) -> Result<u16> {
        let mut constant = vec![tag];
        put(&mut constant, indexes);
        self.add(constant)
    }

    fn add(&mut self, constant: Vec<u8>) -> Result<u16> {
        if let Some(&index) = self.added.get(&constant) {
            return Ok(index);
        }
        let index = self.count;
        self.count = fit(usize::from(index) + 1, "constants")?;
        self.bytes.extend(&constant);
        self.added.insert(constant, index);
        Ok(index)
    }
}
