//! Rules in a policy file.

use std::fs;
use std::path::{Path, PathBuf};

use skep_policy::{Grants, Policy};

fn load(folder: &Path, text: &str) -> Result<Policy, String> {
    fs::write(folder.join("policy.toml"), text).unwrap();
    let loaded = Policy::load(&folder.join("policy.toml"), &Default::default());
    loaded.map(|loaded| loaded.policy).map_err(|error| error.to_string())
}

#[test]
fn a_mistake_in_a_rule_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let first = "[[rule]]\nuse = 'rate-limit'\n\n";
    let cases = [
        (
            "[[rule]]\nname = 'r'\nnever = 'conect(h, p)'",
            "line 4: rule \"r\": `conect` is not a declared event",
        ),
        ("[[rule]]\nname = 'r'\nnever = 'connect(h, \"80\")'", "where it needs int"),
        ("[[rule]]\nname = 'r'\nnevr = 'exit(1)'", ":6: unknown key `nevr`; did you mean `never`?"),
        ("[[rule]]\nnever = 'exit(1)'", "line 4: this rule needs a `name`"),
        ("[[rule]]\nname = 'r'", "needs just one of"),
        ("[[rule]]\nuse = 'rate-limit'", "already a rule called"),
        ("[[rule]]\nuse = 'no-leek'", "there are never-after,"),
        ("[[rule]]\nuse = 'no-leak'", "needs `secrets`"),
        ("[[rule]]\nuse = 'no-leak'\nsecrets = '*.key'", "is a pattern"),
        ("[[rule]]\nuse = 'spyware'\nwithin = '1s'", "`within` has no meaning"),
        ("[[rule]]\nuse = 'spyware'\naction = 'warn'", "`action` is"),
        ("[[rule]]\nuse = 'mass-deletion'\nper = '1 week'", "`per` must be a length of time"),
        ("[[rule]]\nuse = 'spyware'\nseverity = 'bad'", "`severity` is info,"),
        (
            "[[rule]]\nuse = 'mass-deletion'\nmessage = '{path}'",
            "names path, which is not one of its variables (count, file)",
        ),
        ("[[rule]]\nuse = 'mass-deletion'\nonce_by = 'path'", "`once_by` names path"),
        ("[[rule]]\nuse = 'mass-deletion'\nonce = 'yes'", "`once` must be a length of time"),
        (
            "[[rule]]\nname = 'r'\nnever = 'exec(\"/bin/sh\")'",
            "cannot depend on the arguments of exec",
        ),
        ("[[log]]\nuse = 'ngnix'", "line 4: there is no format called"),
        ("[[log]]\nuse = 'sshd'\nzone = 'Mars/Olympus'", "`zone` is a name such as"),
        ("[[log]]\nformat = 'json'", "has no [[log.event]]"),
        (
            "[[log]]\nlayout = '{time} {usr}'\nevent = [{ name = 'e(user:string)' }]",
            "gives the field \"user\"",
        ),
        ("[[log]]\nlayout = '{time}{a}'", "two fields have no text between them"),
        ("[[log]]\npattern = '(?<time>'", "cannot use the pattern"),
        (
            "[[log]]\nformat = 'json'\nevent = [{ name = 'e(a:int)', fields = { b = 'c' } }]",
            "no column called \"b\"",
        ),
        (
            "[[log]]\nformat = 'json'\nevent = [{ name = 'e()', when = { a.b = 'c' } }]",
            "put quotes round a path",
        ),
        ("[[rule]]\nuse = 'tracker'", "`gps` is not a declared event"),
        ("[[event]]\nname = 'gps()'", "line 4: an event needs either `method`"),
        ("[[event]]\nname = 'read(path:string)'\nmethod = 'A.b'", "read is already declared"),
        ("[[event]]\nname = 'a(int)'\nmethod = 'A.b'\nargs = [0]", "from 1"),
        (
            "[[table]]\nname = 'a(int)'\nfile = 'policy.toml'",
            "policy.toml:1: a(int) needs a value of type int",
        ),
        (
            "[[event]]\nname = 'sms(string)'\nsource = 'host'\n\
             [[event]]\nname = 'contact(string)'\nmethod = 'Book.add'\n[[rule]]\nuse = 'premium-sms'",
            "contact would permit something, but it comes from the guest",
        ),
    ];
    for (text, message) in cases {
        let error = load(folder.path(), &format!("{first}{text}")).expect_err(text);
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn the_file_of_a_table_is_protected_like_the_policy() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("book.csv"), "1\n").unwrap();
    let policy =
        load(folder.path(), "[[table]]\nname = 'contact(string)'\nfile = 'book.csv'").unwrap();
    assert!(policy.files.contains(&folder.path().join("book.csv")));
}

#[test]
fn grants_that_would_defeat_no_leak_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    ["data/secret/inner", "out"]
        .iter()
        .for_each(|path| fs::create_dir_all(root.join(path)).unwrap());
    std::os::unix::fs::symlink(root.join("out"), root.join("data/secret/way-out")).unwrap();
    let rules = load(root, "[[rule]]\nuse = 'no-leak'\nsecrets = 'data/secret'").unwrap().rules;
    let check = |write: &[&str], exec: &[&str], copied: &[&str]| {
        let paths = |paths: &[&str]| paths.iter().map(PathBuf::from).collect::<Vec<_>>();
        let grants = Grants { write: paths(write), exec: paths(exec), ..Grants::default() };
        rules.check_secrets(&grants, paths(copied).iter(), |path| root.join(path))
    };
    assert_eq!(check(&["data/secret", "data/secret/inner"], &["out"], &["out"]), Ok(()));
    for write in ["out", "data", "data/secret/..", "data/secret/way-out"] {
        assert!(
            check(&[write], &[], &[]).unwrap_err().contains("take away that write grant"),
            "{write}"
        );
    }
    assert!(
        check(&[], &["data"], &[]).is_err() && check(&[], &[], &["data/secret/inner"]).is_err()
    );
    fs::remove_dir_all(root.join("data")).unwrap();
    assert!(check(&[], &[], &[]).unwrap_err().contains("does not exist"));
}

#[test]
fn a_job_is_refused_if_a_rule_names_a_path_that_does_not_exist() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("data")).unwrap();
    let check = |keys: &str| {
        let rules = load(root, &format!("[[rule]]\nuse = {keys}")).unwrap().rules;
        rules.check_secrets(&Grants::default(), [].iter(), |path| root.join(path))
    };
    for keys in [
        "'mass-deletion'\npaths = ['data', '/skep/work/out']",
        "'spyware'\nfiles = ['data/*.amr', 'a.amr', '*.mp3']",
    ] {
        assert_eq!(check(keys), Ok(()));
    }
    for keys in ["'mass-deletion'\npaths = ['data', 'dtaa']", "'spyware'\nfiles = 'dtaa/*.amr'"] {
        assert!(check(keys).unwrap_err().contains("dtaa\" does not exist"), "{keys}");
    }
}
