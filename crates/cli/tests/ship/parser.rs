//! Each `skep …` in the manual that is not run. This is a module of the program, whose parser it
//! needs.

#[path = "manual.rs"]
mod manual;

use clap::{CommandFactory, Parser};

use crate::Command;

#[test]
fn the_manuals_command_lines_parse() {
    let mut results = Vec::new();
    for page in manual::pages() {
        let is_shell = |block: &&manual::Block| {
            ["", "sh"].contains(&&*block.language) && !block.is_transcript()
        };
        let blocks = page.blocks.iter().filter(is_shell).map(|block| (block, false));
        for (block, is_span) in blocks.chain(page.spans.iter().map(|span| (span, true))) {
            for words in block.text.replace("\\\n", " ").lines().flat_map(invocations) {
                let is_synopsis = is_span || words.iter().any(|word| is_placeholder(word));
                let result = match parse(&words) {
                    Err(_) if is_synopsis => check_names(&words),
                    result => result,
                };
                results.push(result.map_err(|why| format!("{}: {words:?}: {why}", block.at)));
            }
        }
    }
    manual::conclude(&results, 40);
}

#[test]
fn a_wrong_command_line_is_noticed() {
    let words = |line| invocations(line).remove(0);
    assert!(parse(&words("make | A=b skep run --time 2s Main.java > out # note")).is_ok());
    assert!(parse(&words("make | A=b skep run --time 2x Main.java > out # note")).is_err());
    assert!(check_names(&words("skep node init [--name N]")).is_ok());
    assert!(check_names(&words("skep node init [--json]")).is_err());
    assert!(check_names(&words("skep node start")).is_err());
}

/// The words of each `skep` command in a line of shell.
fn invocations(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| line.split(' ').map(Into::into).collect());
    let commands =
        words.split(|word| ["|", "&", "&&", ";", "<", ">", ">>", "2>"].contains(&&**word));
    let commands = commands.filter_map(|words| {
        let program = words.iter().position(|word| word != "sudo" && !word.contains('='))?;
        (words[program] == "skep").then(|| words[program..].to_vec())
    });
    commands.collect()
}

fn is_placeholder(word: &str) -> bool {
    word.starts_with('[') || word.contains('…') || word.chars().all(|c| c.is_ascii_uppercase())
}

fn parse(words: &[String]) -> Result<(), String> {
    match Command::try_parse_from(words) {
        Err(error) if error.use_stderr() => Err(error.to_string()),
        _ => Ok(()),
    }
}

/// For a line that is not whole: its subcommands and options must exist.
fn check_names(words: &[String]) -> Result<(), String> {
    let mut root = Command::command();
    root.build();
    let mut command = &root;
    for word in &words[1..] {
        if let Some(option) = word.trim_matches(['[', ']', '(', ')', '…']).strip_prefix("--") {
            let name = option.split('=').next();
            if !command.get_arguments().any(|argument| argument.get_long() == name) {
                return Err(format!("there is no option {word}"));
            }
        } else if command.has_subcommands() && !is_placeholder(word) {
            command = command.find_subcommand(word).ok_or(format!("there is no command {word}"))?;
        }
    }
    Ok(())
}
