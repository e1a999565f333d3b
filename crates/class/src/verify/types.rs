//! Verification types (JVMS 4.10.1.2), as small numbers that mean something within one class.

use foldhash::HashMap;

use super::span::Span;
use crate::file::pool::Pool;
use crate::file::{OBJECT, descriptor};
use crate::namespace::Class;
use crate::text;

/// Array dimensions in the top byte; below them, the element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(u32);

const UNINITIALISED: u32 = 1 << 16;
const RETURN_ADDRESS: u32 = 2 << 16;
const NULL: u32 = 3 << 16;
const FIRST_NAME: u32 = NULL + 1;
const DIMENSION: u32 = 1 << 24;

/// The names behind the class constants of [`Type`], in order.
const KNOWN: [&[u8]; 8] = [
    OBJECT,
    b"java/lang/String",
    b"java/lang/Throwable",
    b"java/lang/Class",
    b"java/lang/Cloneable",
    b"java/io/Serializable",
    b"java/lang/invoke/MethodType",
    b"java/lang/invoke/MethodHandle",
];

impl Type {
    pub const TOP: Type = Type(0);
    pub const UNINITIALISED_THIS: Type = Type(UNINITIALISED + 0xffff);
    pub const NULL: Type = Type(NULL);

    pub const INT: Type = Type::primitive(b'I');
    pub const FLOAT: Type = Type::primitive(b'F');
    pub const LONG: Type = Type::primitive(b'J');
    pub const DOUBLE: Type = Type::primitive(b'D');
    const LONG_HIGH: Type = Type::primitive(b'j');
    const DOUBLE_HIGH: Type = Type::primitive(b'd');

    pub const OBJECT: Type = Type(FIRST_NAME);
    pub const STRING: Type = Type(FIRST_NAME + 1);
    pub const THROWABLE: Type = Type(FIRST_NAME + 2);
    pub const CLASS: Type = Type(FIRST_NAME + 3);
    const CLONEABLE: Type = Type(FIRST_NAME + 4);
    const SERIALIZABLE: Type = Type(FIRST_NAME + 5);
    pub const METHOD_TYPE: Type = Type(FIRST_NAME + 6);
    pub const METHOD_HANDLE: Type = Type(FIRST_NAME + 7);

    /// By its letter in a descriptor. Those narrower than `int` are only ever elements of arrays.
    pub const fn primitive(letter: u8) -> Type {
        Type(letter as u32)
    }

    /// What the `new` at this offset makes.
    pub fn uninitialised(offset: usize) -> Type {
        Type(UNINITIALISED + offset as u32)
    }

    /// What a `jsr` to this offset pushes.
    pub fn return_address(subroutine: usize) -> Type {
        Type(RETURN_ADDRESS + subroutine as u32)
    }

    /// The offset of the `new` that made it.
    pub fn creation(self) -> Option<usize> {
        let made = self.is_uninitialised() && self != Type::UNINITIALISED_THIS;
        made.then(|| (self.0 - UNINITIALISED) as usize)
    }

    pub fn subroutine(self) -> Option<usize> {
        (RETURN_ADDRESS..NULL).contains(&self.0).then(|| (self.0 - RETURN_ADDRESS) as usize)
    }

    pub fn is_uninitialised(self) -> bool {
        (UNINITIALISED..RETURN_ADDRESS).contains(&self.0)
    }

    /// Whether it is null, a class or an array.
    pub fn is_reference(self) -> bool {
        self.0 >= NULL
    }

    pub fn is_class(self) -> bool {
        (FIRST_NAME..DIMENSION).contains(&self.0)
    }

    /// Whether it is one of the two interfaces that arrays implement.
    pub fn is_array_interface(self) -> bool {
        self == Type::CLONEABLE || self == Type::SERIALIZABLE
    }

    /// The second slot of a `long` or a `double`.
    pub fn high_half(self) -> Option<Type> {
        match self {
            Type::LONG => Some(Type::LONG_HIGH),
            Type::DOUBLE => Some(Type::DOUBLE_HIGH),
            _ => None,
        }
    }

    pub fn is_high_half(self) -> bool {
        self == Type::LONG_HIGH || self == Type::DOUBLE_HIGH
    }

    pub fn dimensions(self) -> u32 {
        self.0 / DIMENSION
    }

    /// The caller keeps the total within 255.
    pub fn add_dimensions(self, count: u32) -> Type {
        Type(self.0 + count * DIMENSION)
    }

    pub fn remove_dimensions(self, count: u32) -> Type {
        Type(self.0 - count * DIMENSION)
    }

    pub fn element(self) -> Type {
        Type(self.0 % DIMENSION)
    }

    /// Appends the one or two slots of this type.
    #[inline]
    pub fn append_to(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if let Some(high) = self.high_half() {
            slots.push(high);
        }
    }
}

