//! Hand-ins as they are downloaded, and results as they are handed back.

use serde_json::Value;

use crate::support::{Place, WARM};
use crate::{Graded, SUM, grade, with_test};

const RIGHT: &str = "read a b; echo $((a + b))";

/// A course with one visible and one hidden case, which shell scripts can solve quickly.
fn course() -> Place {
    let place = Place::new();
    place.write("cases/1.in", "1 2\n").write("cases/1.out", "3\n");
    place.write("cases/secret/big.in", "4000 711\n").write("cases/secret/big.out", "4711\n");
    place
}

/// A line for each submission, with these of its fields.
fn rows(graded: &Graded, pointers: &[&str]) -> Vec<String> {
    let json: Value = serde_json::from_str(&graded.out).unwrap_or_else(|_| panic!("{graded:#?}"));
    let row = |submission: &Value| {
        let fields = pointers.iter().map(|at| submission.pointer(at).unwrap_or(&Value::Null));
        Vec::from_iter(fields.map(Value::to_string)).join(" ").replace('"', "")
    };
    json["submissions"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_canvas_download_gives_a_row_for_each_student() {
    let place = with_test("@Test void adds() { assertEquals(3, Sum.of(1, 2)); }");
    let plus = "class Plus { static int of(int a, int b) { return a + b; } }";
    place
        .write("Plus.java", plus)
        .write("in/ada_1_101_Sum-1.java", SUM.replace("a + b", "Plus.of(a, b)"));
    place.write("in/bob_LATE_2_103_Sum.java", SUM.replace("a + b", "0"));
    place.write("in/eve_3_104_work.rar", "Rar!\x1a\x07\0").write("in/.DS_Store", "");
    place.tool(
        "sh",
        &["-c", "zip -q in/ada_1_102_rest.zip Plus.java; zip -qr in.zip in; zip -qj flat.zip in/*"],
    );
    let fields = ["/student/name", "/student/id", "/student/late", "/status", "/score"];
    for each in ["in", "in.zip", "flat.zip"] {
        let marks = "--canvas canvas.csv --assignment Sums";
        let graded =
            grade(&place, WARM, &[], &format!("--json {marks} --tests tests --each {each}"));
        let expected =
            ["ada 1 false passed 1.0", "bob 2 true failed 0.0", "eve 3 false error null"];
        assert_eq!(rows(&graded, &fields), expected, "{each}");
        assert_eq!(graded.says("cannot read a RAR archive").code, 2);
    }
    assert_eq!(
        place.read("canvas.csv"),
        "Student,ID,SIS User ID,SIS Login ID,Section,Sums\nPoints Possible,,,,,1\n\
         ada,1,,,,1\nbob,2,,,,0\n"
    );
    let as_one = grade(&place, WARM, &[], "--tests tests flat.zip");
    assert_eq!(as_one.says("several students").says("no mark").code, 2);
}

#[test]
fn a_moodle_download_gives_a_worksheet() {
    let place = course();
    place.write("in/Zoë O'Neil_55_assignsubmission_file_/sum.sh", RIGHT);
    place.write("in/Zoë O'Neil_55_assignsubmission_onlinetext_/onlinetext.html", "<p>Hello");
    place.write("in/Al B_7_assignsubmission_file_sum.sh", "echo 3");
    place.tool("sh", &["-c", "cd in && zip -qr ../in.zip ."]);
    assert_eq!(grade(&place, WARM, &[], "--cases cases --each in.zip --moodle marks.csv").code, 1);
    assert_eq!(
        place.read("marks.csv"),
        "Identifier,Full name,Grade,Maximum Grade,Last modified (grade)\n\
         Participant 7,Al B,1,2,-\nParticipant 55,Zoë O'Neil,2,2,-\n"
    );
    let for_canvas = grade(&place, WARM, &[], "--cases cases --each in --canvas c --assignment A");
    assert_eq!(for_canvas.says("marks for Canvas need its ids").code, 2);
}

#[test]
fn every_usual_archive_is_read_and_anything_else_has_a_row() {
    let place = course();
    place.write("work/sum.sh", RIGHT).folder("in/nested").write("in/notes.pdf", "%PDF");
    let script = r#"set -e
        for kind in tar tar.gz tar.bz2 tar.xz tar.zst; do tar caf in/a.$kind work; done
        for method in Deflate64 BZip2 LZMA PPMd; do 7zz a -mm=$method in/$method.zip work; done
        7zz a in/a.7z work; zip -qr in/a.jar work; cp in/a.tar.gz in/misnamed.zip
        zip -qj in/nested/outer.zip in/a.7z
        zip -qrP secret in/x-locked.zip work; 7zz a -psecret in/x-locked.7z work
        head -c 100 in/a.7z > in/y-cut.7z; head -c 100 in/a.tar.gz > in/y-cut.tgz
        ln -s ../work in/z-link"#;
    place.tool("sh", &["-c", script]);
    let graded = grade(&place, WARM, &[], "--json --cases cases --each in");
    let found = rows(&graded, &["/path", "/status", "/score"]);
    assert_eq!(found.len(), place.path().join("in").read_dir().unwrap().count());
    for row in &found {
        let expected = match &row[3..5] {
            "x-" | "z-" => "error null",
            "y-" | "no" => "rejected 0.0",
            _ => "passed 2.0",
        };
        assert!(row.ends_with(expected), "{row}: {graded:#?}");
    }
    graded.says("with a password").says("is no source, folder or archive").says("is a link");
}

#[test]
fn what_an_archive_claims_or_holds_harms_no_other_submission() {
    let place = course();
    place.write("in/right.sh", RIGHT);
    let script = r#"
import io, struct, tarfile, zlib
# A 7z archive whose header announces 2^40 files.
header = b"\x01\x05\xff" + struct.pack("<Q", 1 << 40)
start = struct.pack("<QQI", 0, len(header), zlib.crc32(header))
open("in/claims.7z", "wb").write(b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + header)
with tarfile.open("in/escapes.tar", "w") as archive:
    archive.addfile(tarfile.TarInfo("../sum.sh"), io.BytesIO())
"#;
    place.tool("python3", &["-c", script]);
    let graded = grade(&place, WARM, &[], "--json --cases cases --each in");
    assert_eq!(rows(&graded, &["/status"]), ["rejected", "rejected", "passed"], "{graded:#?}");
}

#[test]
fn what_is_handed_back_has_nothing_for_staff() {
    let place = course();
    let check = r#"read got; read answer < "$2"; [ "$got" = "$answer" ] && exit 42
        echo "STAFF $answer" > "$3judgemessage.txt"; echo "try again" > "$3teammessage.txt"; exit 43"#;
    place.write("check.sh", check).write("in/ada/sum.sh", RIGHT).write("in/ada/x/.keep", "");
    place.write("in/<b>ob/sum.sh", "read a b; echo \"<script>$a</script>\"");
    place.write("in/cy/essay.pdf", "").write("in/dee.rar", "");
    let results = "--feedback pages --gradescope scope --csv marks.csv --junit-xml r.xml";
    let graded =
        grade(&place, WARM, &[], &format!("--cases cases --checker check.sh --each in {results}"));
    assert_eq!(graded.says("note: found no source in \"essay.pdf\"").code, 2);

    let page = place.read("pages/students/_b_ob.html");
    assert!(
        page.contains("&lt;script&gt;1")
            && page.contains("try again")
            && page.contains("0 of 1 points")
    );
    for secret in ["<script>", "<b>", "STAFF", "4000", "secret"] {
        assert!(!page.contains(secret), "{secret} is in {page}");
    }
    let staff = place.read("pages/staff.html");
    assert!(
        staff.contains("secret/big") && staff.contains("with no mark: 1") && !staff.contains("<b>")
    );
    assert!(
        !place.read("scope/_b_ob.json").contains("STAFF") && !place.read("r.xml").contains("STAFF")
    );
    assert!(place.read("scope/ada.json").contains(r#""score":1.0"#));
    assert!(!place.read("scope/dee.rar.json").contains("score"));
    assert!(place.read("pages/students/dee.rar.html").contains("No mark"));

    let read = "import csv
for row in csv.DictReader(open('marks.csv')): print(*map(row.get, ['score', '1', 'secret/big']), row['notes'][:8], sep='|')";
    assert_eq!(place.tool("python3", &["-c", read]), "0|0|0|\n2|1|1|\n0|0|0|found no\n|||\n");
    grade(&place, WARM, &[], "--cases cases --checker check.sh in/<b>ob").says("STAFF 4711");
}

#[test]
fn an_option_that_could_not_be_obeyed_is_refused() {
    let place = course();
    place.write("sum.sh", RIGHT).write("tests/ATest.java", "");
    for words in [
        "--tests tests --compare exact",
        "--tests tests --tolerance 1",
        "--tests tests --fail-fast",
        "--tests tests --language python",
        "--problem cases --checker sum.sh",
        "--problem cases --include 1",
        "--cases cases --validator-arg a",
        "--cases cases --language cobol",
        "--cases cases --language bash -Da=b",
        "--cases cases --language bash --deny network",
        "--cases cases --csv a --junit-xml ./a",
        "--cases cases --csv sum.sh",
        "--cases cases --moodle a",
        "--cases cases --student-view --feedback a",
    ] {
        let graded = grade(&place, WARM, &[], &format!("{words} sum.sh"));
        assert!(graded.code == 2 && graded.out.is_empty(), "{words}: {graded:#?}");
    }
    assert_eq!(grade(&place, WARM, &[], "--cases cases sum.sh").code, 0);
    // What is denied in Java cannot be had by handing in another language.
    grade(&place, WARM, &[], "--cases cases --deny network sum.sh").says("no Java source");
}

#[test]
fn an_anonymous_id_is_not_imported_as_a_students() {
    let place = with_test("@Test void adds() { Sum.of(1, 2); }");
    place.write("all/anon_7Yq2x_101_Sum.java", SUM);
    let words = "--tests tests --each all --canvas marks.csv --assignment Sum";
    assert_eq!(grade(&place, WARM, &[], words).says("is anonymous").code, 2);
}
