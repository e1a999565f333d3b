//! Tables and signatures, in the forms in which people save them.

use skep_logic::{Error, Predicate, Signature, Source};

fn table(declaration: &str, csv: &str) -> Result<Predicate, Error> {
    let mut table = Predicate::parse(declaration, Source::Host).unwrap();
    table.fill(csv).map(|()| table)
}

#[test]
fn a_table_reads_the_same_however_it_is_saved() {
    let may = |csv| table("may(user:string, file:string)", csv).unwrap();
    for csv in [
        "File,User\nplan,ann\n\"a,b\",bob",
        "note,user,file\n,ann,plan\nlate,bob,\"a,b\"",
        "\u{feff}user;file\r\nann;plan\r\nbob;a,b\r\n;\r\n",
        "ann\tplan\nbob\ta,b",
        "sep=;\r\nann;plan\r\nbob;a,b",
        "ann,plan,\rbob,\"a,b\",\r",
    ] {
        assert_eq!(may(csv), may("ann,plan\nbob,\"a,b\""), "{csv}");
    }
    let contact = |csv| table("contact(number:string)", csv);
    assert_eq!(contact("name;number\nAnn;0123"), contact("0123"));
    // Without a header, nothing says which column is meant.
    assert!(contact("Ann,0123").unwrap_err().message.ends_with("a row of the labels"));
    assert_eq!(contact("name,number\nAnn,1\nLee, Bo,2").unwrap_err().line, 3);
}

#[test]
fn a_comment_in_a_signature_ends_with_any_line() {
    for end in ["\n", "\r\n", "\r"] {
        let error = Signature::parse(&["# events", "p(int) # one", "q(integer)"].join(end));
        assert_eq!(error.unwrap_err().line, 3);
    }
}

#[test]
fn a_mistake_is_given_its_line_however_lines_end() {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(table("n(int)", &["1", "", "x", "2"].join(end)).unwrap_err().line, 3, "{end:?}");
    }
}

#[test]
fn a_table_that_would_be_misread_is_refused() {
    let may = |csv| table("may(user:string, file:string)", csv).map_err(|error| error.to_string());
    assert_eq!(
        may("Access,May\nfile,user\nplan,ann"),
        Err("line 2: this row has the labels; remove the lines above it".into())
    );
    assert_eq!(
        may("ann,plan\nbob,\"notes\neve,list\n"),
        Err("line 2: a quote in this row is never closed".into())
    );
    assert_eq!(may("ann,\"two\nlines\"\neve,list").unwrap().rows.unwrap().len(), 2);
}
