//! Targets of `fuzz/`.

use std::path::{Component, Path};
use std::sync::LazyLock;

use skep_run::Runner;

use super::body::Body;
use super::callback_hosts::CallbackHosts;
use super::v1::request::{Request, Verb};
use super::{fusion, judge0};
use crate::config::Config;
use crate::execute::Executor;
use crate::format::{decode_current, encode, v2};
use crate::languages;
use crate::options::Machine;
use crate::task::Task;

/// It is never asked to run anything.
static EXECUTOR: LazyLock<Executor> = LazyLock::new(|| {
    let (skep, options) = (Runner::with_binary("skep".into()), skep_run::Options::default());
    let machine = Machine { skep, options, config: None, slots: None };
    Executor::new(machine, languages::table(Vec::new(), false))
});

/// Reads one body as each API would.
pub fn request(bytes: &[u8]) {
    let mut body = Body::unmetered(bytes.into());
    if bytes.starts_with(b"--b") {
        body.content_type = "multipart/form-data; boundary=b".into();
    }
    for verb in [Verb::Run, Verb::Test, Verb::Check] {
        let read = body.json::<Request>().and_then(|it| it.task(verb, String::new(), &EXECUTOR));
        read.iter().for_each(assert_safe);
    }
    if let Ok(task) = body.json::<fusion::Request>().and_then(|request| request.task(&EXECUTOR))
        && EXECUTOR.vet(&task).is_ok()
    {
        assert_safe(&task);
    }
    let callbacks = CallbackHosts::new(&["listed.test".into()]).expect("a host");
    for is_base64 in [false, true] {
        let Ok(given) = judge0::read_body(&body) else { return };
        let Ok(read) = judge0::Reader::new(&EXECUTOR, &callbacks, "").read(given, is_base64) else {
            continue;
        };
        assert_safe(&read.task);
        let callback = read.callback();
        let callback = callback.map(|text| url::Url::parse(text).expect("it was permitted"));
        assert!(callback.is_none_or(|url| url.host_str() == Some("listed.test")));
    }
}

/// No path leads out of the work directory, no option loads code, and the task can be stored.
fn assert_safe(task: &Task) {
    let mut steps =
        task.files.keys().chain(&task.collect).flat_map(|path| Path::new(path).components());
    assert!(steps.all(|step| matches!(step, Component::Normal(_))));
    let loaders = ["-javaagent", "-agent", "-XX", "-Xboot", "-Djava.", "-J", "-proc", "-Xplugin"];
    let mut options = task.jvm_options.iter().chain(&task.compiler_options);
    let is_java = EXECUTOR.languages.named(&task.language).expect("it was vetted").is_java();
    assert!(!is_java || !options.any(|word| loaders.iter().any(|start| word.starts_with(start))));
    let stored = encode(&v2::Task::from(task));
    let read = Task::from(decode_current::<v2::Task>(&stored).expect("it was just written"));
    assert_eq!(encode(&v2::Task::from(&read)), stored);
}

pub fn config(path: &Path) {
    if let Ok(config) = Config::read(path) {
        let table = languages::table(config.language, false);
        assert!(table.all().iter().all(|row| table.named(&row.name).is_ok()));
    }
}
