//! Sources as people save them.

use crate::support::*;

/// A program with one word in a comment, and another that it prints.
fn program(comment: &[u8], printed: &[u8]) -> Vec<u8> {
    let code = b"\r\nclass Main { public static void main(String[] a) { System.out.print(\"";
    [b"// ", comment, code, printed, b"\"); } }"].concat()
}

#[test]
fn a_byte_order_mark_decides_the_encoding_and_otherwise_an_option_does() {
    let place = Place::new();
    let wide = format!("\u{feff}{}", String::from_utf8(program(b"", "é".as_bytes())).unwrap());
    place.write("Wide.java", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    place.write("Latin.java", program(b"", b"\xe9")).write("Gbk.java", program(b"", b"\xc4\xe3"));
    assert_eq!(place.run(WARM, &[], &["Wide.java"]).ok(), "é");
    assert_eq!(place.run(WARM, &["--encoding", "GBK"], &["Wide.java"]).ok(), "é");
    assert_eq!(place.run(WARM, &["--encoding", "cp1252"], &["Latin.java"]).ok(), "é");
    assert_eq!(place.run(WARM, &["--javac-option", "-encoding GBK"], &["Gbk.java"]).ok(), "你");
    let both = ["--encoding", "cp1252", "--javac-option", "-encoding GBK"];
    place.run(COLD, &both, &["Gbk.java"]).is("error", 125).says("given twice");
}

#[test]
fn stray_bytes_in_a_comment_change_nothing_and_elsewhere_are_named() {
    let place = Place::new();
    place
        .write("Signed.java", program(b"Jos\xe9", b"hi"))
        .write("Latin.java", program(b"", b"\xe9"));
    assert_eq!(place.run(WARM, &[], &["Signed.java"]).ok(), "hi");
    let ran = place.run(WARM, &[], &["Latin.java"]);
    ran.is("compile-error", 126)
        .says("Latin.java:2: error: this file is not UTF-8")
        .says("--encoding");
}
