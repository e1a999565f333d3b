//! The format of the store's rows and of NATS's messages.
//!
//! The first byte is the version. Version 2 is then CBOR, in which every field has its name.
//! Version 1 was postcard, which has only positions; it is read, and never written.

mod convert;
mod v1;
pub mod v2;

use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u8 = 2;

/// A type of [`v2`] that version 1 had too.
pub trait Upgraded: DeserializeOwned {
    type V1: DeserializeOwned + Into<Self>;
}

impl Upgraded for v2::Submission {
    type V1 = v1::Submission;
}

impl Upgraded for v2::Outcome {
    type V1 = v1::Outcome;
}

impl Upgraded for v2::Envelope {
    type V1 = v1::Envelope;
}

impl Upgraded for v2::JobMessage {
    type V1 = v1::JobMessage;
}

impl Upgraded for v2::ResultMessage {
    type V1 = v1::ResultMessage;
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    ciborium::into_writer(value, &mut bytes).expect("plain data is written to memory");
    bytes
}

/// Reads what this or any earlier version wrote.
pub fn decode<T: Upgraded>(bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [1, rest @ ..] => postcard::from_bytes::<T::V1>(rest).map(Into::into).map_err(damaged),
        _ => decode_current(bytes),
    }
}

/// For messages that nothing keeps, so that none is left from an earlier version.
pub fn decode_current<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [VERSION, rest @ ..] => ciborium::from_reader(rest).map_err(damaged),
        [version, ..] => Err(format!("its format is version {version}, and this is {VERSION}")),
        [] => Err("it is empty".into()),
    }
}

/// A parser's own message may quote a user's data, and this one is logged.
fn damaged<E>(_: E) -> String {
    "it is damaged, or has a field that this release does not know".into()
}

#[cfg(test)]
mod tests {
    use ciborium::cbor;

    use super::*;

    #[test]
    fn a_task_may_lack_a_field_but_is_refused_for_one_that_could_not_be_obeyed() {
        let read = |task| decode_current::<v2::Task>(&encode(&task));
        let task = read(cbor!({"language" => "c", "owner" => "o"}).unwrap()).unwrap();
        assert_eq!((&*task.language, &*task.owner, task.repeats), ("c", "o", 0));
        assert!(
            read(cbor!({"language" => "c", "owner" => "o", "later" => true}).unwrap()).is_err()
        );
    }

    #[test]
    fn a_field_that_a_task_does_not_use_is_not_written() {
        let task = v2::Task { language: "c".into(), owner: "o".into(), ..Default::default() };
        assert_eq!(encode(&task), encode(&cbor!({"owner" => "o", "language" => "c"}).unwrap()));
    }
}
