//! Mappings that a user writes, under `[[log]]`.

use crate::harness::{Folder, Ran};

/// Runs a rule that every `seen(user, n)` violates.
fn monitor(mapping: &str, log: &str) -> Ran {
    let policy = format!("rule = [{{ name = 'r', never = 'seen(user, n)' }}]\n[[log]]\n{mapping}");
    Folder::with(&[("policy", &policy), ("log", log)]).skep("monitor --policy policy --log log")
}

/// Each event, as `"ann", 1 at TIME`.
fn events(ran: &Ran) -> Vec<String> {
    let causes = ran.stdout.lines().filter_map(|line| line.strip_prefix("    because of seen("));
    causes.map(|line| line.split(" (time point").next().unwrap().replace(") at", " at")).collect()
}

const EVENT: &str = "[[log.event]]\nname = 'seen(user:string, n:int)'\n";

#[test]
fn json_has_paths_an_event_field_and_defaults() {
    let mapping = format!(
        "format = 'json'\ntime = 'meta.at'\nevent_field = 'kind'\n{EVENT}\
         fields = {{ user = ['who.name', 'who.ids.-1'], n = 'a.b/c' }}\ndefault = {{ n = 0 }}"
    );
    let log = r#"{"kind":"seen","who":{"name":"a\u006en"},"a.b/c":"7","meta":{"at":1700000000.5}}
{"kind":"other","meta":{"at":1700000001}}
{"kind":"seen","who":{"name":null,"ids":[1,2]},"meta.at":"2023-11-14T23:13:22+01:00"}
{"kind":"seen","meta":{"at":1700000003}}
{"kind":"seen","who":{"name":"x"},"meta":{"at":1700000004000}}
"#;
    let ran = monitor(&mapping, log);
    assert_eq!(
        events(&ran),
        [r#""ann", 7 at 2023-11-14T22:13:20.5Z"#, r#""2", 0 at 2023-11-14T22:13:22Z"#]
    );
    assert!(ran.stderr.contains("log:4: passed over: it has no field \"who.name\""), "{ran:?}");
    assert!(
        ran.code == 3 && ran.stderr.contains("log:5: ") && ran.stderr.contains("epoch-ms"),
        "{ran:?}"
    );
}

#[test]
fn text_is_cut_by_a_pattern_a_layout_or_its_pairs() {
    for (mapping, line) in [
        (
            format!(r"pattern = '^(?<time>\S+) (?<user>.*) x(?<n>\d+)$'{}{EVENT}", "\n"),
            "5 a \"b x7",
        ),
        (
            format!("format = 'text'\n{EVENT}pattern = '(?<time>\\d+) (?<user>.*) x(?<n>.)'"),
            "5 a \"b x7",
        ),
        (format!("layout = '[{{time}}] {{user...}} {{n}}'\n{EVENT}"), "[5] a \"b 7"),
        (format!("format = 'logfmt'\n{EVENT}"), r#"flag time=5 user="a \"b" n=7 n=8"#),
    ] {
        let ran = monitor(&mapping, &format!("\u{feff}{line} \t\r\n\r\n"));
        assert_eq!(
            (events(&ran), &*ran.stderr),
            (vec![r#""a \"b", 7 at 1970-01-01T00:00:05Z"#.into()], ""),
            "{mapping}"
        );
    }
}

#[test]
fn blanks_at_the_end_of_a_line_lose_no_event() {
    let layouts = "from = 'rest'\nlayout = ['{n} by {user} done', '{n} by {user}']";
    let mapping = format!("layout = '{{time}}: {{rest}}'\n{EVENT}{layouts}");
    let ran = monitor(&mapping, "1: 7 by ann done \n2: 8 by bob\t \n3: 9 by \n");
    let found = events(&ran).join("; ").replace("1970-01-01T00:00:0", "");
    assert_eq!(found, r#""ann", 7 at 1Z; "bob", 8 at 2Z; "", 9 at 3Z"#, "{ran:?}");
}

#[test]
fn times_are_read_in_each_form() {
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("'epoch-ms'", &["1700000000123"], &["2023-11-14T22:13:20.123Z"]),
        ("'epoch-us'", &["1700000000123456"], &["2023-11-14T22:13:20.123Z"]),
        ("'epoch-ns'", &["1700000000123456789"], &["2023-11-14T22:13:20.123Z"]),
        ("'clf'", &["14/Nov/2023:17:13:20 -0500"], &["2023-11-14T22:13:20Z"]),
        (
            "'%d.%m.%Y %H:%M:%S%.f'\nzone = '+02:00'",
            &["01.02.2024 12:00:00.5"],
            &["2024-02-01T10:00:00.5Z"],
        ),
        (
            "'syslog'\nyear = 2023",
            &["Dec 31 23:59:59", "Jan  1 00:00:01", "Jan 01 00:00:02.250000", "Feb 29 00:00:00"],
            &[
                "2023-12-31T23:59:59Z",
                "2024-01-01T00:00:01Z",
                "2024-01-01T00:00:02.25Z",
                "2024-02-29T00:00:00Z",
            ],
        ),
        ("'syslog'", &["2024-05-17T09:30:00.123456+0200"], &["2024-05-17T07:30:00.123Z"]),
        (
            "'ISO 8601'\nzone = 'Europe/Berlin'",
            &["2024-10-27 02:30:00", "2024-10-27 02:10:00", "2024-10-27 02:40:00"],
            &["2024-10-27T00:30:00Z", "2024-10-27T01:10:00Z", "2024-10-27T01:40:00Z"],
        ),
    ];
    for (keys, times, expected) in cases {
        let log: String = times.iter().map(|time| format!("{time}|u|1\n")).collect();
        let ran = monitor(
            &format!("layout = '{{time}}|{{user}}|{{n}}'\ntime_format = {keys}\n{EVENT}"),
            &log,
        );
        let expected: Vec<_> = expected.iter().map(|time| format!("\"u\", 1 at {time}")).collect();
        assert_eq!((events(&ran), &*ran.stderr), (expected, ""), "{keys}");
    }
}

#[test]
fn a_log_of_which_no_line_is_an_event_is_named() {
    let ran = monitor(
        &format!("format = 'json'\n{EVENT}when = {{ kidn = 'a' }}"),
        r#"{"time":1,"kind":"a"}"#,
    );
    assert_eq!(ran.stderr, "skep: no line of log is an event of its mapping (1 read)\n");
}

#[test]
fn one_rule_can_span_logs_of_two_formats() {
    let policy = r#"log = [{ use = "nginx" }, { use = "sshd", year = 2024 }]
        rule = [{ name = "both", never = 'login(u, ip, _) AND ONCE[0,1m] request(ip, _, _, "/.env", _, _, _)' }]"#;
    let folder = Folder::with(&[
        ("policy", policy),
        ("access", "::1 - - [17/May/2024:11:30:00 +0200] \"GET /.env HTTP/1.0\" 404 -\n"),
        ("auth", "May 17 09:30:20 h sshd[1]: Accepted password for ann from ::1 port 5 ssh2\n"),
    ]);
    let ran = folder.skep("monitor --policy policy --log sshd=auth nginx=access");
    assert!(
        ran.code == 1 && ran.stdout.starts_with("2024-05-17T09:30:20Z (time point 1): rule both"),
        "{ran:?}"
    );
    assert!(folder.skep("monitor --policy policy --log auth").stderr.contains("--log FORMAT=auth"));
}
