//! Signatures, and logs in both formats.

use skep_logic::Signature;

use crate::support::{monitor, monitor_in_chunks};

const SIGNATURE: &str =
    "\u{feff}# events\r\nsend( host : string,\r\n port:INT ) z()\r\nother(float)";
const FORMULA: &str = "send(h,p) OR (z() AND h = \"z\" AND p = 0)";
const EXPECTED: &str =
    "@1 (time point 0): (\"12\",16) (\"a\\\"b\",-3) (\"z\",0)\n@7 (time point 2): (\"é\",1)\n";

#[test]
fn a_log_reads_the_same_however_it_is_cut() {
    let monpoly = "\u{feff} # start\r\n@1 send(12, 0x10)\r\n (\"a\\\"b\",-3) z other(1e3);;\n@1 >print x<\
                   @ 7 send(\"é\",1) >terminate< not a log";
    let json = "\u{feff}\r\n{\"time\":1,\"events\":[{\"event\":\"send\",\"args\":[\"12\",16]},{\"event\":\"z\"},\
                {\"event\":\"send\",\"port\":-3,\"host\":\"a\\\"b\",\"extra\":[]}]}\r\n\r\n\
                {\"time\":1,\"events\":[]}\n{\"event\":\"send\",\"args\":[\"\\u00e9\",1],\"time\":7}";
    for log in [monpoly, json, &format!("\n\u{feff}{json}"), &json.replace('\n', "\r")] {
        for chunk in 1..=log.len() {
            let printed = monitor_in_chunks(SIGNATURE, FORMULA, log.as_bytes(), chunk);
            assert_eq!(printed.as_deref(), Ok(EXPECTED), "in chunks of {chunk}");
        }
    }
}

#[test]
fn a_mistake_in_a_log_is_named_with_its_line() {
    let cases = [
        ("@1\n\nsned(a,1)", "line 3: `sned` is not a declared event (declared: send, z, other)"),
        ("@1\r\n\r\n\rsned(a,1)", "line 4: `sned`"),
        ("{\"time\":1,\"event\":\"z\"}\r\r\n{}", "line 3: this line has no"),
        ("@1 send(a)", "line 1: send(host:string,port:int) takes 2 values, not 1"),
        ("@1 send(a,1,2)", "takes 2 values, not more"),
        ("@1\nsend(a,b)", "line 2: send(host:string,port:int) needs a value of type int, not `b`"),
        ("@1 other(x)", "needs a value of type float"),
        ("@5.x", "a time must be a number of seconds"),
        ("@-0.5", "a time must be a number of seconds"),
        ("@99999999999999999999", "a time must be a number of seconds"),
        ("send(a,1)", "expected `@` and a time, found `s"),
        ("@1 send(a,1", "expected `)`, found the end of the log"),
        ("@1 send(\"a,1)\n@2", "line 1: this string never ends"),
        ("@1 \u{1b}[2J", "found `\\u{1b}"),
        ("{\"time\":1,\"event\":\"z\"}\n{\"time\":2,", "line 2: EOF while parsing"),
        ("{\"event\":\"z\"}", "this line has no \"time\""),
        ("{\"time\":1}", "expected \"event\" or \"events\""),
        (
            "{\"time\":1,\"event\":\"send\",\"host\":\"a\"}",
            "needs \"args\", or a field for each label",
        ),
        ("{\"time\":1,\"event\":\"send\",\"args\":[1,1]}", "needs a value of type string, not `1`"),
    ];
    for (log, message) in cases {
        for chunk in [1, 1000] {
            let printed = monitor_in_chunks(SIGNATURE, FORMULA, log.as_bytes(), chunk).unwrap();
            assert!(printed.contains(message), "{log}: {printed}");
        }
    }
}

#[test]
fn only_what_cannot_be_read_is_passed_over() {
    let cases: [(&[u8], &str); 7] = [
        (b"@1 p(1)\nnonsense\n  p(2)\n@2 p(3)", "!2 (1) (2) (3)"),
        (b"@1 p(x) @2 p(2); @3 p(; @4 p(4)", "!1 (2) !1 (4)"),
        (b"@1 s(\"a)\n@2 p(2)\n@3 s(\"b\") p(3)", "!1 (2) (3)"),
        (b"@1 s(\"caf\xe9\")\r\n@2 p(2) # caf\xe9\r\n@x\r\n", "!1 (2) !3"),
        (b"\0\0\0@1 p(1)", "(1)"),
        (b"\":1}\n{\"time\":1,\"event\":\"p\",\"args\":[1]}", "!1 (1)"),
        (b"{\"time\":1,\"event\":\"s\",\"args\":[\"\xe9\"]}\n{\"time\":2,\"event\":\"p\",\"n\":{\"v\":2}}", "!1 (2)"),
    ];
    let brief = |line: &str| match line.strip_prefix("! line ") {
        Some(mistake) => format!("!{}", mistake.split(':').next().unwrap()),
        None => line.split_once("): ").unwrap().1.to_owned(),
    };
    for (log, expected) in cases {
        for chunk in 1..=log.len() {
            let printed = monitor_in_chunks("p(n.v:int) s(string)", "p(x)", log, chunk).unwrap();
            let found = printed.lines().map(brief).collect::<Vec<_>>().join(" ");
            assert_eq!(found, expected, "{} in chunks of {chunk}", log.escape_ascii());
        }
    }
}

