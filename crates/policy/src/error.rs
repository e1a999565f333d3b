//! Says where a file is wrong.

use skep_text::decode::line_at;
use skep_text::terminal;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, thiserror::Error)]
pub struct PolicyError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl PolicyError {
    /// Says where a TOML file is wrong, and names a character there that looks like another.
    pub fn of_toml(file: &Path, text: &str, error: &toml::de::Error) -> Self {
        const LOOK_ALIKES: [(&str, &str); 2] = [
            ("\u{a0}\u{202f}", "; this line has a no-break space"),
            ("“”„‘’", "; this line has curly quotes"),
        ];
        let line = error.span().map(|span| line_at(text, span.start));
        let spelt = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
        let found = LOOK_ALIKES.iter().find(|(marks, _)| marks.chars().any(|c| spelt.contains(c)));
        let hint = found.map_or("", |(_, hint)| hint);
        Self { file: file.into(), line, message: format!("{}{hint}", error.message()) }
    }

    pub(crate) fn new(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, message: message.to_string() }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        f.write_str(&terminal::line(&format!("{}{line}: {}", self.file.display(), self.message)))
    }
}
