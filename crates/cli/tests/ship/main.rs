//! What a new user meets: the examples in the manual, and the package.
//!
//! | In README.md and docs/ | Is |
//! |---|---|
//! | a block of `$ COMMAND` lines | run by bash, in a copy of `files/` that `fixtures.sh` completes |
//! | the lines after a command | all that it prints, with `…` for any text. With none, it must succeed |
//! | `$ COMMAND &` | waited for until it listens, and stopped at the end of the page |
//! | `$ cat FILE`, and a fence such as ```` ```toml FILE ```` | the content of that file |
//! | a `toml` block | loaded as a policy, unless `toml.rs` knows its file's name |
//! | a `java` block | compiled; statements go into `Fragment.java` |
//! | a `python` block | run, where it stands among the commands |
//! | a `rust` block of library.md | run, as a doctest of the `skep` crate |
//! | any other `skep …` | checked against the argument parser, by `parser.rs` |
//! | a relative link or picture | looked for, with its heading |
//!
//! README.md and each page of docs/tutorials start with nothing but a copy of `examples/`. There, a
//! file is saved where its fence stands, and is tested by the commands that use it. A command's
//! standard output is expected before its standard error, whichever was written first.

mod java;
mod links;
mod manual;
mod package;
#[path = "../support/mod.rs"]
mod support;
mod toml;
mod transcripts;
