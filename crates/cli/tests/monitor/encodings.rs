//! Signatures, formulas, tables and logs that are not saved as UTF-8.

use crate::harness::Folder;

const FILES: [(&str, &str); 4] = [
    ("sig", "visit(string) known(place:string)"),
    ("formula", "visit(x) AND NOT known(x) AND\nx != \"thé\""),
    ("known.csv", "place\ncafé\n"),
    ("log", "@0 visit(\"château\")\n@1 visit(\"café\") visit(\"thé\")\n"),
];
const EXPECTED: &str = "@0 (time point 0): (\"château\")\n";
const TABLE: &str = "--table known=known.csv";

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

#[test]
fn a_byte_order_mark_or_the_option_decides() {
    let folder = Folder::with(&FILES);
    for (name, text) in FILES {
        let wide: Vec<u8> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        folder.write(name, wide);
    }
    assert_eq!(folder.monitor(TABLE).stdout, EXPECTED);
    FILES.iter().for_each(|(name, text)| folder.write(name, latin(text)));
    assert_eq!(folder.monitor(&format!("{TABLE} --encoding windows-1252")).stdout, EXPECTED);
}

#[test]
fn stray_bytes_get_the_file_the_line_and_the_remedy() {
    for (at, place, code) in [(1, "formula:2: ", 2), (2, "known.csv:2: ", 2), (3, "log:1: ", 3)] {
        let folder = Folder::with(&FILES);
        folder.write(FILES[at].0, latin(FILES[at].1));
        let ran = folder.monitor(TABLE);
        assert_eq!((ran.code, &*ran.stdout), (code, ""));
        assert!(ran.stderr.contains(place) && ran.stderr.contains("--encoding"), "{ran:?}");
    }
}

#[test]
fn stray_bytes_in_a_comment_change_nothing() {
    let folder = Folder::with(&FILES);
    for (name, comment) in [("sig", "# é\n"), ("formula", "(* \"é *) # é\n"), ("log", "# é\n")]
    {
        folder.write(name, [latin(comment), folder.read(name).into()].concat());
    }
    let ran = folder.monitor(TABLE);
    assert_eq!((ran.code, &*ran.stdout), (0, EXPECTED));
}

#[test]
fn a_policys_table_names_its_own_encoding() {
    let policy = "rule = [{ name = 'r', never = 'read(f) AND known(f)' }]\n\
                  [[table]]\nname = 'known(place:string)'\nfile = 'known.csv'\n";
    let folder = Folder::with(&[("policy", policy), ("log", "@0 read(\"café\")")]);
    folder.write("known.csv", latin(FILES[2].1));
    let ran = folder.skep("monitor --policy policy --log log");
    assert!(
        ran.code == 2 && ran.stderr.contains("known.csv:2: ") && ran.stderr.contains("`encoding`"),
        "{ran:?}"
    );
    folder.append("policy", "encoding = 'latin1'");
    assert_eq!(folder.skep("monitor --policy policy --log log").code, 1);
}