#[test]
fn an_endless_line_is_passed_over() {
    let long = "a".repeat(5 << 20);
    for log in [
        format!("@1 send(\"{long}\n@2 z"),
        format!("{{\"a\":\"{long}\"}}\n{{\"time\":2,\"event\":\"z\"}}"),
    ] {
        let printed = monitor_in_chunks(SIGNATURE, FORMULA, log.as_bytes(), 1 << 20).unwrap();
        assert_eq!(
            printed,
            "! line 1: it is longer than 4194304 bytes\n@2 (time point 0): (\"z\",0)\n"
        );
    }
}

#[test]
fn a_date_is_read_the_same_after_one_like_it() {
    let times = ["00.25Z", "00.75Z", "00.875Z", "00.900-00:01", "00.950-00:02"];
    let log = times.map(|time| format!(r#"{{"time":"1970-01-01T00:00:{time}","event":"z"}}"#));
    let printed = monitor("z()", "z", &log.join("\n")).unwrap();
    let read: Vec<_> = printed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(read, ["@0.250", "@0.750", "@0.875", "@60.900", "@120.950"]);
}

#[test]
fn a_time_in_json_is_a_number_or_a_date() {
    for time in [
        "1577872800.25",
        "1.57787280025e9",
        r#""1577872800.250""#,
        r#""2020-01-01T10:00:00.25Z""#,
        r#""2020-01-01 11:00:00,250999+01:00""#,
        r#""2020-01-01T10:00:00.25""#,
    ] {
        let printed = monitor("z()", "z", &format!(r#"{{"time":{time},"event":"z"}}"#)).unwrap();
        assert_eq!(printed, "@1577872800.250 (time point 0): true\n", "{time}");
    }
}

#[test]
fn a_mistake_in_a_signature_is_named_with_its_line() {
    let error = |text| Signature::parse(text).unwrap_err().to_string();
    assert!(error("p(int)\n\nq(integer)").starts_with("line 3: `integer` is not a type"));
    assert!(error("p(int)\nq\nr(int)").starts_with("line 2: expected a declaration"));
    assert_eq!(error("p(int) p(string)"), "line 1: p is already declared in another way");
}

#[test]
fn patterns_match_a_text_and_not_its_spelling() {
    for (test, spelt, matches) in [
        (r#"regex(s, "\bdrop\s+table")"#, r"-- a\x0adrop\x09table", true),
        (r#"regex(s, "x0a")"#, r"\x0a", false),
        (r#"regex(s, "x0a")"#, r"\\x0a", true),
        (r#"glob(s, "*.amr")"#, r"a\x0a\xff.amr", true),
        (r#"glob(s, "caf?")"#, "café", true),
        (r#"glob(s, "[éè]*")"#, "à la", false),
        (r#"glob(s, "[éè]\\?")"#, r#"è\\\""#, true),
    ] {
        let found =
            monitor("p(string)", &format!("p(s) AND {test}"), &format!("@0 p(\"{spelt}\")"));
        assert_eq!(!found.unwrap().is_empty(), matches, "{test} on {spelt}");
    }
}

#[test]
fn a_comment_after_a_mistake_is_still_a_comment() {
    let log = b"@1 sned() # @2 send(a,1); @3 z\n@4 send(b,2)";
    let printed = monitor_in_chunks(SIGNATURE, FORMULA, log, 7).unwrap();
    assert!(printed.contains("@4 ") && printed.matches("time point").count() == 1, "{printed}");
}

/// If each mistake cost a look at the whole line, this would take many minutes.
#[test]
fn a_long_line_may_have_many_mistakes() {
    let log = " @,".repeat(200_000);
    let printed = monitor_in_chunks(SIGNATURE, FORMULA, log.as_bytes(), log.len()).unwrap();
    assert_eq!(printed.matches("expected a time").count(), 200_000);
}
