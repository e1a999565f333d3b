//! `skep host`, which the Java host API starts as its child.

use std::process::ExitCode;

use clap::Parser;

use crate::options::{self, Options};
use crate::terminal::say;

/// The options of one plugin.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct PluginOptions {
    #[command(flatten)]
    options: Options,
}

pub fn main() -> ExitCode {
    match skep_plugin::java::serve(&options::skep(), parse) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(error);
            125.into()
        }
    }
}

fn parse(words: Vec<String>) -> Result<skep_run::Options, skep_run::Error> {
    let usage = |error: clap::Error| {
        let text = error.to_string();
        let cause = text.split("\nUsage:").next().unwrap_or_default().trim_start_matches("error: ");
        skep_run::Error::Usage(cause.trim_end().into())
    };
    PluginOptions::try_parse_from(words).map_err(usage)?.options.resolve()
}
