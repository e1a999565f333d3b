//! Reads the values of a TOML file through the parsers that the command line uses.

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use skep_text::units;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

pub(crate) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    input.deserialize_any(Scalar(units::duration)).map(Some)
}

pub(crate) fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    input.deserialize_any(Scalar(units::size)).map(Some)
}

pub(crate) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    input
        .deserialize_any(Scalar(|text: &str| {
            text.parse().map_err(|_| format!("{text:?} is not a count"))
        }))
        .map(Some)
}

/// Reads a list, or one item without its brackets.
pub(crate) fn list<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_any(List(PhantomData))
}

/// Reads a string or a number through the parser that the command line uses for the same value.
pub(crate) struct Scalar<F>(pub F);

impl<'de, T, X: Display, F: FnOnce(&str) -> Result<T, X>> Visitor<'de> for Scalar<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        match text.trim().is_empty() {
            true => Err(E::custom("this entry is empty")),
            false => self.0(text).map_err(E::custom),
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

struct Item<T>(T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Item<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Scalar(T::from_str)).map(Item)
    }
}

struct List<T>(PhantomData<T>);

impl<'de, T: FromStr<Err: Display>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list such as [\"one\", \"two\"]")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        Scalar(T::from_str).visit_str(text).map(|item| vec![item])
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        std::iter::from_fn(|| items.next_element::<Item<T>>().transpose())
            .map(|item| Ok(item?.0))
            .collect()
    }
}
