//! `skep monitor --follow`, with the real logrotate.

use std::process::Command;

use crate::harness::{Folder, case, log_writers, run};

pub const FOLLOW: &str = "monitor --sig sig --formula formula --log log --follow";

pub fn rotate(folder: &Folder, how: &str) {
    folder.write(
        "rotate.conf",
        format!("{} {{\nrotate 5\n{how}\n}}\n", folder.path("log").display()),
    );
    let mut command = Command::new(log_writers().join("usr/sbin/logrotate"));
    let ran = run(command
        .args(["--force", "--state", "/dev/null", "rotate.conf"])
        .current_dir(folder.path("")));
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn each_line_is_read_once_through_every_kind_of_rotation() {
    let folder = case("a(int) b(int)", "b(x) AND ONCE a(0)", "@0 a(0) b(0);\n");
    let running = folder.start(FOLLOW);
    folder.expect("out", "(0)");
    let mut numbers = 1..;
    let mut write = |name| {
        let n = numbers.next().unwrap();
        folder.append(name, &format!("@{n} b({n});\n"));
        format!("({n})")
    };
    for how in ["create", "nocreate", "copytruncate", "create\ncompress"] {
        write("log");
        rotate(&folder, how);
        if how == "create" {
            // A writer keeps to the old file until it is told.
            write("log.1");
        }
        folder.expect("out", &write("log"));
    }
    assert_eq!((running.interrupt(), &*folder.read("err")), (0, ""));
    let expected: String = (0..10).map(|n| format!("@{n} (time point {n}): ({n})\n")).collect();
    assert_eq!(folder.read("out"), expected);
}

#[test]
fn half_a_line_waits_and_a_file_that_is_emptied_is_named() {
    let folder = case("a(int)", "a(x)", "@1 a(1);\n@2 a(2");
    let running = folder.start(FOLLOW);
    folder.expect("out", "(1)");
    folder.append("log", "3);\n");
    folder.expect("out", "(23)");
    folder.write("log", "@3 a(3);\n");
    folder.expect("out", "(3)");
    assert_eq!(running.interrupt(), 3);
    assert!(folder.read("err").contains("log was cut short or replaced"));
}
