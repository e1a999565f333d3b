//! The values that cross between a host and a plugin, and the Rust types that they stand for.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

/// A copy, or a handle. A record is a list of its components. An enum, a date and a big number are
/// text, as Java spells them.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Array(Array),
    Object(Object),
    Service(Service),
}

/// One of a plugin's objects, behind an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object(pub(crate) i64);

/// One of the host's services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Service(pub(crate) i64);

/// A Java array of numbers, which is copied in bulk. It is made from a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub(crate) element: Element,
    /// Little-endian.
    pub(crate) bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Element {
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
}

/// A type that a host can ask for. What does not fit it is refused, never rounded or cut.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;

    #[doc(hidden)]
    fn from_array(_: Array) -> Option<Vec<Self>> {
        None
    }
}

impl Value {
    /// This value as a `T`, if it is one.
    pub fn to<T: FromValue>(self) -> Option<T> {
        T::from_value(self)
    }
}

impl Element {
    pub const ALL: [Self; 7] =
        [Self::Byte, Self::Short, Self::Char, Self::Int, Self::Long, Self::Float, Self::Double];

    pub fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Short | Self::Char => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
        }
    }
}

macro_rules! numbers {
    ($($type:ty: $variant:ident, $element:ident, $narrow:expr;)*) => {$(
        impl From<$type> for Value {
            fn from(number: $type) -> Self {
                Self::$variant(number.into())
            }
        }

        impl From<&[$type]> for Value {
            fn from(numbers: &[$type]) -> Self {
                let bytes = Vec::from_iter(numbers.iter().map(|number| number.to_le_bytes()));
                Self::Array(Array { element: Element::$element, bytes: bytes.into_flattened() })
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(wide) = value { $narrow(wide) } else { None }
            }

            fn from_array(array: Array) -> Option<Vec<Self>> {
                let numbers = array.bytes.as_chunks().0.iter().map(|&bytes| Self::from_le_bytes(bytes));
                (array.element == Element::$element).then(|| numbers.collect())
            }
        }
    )*};
}

fn whole<T: TryFrom<i64>>(wide: i64) -> Option<T> {
    wide.try_into().ok()
}

numbers! {
    u8: Int, Byte, whole;
    i8: Int, Byte, whole;
    i16: Int, Short, whole;
    u16: Int, Char, whole;
    i32: Int, Int, whole;
    i64: Int, Long, whole;
    f32: Float, Float, |wide: f64| Some(wide as f32).filter(|&narrow| wide == f64::from(narrow) || wide.is_nan());
    f64: Float, Double, Some;
}

macro_rules! plain {
    ($($type:ty: $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(content: $type) -> Self {
                Self::$variant(content)
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(content) = value { Some(content) } else { None }
            }
        }
    )*};
}

plain!(bool: Bool, String: Text, Object: Object, Service: Service);

/// A tuple is a record, or the arguments of a call.
macro_rules! tuples {
    ($(($($type:ident $part:ident),*))*) => {$(
        impl<$($type: Into<Value>),*> From<($($type,)*)> for Value {
            fn from(($($part,)*): ($($type,)*)) -> Self {
                Self::List(vec![$($part.into()),*])
            }
        }

        impl<$($type: FromValue),*> FromValue for ($($type,)*) {
            fn from_value(value: Value) -> Option<Self> {
                let Value::List(parts) = value else { return None };
                let [$($part),*] = parts.try_into().ok()?;
                Some(($($part.to()?,)*))
            }
        }
    )*};
}

tuples! {
    (A a) (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f) (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h)
}

macro_rules! maps {
    ($($map:ident: $($bound:ident)*),*) => {$(
        impl<K: Into<Value>, V: Into<Value>> From<$map<K, V>> for Value {
            fn from(map: $map<K, V>) -> Self {
                Self::Map(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
            }
        }

        impl<K: FromValue $(+ $bound)*, V: FromValue> FromValue for $map<K, V> {
            fn from_value(value: Value) -> Option<Self> {
                let Value::Map(entries) = value else { return None };
                entries.into_iter().map(|(key, value)| key.to().zip(value.to())).collect()
            }
        }
    )*};
}

maps!(BTreeMap: Ord, HashMap: Eq Hash);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Null
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl FromValue for Value {
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl FromValue for () {
    fn from_value(value: Value) -> Option<Self> {
        (value == Value::Null).then_some(())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { value.to().map(Some) }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            Value::Array(array) => T::from_array(array),
            _ => None,
        }
    }
}
