//! Targets of `fuzz/`.

use std::path::{Component, Path};
use std::sync::LazyLock;

use skep_run::language::Languages;
use skep_run::{Request, Runner};

use super::body::Body;
use super::callback_hosts::CallbackHosts;
use super::v1::{self, Verb};
use super::{fusion, judge0};
use crate::config::Config;
use crate::execute::Executor;
use crate::format::{decode_current, encode, v2};
use crate::options::Machine;

/// It is never asked to run anything.
static EXECUTOR: LazyLock<Executor> = LazyLock::new(|| {
    let (skep, options) = (Runner::with_binary("skep".into()), skep_run::Options::default());
    let machine = Machine { skep, options, config: None, slots: None };
    Executor::new(machine, Languages::new(Vec::new(), false))
});

/// Reads one body as each API would.
pub fn request(bytes: &[u8]) {
    let mut body = Body::unmetered(bytes.into());
    if bytes.starts_with(b"--b") {
        body.content_type = "multipart/form-data; boundary=b".into();
    }
    for verb in [Verb::Run, Verb::Test, Verb::Check] {
        v1::read(verb, bytes, String::new(), &EXECUTOR).iter().for_each(assert_safe);
    }
    let read = body.json::<fusion::RunCode>().and_then(|it| it.read(String::new(), &EXECUTOR));
    read.iter().for_each(assert_safe);
    let callbacks = CallbackHosts::new(&["listed.test".into()]).expect("a host");
    for is_base64 in [false, true] {
        let Ok(given) = judge0::read_body(&body) else { return };
        let Ok(read) = judge0::Reader::new(&EXECUTOR, &callbacks, "").read(given, is_base64) else {
            continue;
        };
        assert_safe(&read.request);
        let callback = read.callback();
        let callback = callback.map(|text| url::Url::parse(text).expect("it was permitted"));
        assert!(callback.is_none_or(|url| url.host_str() == Some("listed.test")));
    }
}

/// No path leads out of the cell's private folders, no option loads code, and the request can be stored.
fn assert_safe(request: &Request) {
    let paths = request.files.keys().chain(&request.collect).map(Path::new);
    let mut steps = paths.flat_map(|path| path.strip_prefix("/tmp").unwrap_or(path).components());
    assert!(steps.all(|step| matches!(step, Component::Normal(_))));
    let loaders = ["-javaagent", "-agent", "-XX", "-Xboot", "-Djava.", "-J", "-proc", "-Xplugin"];
    let mut options = request.jvm_options.iter().chain(&request.compiler_options);
    let is_java = EXECUTOR.languages().named(&request.language).expect("it was vetted").is_java();
    assert!(!is_java || !options.any(|word| loaders.iter().any(|start| word.starts_with(start))));
    let stored = encode(&v2::Task::from(request));
    assert_eq!(decode_current::<v2::Task>(&stored).map(Request::from).as_ref(), Ok(request));
}

pub fn config(path: &Path) {
    if let Ok(config) = Config::read(path) {
        let table = Languages::new(config.language, false);
        assert!(table.all().iter().all(|row| table.named(&row.name).is_ok()));
    }
}
