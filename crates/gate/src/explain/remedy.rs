//! What would allow a refused act. The command line and the server each put it in their own words.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_text::terminal;

/// One or more grants. It is shown, and stored, as options for a shell: `--read /srv/data.csv`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Remedy(pub Vec<Grant>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    Read(PathBuf),
    Write(PathBuf),
    Exec(PathBuf),
    Native(PathBuf),
    /// Make the file part of the guest's code.
    ClassPath(PathBuf),
    /// A host, with or without a port.
    Net(String),
}

impl Grant {
    /// The name of its option. But for `class-path`, that is also its key in a policy's `[grants]`.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Exec(_) => "exec",
            Self::Native(_) => "native",
            Self::ClassPath(_) => "class-path",
            Self::Net(_) => "net",
        }
    }

    pub fn path(&self) -> Option<&Path> {
        (!matches!(self, Self::Net(_))).then(|| self.value().as_ref())
    }

    /// The same kind of grant, on another path.
    pub(crate) fn on(&self, path: &Path) -> Self {
        let mut grant = self.clone();
        match &mut grant {
            Self::Read(it)
            | Self::Write(it)
            | Self::Exec(it)
            | Self::Native(it)
            | Self::ClassPath(it) => *it = path.into(),
            Self::Net(_) => {}
        }
        grant
    }

    /// The path or the host. A guest chose it, so escape it before it is shown.
    pub fn value(&self) -> &std::ffi::OsStr {
        match self {
            Self::Read(it)
            | Self::Write(it)
            | Self::Exec(it)
            | Self::Native(it)
            | Self::ClassPath(it) => it.as_ref(),
            Self::Net(host) => host.as_ref(),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let option =
            |grant: &Grant| format!("--{} {}", grant.key(), quote(grant.value().as_bytes()));
        f.write_str(&self.0.iter().map(option).collect::<Vec<_>>().join(" "))
    }
}

impl From<Remedy> for String {
    fn from(remedy: Remedy) -> Self {
        remedy.to_string()
    }
}

impl TryFrom<String> for Remedy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let grant = |pair: &[Vec<u8>]| {
            let [option, value] = pair else { return None };
            let path = PathBuf::from(OsString::from_vec(value.clone()));
            let all = [Grant::Read, Grant::Write, Grant::Exec, Grant::Native, Grant::ClassPath]
                .map(|it| it(path.clone()));
            let net = Grant::Net(path.to_string_lossy().into_owned());
            all.into_iter()
                .chain([net])
                .find(|it| option.strip_prefix(b"--") == Some(it.key().as_bytes()))
        };
        let grants =
            unquote(text.as_bytes()).and_then(|words| words.chunks(2).map(grant).collect());
        grants.map(Self).ok_or_else(|| format!("{text:?} is not a list of grants"))
    }
}

/// One word of a POSIX shell that stands for exactly these bytes, and is safe to print.
fn quote(bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+,:@%=".contains(byte);
    let escape = |byte: &u8| match is_plain(byte) {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    match str::from_utf8(bytes) {
        Ok(text) if bytes.iter().all(is_plain) => text.into(),
        Ok(text) if terminal::line(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", bytes.iter().map(escape).collect::<String>()),
    }
}

/// Reads back words that [`quote`] wrote.
fn unquote(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut bytes) = (vec![Vec::new()], text.iter().copied());
    let (mut is_quoted, mut is_octal) = (false, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\'' => (is_quoted, is_octal) = (!is_quoted, is_octal && !is_quoted),
            b'$' if !is_quoted => is_octal = true,
            b' ' if !is_quoted => words.push(Vec::new()),
            b'\\' if !is_quoted => words.last_mut()?.push(bytes.next()?),
            b'\\' if is_octal => {
                let digits = [bytes.next()?, bytes.next()?, bytes.next()?];
                words.last_mut()?.push(u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?);
            }
            other => words.last_mut()?.push(other),
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_and_a_stored_report_read_a_quoted_path_back_exactly() {
        let paths: [&[u8]; 6] = [
            b"/srv/a.csv",
            b"/a b/it's",
            b"/$(id);`id`*\\0",
            b"/\x1b[2J\n1",
            b"/\xff\\",
            "/é\u{202e}".as_bytes(),
        ];
        for path in paths {
            let word = quote(path);
            let script = format!("printf %s {word}");
            let echoed = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!((&*echoed.stdout, &*terminal::line(&word)), (path, &*word));
            let write = Grant::Write(OsString::from_vec(path.into()).into());
            let remedy = Remedy(vec![write, Grant::Net("[::1]:80".into())]);
            assert_eq!(Remedy::try_from(remedy.to_string()), Ok(remedy));
        }
        assert!(Remedy::try_from("--read".to_owned()).is_err());
    }
}
