//! What a compiler's cell is asked. `Request.java` reads it.

use skep_jvm::pack;

use crate::code::Source;
use crate::error::Error;

const MAX_SOURCE_BYTES: usize = 64 << 20;
const LENGTH_BYTES: usize = 4;

/// A pack that follows its own length, since a compiler that stays never sees its input end.
#[derive(Clone)]
pub struct Request {
    bytes: Vec<u8>,
    /// Whether a javac context that has compiled other jobs can take its options.
    pub may_reuse: bool,
}

impl Request {
    pub fn new(options: &[String], stages: &[Vec<&Source>]) -> Result<Self, Error> {
        let bytes: usize = stages.iter().flatten().map(|it| it.name.len() + it.text.len()).sum();
        if bytes > MAX_SOURCE_BYTES {
            let most = MAX_SOURCE_BYTES >> 20;
            return Err(Error::Rejected(format!("a job's sources are limited to {most} MiB")));
        }
        let mut request = Self { bytes: vec![0; LENGTH_BYTES], may_reuse: false };
        for option in options {
            request.add("option", option);
        }
        for (number, stage) in stages.iter().enumerate() {
            if number > 0 {
                request.add("stage", "");
            }
            for source in stage {
                request.add("name", &source.name);
                request.add("text", without_preamble(&source.text));
            }
        }
        Ok(request)
    }

    pub fn add(&mut self, name: &str, text: &str) {
        pack::write(&mut self.bytes, name, text.as_bytes());
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let length = (self.bytes.len() - LENGTH_BYTES) as u32;
        self.bytes[..LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
        self.bytes
    }
}

/// Editors on Windows begin a file with a byte order mark, and a script begins with `#!`.
fn without_preamble(text: &str) -> &str {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.starts_with("#!") { &text[text.find('\n').unwrap_or(text.len())..] } else { text }
}
