//! The job that a JVM in a cell is given, and what it says of it.

use serde::{Deserialize, Serialize};
use skep_jail::Note;

use crate::channels::Purpose;
use crate::locale;
use crate::spec::Spec;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// Paths in the cell.
    pub class_path: Vec<String>,
    pub entry: Entry,
    pub args: Vec<String>,
    pub properties: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
    /// Send standard error down standard output's pipe, which keeps their order.
    pub merge_streams: bool,
    /// A file in the cell to take the place of standard input's pipe.
    pub input: Option<std::path::PathBuf>,
    /// Let the JVM shut down in full, for the sake of an agent's or a native library's exit code.
    /// Otherwise the job is over once the shutdown hooks have run.
    pub full_exit: bool,
    /// Only load the code, and then call the main method each time that the cell is rewound.
    pub rewinds: bool,
    /// The channels whose descriptors come with this message, in order.
    pub channels: Vec<Purpose>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Class(String),
    /// A jar in the cell, whose manifest names the class.
    Jar(String),
}

/// How the main method ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Main {
    Returned,
    Threw,
    Exited,
}

/// What a cell's notes amount to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notes {
    pub main: Option<Main>,
    /// An `OutOfMemoryError` ended a thread.
    pub out_of_memory: bool,
    /// The JVM was being started, and did not get as far as the guest.
    pub failed_to_boot: bool,
}

pub(crate) const RETURNED: Note = Note { kind: 2, value: 0 };
pub(crate) const THREW: Note = Note { kind: 2, value: 1 };
pub(crate) const OUT_OF_MEMORY: Note = Note { kind: 3, value: 0 };

impl Launch {
    pub fn new(entry: Entry) -> Self {
        let (class_path, args, properties, env, channels) = Default::default();
        Self {
            class_path,
            entry,
            args,
            properties,
            env,
            merge_streams: false,
            input: None,
            full_exit: false,
            rewinds: false,
            channels,
        }
    }

    /// The form that `SkepLauncher.prepare` reads. A NUL, which no argument of a process can hold,
    /// ends the text that it is in.
    pub(crate) fn encode(&self, spec: &Spec, directory: Option<&str>) -> Vec<u8> {
        let mut job = Vec::new();
        let mut field = |tag: u8, text: &str| {
            job.push(tag);
            job.extend(text.bytes().take_while(|&byte| byte != 0));
            job.push(0);
        };
        directory.into_iter().for_each(|directory| field(b'd', directory));
        spec.libs.iter().for_each(|lib| field(b'l', &lib.to_string_lossy()));
        if !spec.names_locale()
            && let Some([display, format]) = locale::from_environment(&self.env)
        {
            field(b'L', &format!("{display}={format}"));
        }
        self.class_path.iter().for_each(|path| field(b'c', path));
        self.args.iter().for_each(|arg| field(b'a', arg));
        for (tag, pairs) in [(b'p', &self.properties), (b'e', &self.env)] {
            pairs.iter().for_each(|(name, value)| {
                field(tag, &format!("{}={value}", name.replace('\0', "")))
            });
        }
        match &self.entry {
            Entry::Class(name) => field(b'm', name),
            Entry::Jar(path) => field(b'j', path),
        }
        job
    }
}

impl Notes {
    pub fn of(notes: &[Note]) -> Self {
        let main = notes.iter().find_map(|note| match *note {
            RETURNED => Some(Main::Returned),
            THREW => Some(Main::Threw),
            _ => None,
        });
        Self {
            main,
            out_of_memory: notes.contains(&OUT_OF_MEMORY),
            failed_to_boot: notes.first() == Some(&Note::BOOTING)
                && notes.get(1) != Some(&Note::BOOTED),
        }
    }
}
