//! `skep monitor`.

mod args;
mod files;
mod inputs;
mod judge;
mod output;
mod page;
mod printer;
mod rotation;
mod run;
mod session;
mod source;
mod state;
mod stream;

use std::process::ExitCode;

pub use args::Args;
use skep_text::terminal;

const BAD_INPUT: u8 = 2;

pub fn main(args: Args) -> ExitCode {
    ExitCode::from(run::run(&args).unwrap_or_else(|message| {
        eprintln!("skep: {}", terminal::line(&message));
        BAD_INPUT
    }))
}
