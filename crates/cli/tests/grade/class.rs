//! A whole class at once.

use crate::support::WARM;
use crate::{SUM, grade, with_test};

#[test]
fn one_bad_submission_stops_no_other() {
    let place = with_test("@Test void adds() { assertEquals(3, Sum.of(1, 2)); }");
    let throws = r#"class Sum { static int of(int a, int b) { throw new AssertionError("]]><x>\0;=1+1"); } }"#;
    place
        .write("all/=cmd()/Sum.java", throws)
        .write("all/b.zip", "not a zip")
        .write("all/c/Sum.java", "class {");
    place.folder("all/d").write("all/e/Sum.java", SUM).write("all/grades.txt", "");
    std::os::unix::fs::symlink("../sub", place.at("all/f")).unwrap();
    let graded = grade(
        &place,
        WARM,
        &[],
        "--json --csv marks.csv --junit-xml r.xml --tests tests --each all",
    );
    let statuses: Vec<_> =
        (0..7).map(|index| graded.submission(index)["status"].to_string()).collect();
    assert_eq!(
        statuses.join(" ").replace('"', ""),
        "failed rejected compile-error failed passed error rejected"
    );
    assert_eq!(graded.says("is a link").code, 2);

    let read = "import csv, xml.etree.ElementTree as tree
for row in csv.DictReader(open('marks.csv')): print(row['submission'], row['score'], row['max_score'], row['message'][-6:])
print([suite.get('tests') for suite in tree.parse('r.xml').getroot()], tree.parse('r.xml').find('.//failure').get('message')[:6])";
    let read = place.tool("python3", &["-c", read]);
    assert!(read.starts_with("all/=cmd() 0 1 ;'=1+1\n") && read.contains("all/e 1 1 \n"), "{read}");
    assert!(read.ends_with("['1', '1', '1', '1', '1', '1', '1'] ]]><x>\n"), "{read}");
    grade(&place, WARM, &[], "--tests tests all/e all/c")
        .says("all/e: 1 passed, 1 of 1 points\nall/c: compile-error, 1 failed");
}