/// A method's types; or a field's, as the sole parameter and also the result.
#[derive(Clone, Copy)]
pub struct Signature {
    pub parameters: Span,
    pub result: Option<Type>,
}

/// The names that one class uses, and what its constants mean as types.
pub struct Types<'a> {
    pool: Pool<'a>,
    names: Vec<(&'a [u8], Option<Class<'a>>)>,
    numbers: HashMap<&'a [u8], Type>,
    /// For a `Class` constant, its type; for a descriptor, one more than its place in `signatures`.
    constants: Vec<u32>,
    signatures: Vec<Signature>,
    slots: Vec<Type>,
}

impl<'a> Types<'a> {
    pub fn new(pool: Pool<'a>) -> Self {
        let count = usize::from(pool.count());
        let expected = count / 6 + 2 * KNOWN.len();
        let mut types = Types {
            pool,
            names: Vec::with_capacity(expected),
            numbers: HashMap::with_capacity_and_hasher(expected, Default::default()),
            constants: vec![0; count],
            signatures: Vec::with_capacity(expected),
            slots: Vec::with_capacity(2 * expected),
        };
        KNOWN.into_iter().for_each(|name| _ = types.named(name));
        types
    }

    /// The class of this name, which is not loaded.
    pub fn named(&mut self, name: &'a [u8]) -> Type {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push((name, None));
            Type(FIRST_NAME + self.names.len() as u32 - 1)
        })
    }

    /// The type of a class, whose name is to mean that class from now on.
    pub fn loaded(&mut self, class: Class<'a>) -> Type {
        let named = self.named(class.name());
        self.entry(named).1.get_or_insert(class);
        named
    }

    /// The name of a class type, and the class if it has been loaded.
    pub fn entry(&mut self, class: Type) -> &mut (&'a [u8], Option<Class<'a>>) {
        &mut self.names[(class.0 - FIRST_NAME) as usize]
    }

    pub fn all_loaded(&self) -> impl Iterator<Item = Class<'a>> {
        self.names.iter().filter_map(|&(_, class)| class)
    }

    /// The type in a `Class` constant.
    #[inline]
    pub fn class(&mut self, index: u16) -> Type {
        if self.constants[usize::from(index)] == 0 {
            let name = self.pool.class(index);
            let class = if name[0] == b'[' { self.field(name) } else { self.named(name) };
            self.constants[usize::from(index)] = class.0;
        }
        Type(self.constants[usize::from(index)])
    }

    /// The types in a descriptor.
    #[inline]
    pub fn signature(&mut self, index: u16) -> Signature {
        match self.constants[usize::from(index)] {
            0 => self.translate(index),
            place => self.signatures[place as usize - 1],
        }
    }

    pub fn slots(&self, span: Span) -> &[Type] {
        &self.slots[span.range()]
    }

    pub fn slot(&self, position: usize) -> Type {
        self.slots[position]
    }

    pub fn show(&self, shown: Type) -> String {
        let element = match shown.element() {
            Type::TOP => "an unusable value".into(),
            Type::NULL => "null".into(),
            Type::UNINITIALISED_THIS => "uninitialised this".into(),
            Type::LONG_HIGH => "long".into(),
            Type::DOUBLE_HIGH => "double".into(),
            class if class.is_class() => text::class(self.names[(class.0 - FIRST_NAME) as usize].0),
            other if other.subroutine().is_some() => "a return address".into(),
            other => match other.creation() {
                Some(offset) => format!("an uninitialised object from offset {offset}"),
                None => text::field_type(&[other.0 as u8]),
            },
        };
        element + &"[]".repeat(shown.dimensions() as usize)
    }

    fn translate(&mut self, index: u16) -> Signature {
        let (text, start) = (self.pool.text(index), self.slots.len());
        let result = if text[0] == b'(' {
            let mut parameters = descriptor::parameters(text);
            for parameter in &mut parameters {
                self.field(parameter).append_to(&mut self.slots);
            }
            Some(parameters.result())
                .filter(|result| result != b"V")
                .map(|result| self.field(result))
        } else {
            let field = self.field(text);
            field.append_to(&mut self.slots);
            Some(field)
        };
        let signature = Signature { parameters: Span::between(start, self.slots.len()), result };
        self.signatures.push(signature);
        self.constants[usize::from(index)] = self.signatures.len() as u32;
        signature
    }

    fn field(&mut self, field: &'a [u8]) -> Type {
        let (dimensions, element) = descriptor::element(field);
        let element = match element {
            [b'L', name @ .., _] => self.named(name),
            b"B" | b"C" | b"S" | b"Z" if dimensions == 0 => Type::INT,
            _ => Type::primitive(element[0]),
        };
        element.add_dimensions(dimensions as u32)
    }
}
