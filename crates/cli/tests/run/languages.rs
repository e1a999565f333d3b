//! One job for every language, through the command line, a batch and the library.

use serde_json::{Value, json};
use skep::{Io, Job, Limit, Skep, Status, Target};

use crate::support::*;

#[test]
fn a_source_or_a_folder_runs_in_the_language_that_its_names_tell() {
    let place = Place::new();
    place.write("-it's $(x).py", "import sys; print(sys.argv[1:])");
    place.write("c/one.c", "int two(void); int main() { return two(); }");
    place.write("c/it's $(x).c", "int two(void) { return 2; }").write("bad.c", "int main( {");
    place
        .write("py/a.py", "import b")
        .write("py/b.py", "print('b')")
        .write("py/c.py", "print('c')");
    for way in BOTH {
        assert_eq!(place.run(way, &[], &["./-it's $(x).py", "a b"]).ok(), "['a b']\n");
        place.run(way, &[], &["c"]).is("exit", 2);
        place.run(way, &[], &["bad.c"]).is("compile-error", 126).says("bad.c:1:");
        let unsure = place.run(way, &[], &["py"]);
        unsure.is("error", 125).says("choose one with --main FILE");
        assert_eq!(unsure.report["blame"], "caller");
        assert_eq!(place.run(way, &["--main", "a.py"], &["py"]).ok(), "b\n");
        place.run(way, &["--deny", "exit"], &["py/b.py"]).is("error", 125).says("are for Java");
    }
}

#[test]
fn a_batch_takes_the_servers_form_of_a_job_and_asserts_by_default() {
    let place = Place::new();
    let asserting = "class Main { public static void main(String[] a) { assert a.length > 0; } }";
    let jobs = [
        json!({
            "language": "python", "source": "open('out', 'wb').write(open(0, 'rb').read())",
            "stdin": {"base64": "/w=="}, "collect": ["out"], "limits": {"time": 9},
        }),
        json!({"source": asserting}),
        json!({"source": asserting, "jvm_options": ["-da"]}),
    ];
    place.write("jobs", jobs.map(|job| format!("{job}\n")).concat());
    let output = place.command(COLD, "batch", &[]).arg("jobs").output().unwrap();
    let results = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let results: Vec<Value> = results.map(Result::unwrap).collect();
    let statuses: Vec<_> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, ["ok", "exit", "ok"], "{results:#?}");
    assert_eq!(results[0]["files"], json!({"out": {"base64": "/w=="}}));
}

#[test]
fn the_library_keeps_only_so_much_output_and_the_command_line_passes_on_all() {
    let size = Io::DEFAULT_LIMIT + 1;
    let words = ["head", "-c", &size.to_string(), "/dev/zero"];
    let mut job = Job::new(Target::Program(words[0].into()));
    (job.args, job.options.cold) = (words[1..].iter().map(Into::into).collect(), true);
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let report = Skep::with_binary(binary()).run(&job, Io::new(&mut output, &mut errors)).report;
    assert_eq!((report.status, report.limit), (Status::OutputLimit, Some(Limit::Output)));
    assert_eq!(output.len() as u64, Io::DEFAULT_LIMIT);
    assert_eq!(Place::new().exec(COLD, &[], &words).ok().len() as u64, size);
}
