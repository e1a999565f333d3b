//! The Java host API. Each test is a method of a class in `java/host`.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{self, BOTH, COLD, JDKS, Place, USERS, WARM, Way};
use crate::{host, in_repository};

/// Debian's jars of the third parties whose code runs as plugins.
const LIBRARIES: [&str; 9] = [
    "commons-codec",
    "groovy-all",
    "h2",
    "jackson-annotations",
    "jackson-core",
    "jackson-databind",
    "jackson-datatype-joda",
    "joda-time",
    "xercesImpl",
];

/// Holds the host API's jar, the tests' classes, and their guests' jar.
static BUILT: LazyLock<String> = LazyLock::new(|| {
    let folder = support::shared_folder().join("plugin").to_str().unwrap().to_owned();
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder).unwrap();
    let script = r#"set -e; "$1" api.jar
        compile() { "$JAVA_HOME/bin/javac" -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -Xlint:all -Werror "$@"; }
        compile -cp api.jar -d host "$2"/host/*.java
        compile -Xlint:-path,-processing -proc:none -cp "api.jar:host:$3" -d host "$2"/libraries/*.java
        compile -cp api.jar:host -d guest "$2"/guest/*.java
        "$JAVA_HOME/bin/jar" cf guests.jar -C guest ."#;
    let paths = ["java/host/build.sh", "crates/cli/tests/plugin/java"].map(in_repository);
    host(
        WARM,
        Command::new("bash")
            .args(["-c", script, "-"])
            .args(paths)
            .arg(libraries())
            .current_dir(&folder),
    );
    folder
});

fn libraries() -> String {
    LIBRARIES.map(|name| format!("/usr/share/java/{name}.jar")).join(":")
}

#[track_caller]
fn case(name: &str, ways: &[Way]) {
    let built = Path::new(&*BUILT);
    for &way in ways {
        let place = Place::new();
        let mut java = Command::new(support::jdk(way.jdk).join("bin/java"));
        java.current_dir(place.path()).args([
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Xmx256m",
            // A cell's own is UTC.
            "-Duser.timezone=Asia/Tokyo",
        ]);
        let libraries = if name.starts_with("Libraries") { libraries() } else { ".".into() };
        java.args(["-cp", &format!("{0}/api.jar:{0}/host:{libraries}", *BUILT), "Case"])
            .args(name.split('.'));
        host(way, java.arg(built.join("guests.jar")).arg(if way.warm { "warm" } else { "cold" }));
    }
}

#[test]
fn values_and_declared_exceptions_cross_as_copies_within_limits() {
    case("Crossing.copies", &JDKS);
}

#[test]
fn interfaces_and_streams_cross_as_revocable_handles() {
    case("Crossing.handles", &USERS);
}

#[test]
fn usual_types_and_exceptions_keep_their_contracts() {
    case("Keeping.contracts", &[WARM]);
}

#[test]
fn handles_that_a_plugin_drops_are_freed() {
    case("Crossing.droppedHandles", &[WARM]);
}

#[test]
fn what_cannot_work_is_refused_at_open() {
    case("Opening.refusals", &[WARM]);
}

#[test]
fn plugins_meet_neither_each_other_nor_the_hosts_classes() {
    case("Opening.apart", &BOTH);
}

#[test]
fn two_hundred_plugins_are_open_at_once() {
    case("Opening.many", &[WARM]);
}

#[test]
fn an_exit_or_a_limit_is_a_typed_exception() {
    case("Failing.endings", &BOTH);
}

#[test]
fn closing_the_plugin_or_skep_ends_a_call() {
    case("Failing.closing", &BOTH);
}

#[test]
fn a_denial_is_a_typed_exception_that_names_its_grant() {
    case("Failing.denials", &USERS);
}

#[test]
fn forged_frames_harm_only_their_plugin() {
    case("Failing.forgeries", &BOTH);
}

#[test]
fn damaged_answers_give_a_declared_type_or_are_refused() {
    case("Fuzzing.decoder", &[COLD]);
}

#[test]
fn a_service_gives_its_interface_and_nothing_else() {
    case("Serving.capabilities", &BOTH);
}

#[test]
fn a_plugin_that_calls_and_reads_no_answer_is_ended() {
    case("Serving.unreadAnswers", &[WARM]);
}

#[test]
fn rules_bind_calls_to_services() {
    case("Serving.rules", &BOTH);
}

#[test]
fn a_veto_refuses_events_of_the_kernel_and_of_services() {
    case("Serving.vetoes", &BOTH);
}

#[test]
fn collected_output_has_a_default_limit_and_forwarded_output_has_none() {
    case("Failing.output", &[WARM]);
}

#[test]
fn sorted_collections_keep_their_order_and_iterators_remove() {
    case("Meaning.order", &[WARM]);
}

#[test]
fn changes_to_arguments_come_back_or_fail_the_call() {
    case("Meaning.changes", &[WARM]);
}

#[test]
fn a_callback_works_between_calls() {
    case("Meaning.callbacks", &BOTH);
}

#[test]
fn calls_take_turns_unless_the_host_lets_them_overlap() {
    case("Meaning.threads", &[WARM]);
}

#[test]
fn an_interrupt_cancels_the_call_and_not_the_plugin() {
    case("Meaning.interrupts", &[WARM]);
}

#[test]
fn futures_complete_fail_and_cancel_across_the_wall() {
    case("Meaning.futures", &[WARM]);
}

#[test]
fn plain_values_cross_as_object() {
    case("Kinds.plain", &[WARM]);
}

#[test]
fn beans_codecs_and_handles_of_classes_cross_as_the_host_chooses() {
    case("Kinds.classes", &JDKS);
}

#[test]
fn a_pool_shares_out_calls_and_replaces_ended_cells() {
    case("Production.pools", &[WARM]);
}

#[test]
fn discovery_opens_every_plugin_in_a_folder_and_names_the_failures() {
    case("Production.discovery", &[WARM]);
}

#[test]
fn a_jackson_serialiser_runs_unchanged() {
    case("Libraries.jackson", &[WARM]);
}

#[test]
fn jacksons_trees_cross() {
    case("Libraries.trees", &[WARM]);
}

#[test]
fn a_jdbc_driver_runs_unchanged() {
    case("Libraries.jdbc", &[WARM]);
}

#[test]
fn a_groovy_engine_runs_unchanged() {
    case("Libraries.groovy", &[WARM]);
}

#[test]
fn a_sax_parser_runs_unchanged() {
    case("Libraries.sax", &[WARM]);
}

#[test]
fn h2_calls_a_function_on_a_million_rows() {
    case("Libraries.function", &[WARM]);
}
