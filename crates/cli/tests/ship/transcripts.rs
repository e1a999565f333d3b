//! Runs the manual's commands, in a network namespace: they use the usual ports, and name hosts.

use std::process::Command;

use crate::manual::{self, Block, Page, in_repository};
use crate::support::{Place, WARM, shared_folder};
use crate::toml;

/// Where the package puts this jar. The tests build their own.
const HOST_JAR: &str = "/usr/share/java/skep-host.jar";

struct Step {
    at: String,
    command: String,
    shown: String,
}

#[test]
fn the_references_commands_do_what_it_shows() {
    let mut script = Script::new(". \"$SHIP/fixtures.sh\"");
    for page in manual::pages().iter().filter(|page| !page.is_tutorial()) {
        let steps = page.blocks.iter().flat_map(reference_steps).collect();
        script.add(page, &format!("begin {}\n{}", page.path, named_files(page)), steps);
    }
    manual::conclude(&script.run(), 40);
}

#[test]
fn the_tutorials_do_what_they_show() {
    let mut script = Script::new("\"$REPOSITORY/java/host/build.sh\" skep-host.jar");
    let jar = script.place.at("skep-host.jar");
    for page in manual::pages().iter().filter(|page| page.is_tutorial()) {
        let steps = page.blocks.iter().flat_map(tutorial_steps);
        let steps: Vec<_> = steps
            .map(|step| Step { command: step.command.replace(HOST_JAR, &jar), ..step })
            .collect();
        assert!(!steps.is_empty(), "{} has no commands", page.path);
        script.add(page, &format!("enter {}", page.path), steps);
    }
    manual::conclude(&script.run(), 70);
}

#[test]
fn only_an_ellipsis_stands_for_other_text() {
    assert!(fits("a…c…", "abcd") && fits("a\n…", "a\nb\nc") && fits("a…a", "aa"));
    assert!(!fits("a", "ab") && !fits("b", "ab") && !fits("a…c", "abcd") && !fits("a…a", "a"));
}

/// One bash script for several pages, so that they share their templates.
struct Script {
    place: Place,
    text: String,
    steps: Vec<Step>,
}

impl Script {
    fn new(preparation: &str) -> Self {
        let text = format!(". \"$SHIP/shell.sh\"\n{preparation}\nskep warm\n");
        Self { place: Place::new(), text, steps: Vec::new() }
    }

    /// Each page has a subshell of its own.
    fn add(&mut self, page: &Page, beginning: &str, steps: Vec<Step>) {
        if steps.is_empty() {
            return;
        }
        self.text += &format!("(\n{beginning}\n");
        for step in steps {
            let out = self.place.at(&format!("out/{}", self.steps.len()));
            // skep tells of a denial while the guest still prints, so the two streams can race.
            let capture = match page.is_tutorial() {
                true => format!("> {out} 2> {out}.errors"),
                false => format!("2> {out}.errors &> {out}"),
            };
            let command = step.command.split(" # ").next().unwrap().trim_end();
            self.text += &match command.strip_suffix('&') {
                // The capture is first, so that the command's own redirections win.
                Some(server) => format!("{capture} {server} &\nlistens $!\n"),
                None => format!("{{ {}\n}} {capture}\n", step.command),
            };
            self.text += &format!("record_code {out}.code\n");
            self.steps.push(step);
        }
        self.text += "end\n)\n";
    }

    fn run(self) -> Vec<Result<(), String>> {
        let place = &self.place;
        place.write("script", &self.text).folder("out");
        let mut shell = Command::new("timeout");
        shell
            .args(["900", "unshare", "--net", "bash", "script"])
            .current_dir(place.path())
            .env_clear();
        shell.envs(WARM.skep().get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", format!("{}:/usr/bin:/usr/sbin", shared_folder().display()));
        shell.env("HOME", place.at("home")).env("SKEP_RUNTIME_DIR", place.at("run"));
        shell.env("SKEP_TOOLS", std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into()));
        shell.env("SHIP", in_repository("crates/cli/tests/ship")).env_remove("SKEP_JUNIT");
        shell.env("REPOSITORY", in_repository(""));
        let ran = shell.output().unwrap();
        assert!(ran.status.success() && ran.stderr.is_empty(), "{ran:?}");

        let results = self.steps.iter().enumerate().map(|(number, Step { at, command, shown })| {
            let read = |suffix| place.read(&format!("out/{number}{suffix}"));
            let (printed, code) = (read("") + &read(".errors"), read(".code"));
            let is_right = match shown.trim_end() {
                "" => code == "0\n",
                shown => fits(shown, printed.trim_end()),
            };
            is_right.then_some(()).ok_or(format!("{at}: $ {command}\n{printed}\nexit code {code}"))
        });
        results.collect()
    }
}

fn fits(shown: &str, printed: &str) -> bool {
    let Some((head, rest)) = shown.split_once('…') else { return shown == printed };
    printed.strip_prefix(head).is_some_and(|tail| {
        (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| fits(rest, tail)))
    })
}

/// Each `$ COMMAND` of a transcript, with the lines after it.
fn transcript_steps(block: &Block) -> Vec<Step> {
    let text = block.text.replace("\\\n", "");
    let steps = text["$ ".len()..].split("\n$ ").map(|text| {
        let (command, shown) = text.split_once('\n').unwrap_or((text, ""));
        Step { at: block.at.clone(), command: command.into(), shown: shown.into() }
    });
    steps.collect()
}

fn tutorial_steps(block: &Block) -> Vec<Step> {
    match &block.file {
        Some(file) => vec![silent_step(block, save(file, &block.text))],
        None if block.is_transcript() => transcript_steps(block),
        None => Vec::new(),
    }
}

fn reference_steps(block: &Block) -> Vec<Step> {
    if block.is_transcript() {
        let mut steps = transcript_steps(block);
        for Step { command, shown, .. } in &mut steps {
            if let Some(file) = command.strip_prefix("cat ").filter(|file| !file.contains(' ')) {
                *command = format!("[ -e {file} ] || {}{command}", save(file, shown));
            }
        }
        return steps;
    }
    let command = match (&*block.language, &block.file) {
        ("python", _) => Some(format!("python -c {}", quote(&block.text))),
        ("toml", Some(file)) => toml::command_that_loads(file)
            .map(|command| save(file, &toml::filled(&block.text)) + &command),
        _ => None,
    };
    command.into_iter().map(|command| silent_step(block, command)).collect()
}

/// A command that only has to succeed.
fn silent_step(block: &Block, command: String) -> Step {
    Step { at: block.at.clone(), command, shown: String::new() }
}

/// Of two blocks with one name, the first is there when the page begins.
fn named_files(page: &Page) -> String {
    let blocks = page.blocks.iter().rev();
    blocks.filter_map(|block| Some(save(block.file.as_ref()?, &block.text))).collect()
}

fn save(file: &str, text: &str) -> String {
    format!("install -D -m 644 <(echo {}) {file}\n", quote(text.trim_end()))
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}
