//! The mappings that ship with skep, on what the real programs write where Debian has them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, log_writers, run};

/// Runs a script of `writers/`, in namespaces of its own.
fn written_by(script: &str) -> Folder {
    let folder = Folder::with(&[]);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/monitor/writers").join(script);
    let mut command = Command::new("timeout");
    command.args(["120", "unshare", "--mount", "--net", "bash"]).arg(script).arg(log_writers());
    let ran = run(command.current_dir(folder.path("")));
    assert_eq!(ran.code, 0, "this test needs root: {ran:?}");
    folder
}

/// Each alert of the shipped rules, as its rule and its message. No line may be passed over.
fn alerts(folder: &Folder, format: &str, log: &str) -> Vec<String> {
    let ran = folder.skep(&format!("monitor --format {format} --log {log} --json"));
    assert_eq!(ran.code, 1, "{log}: {ran:?}");
    let brief = |line| {
        let alert: Value = serde_json::from_str(line).unwrap();
        format!("{}: {}", alert["rule"].as_str().unwrap(), alert["message"].as_str().unwrap())
    };
    ran.stdout.lines().map(brief).collect()
}

/// The tuples that satisfy a formula.
fn tuples(folder: &Folder, format: &str, log: &str, formula: &str) -> Vec<String> {
    folder.write("formula", formula);
    let ran = folder.skep(&format!("monitor --format {format} --formula formula --log {log}"));
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    ran.stdout.lines().map(|line| line.split_once("): ").unwrap().1.into()).collect()
}

#[test]
fn nginx_and_apache() {
    let folder = written_by("web.sh");
    for (format, log) in
        [("nginx", "nginx.log"), ("apache", "apache.log"), ("apache", "apache-vhost.log")]
    {
        let expected = [
            "web-scan: 127.0.0.1 asked for 31 pages that do not exist",
            "web-server-errors: 21 requests failed, the last with 503",
            r#"web-password-guessing: 127.0.0.1 gave 11 wrong passwords, the last for x - y [1/Jan] \"GET /\" 200 1"#,
            "web-secret-served: /.env was served to 127.0.0.1",
        ];
        assert_eq!(alerts(&folder, format, log), expected);
        let odd = tuples(&folder, format, log, r#"request(_, _, m, _, s, _, a) AND a != "agent""#);
        assert_eq!(odd, [r#"("GET",401,"é\" \"\\ x")"#, r#"("",400,"-")"#], "{log}");
    }
}

#[test]
fn sshd_in_syslog_and_in_the_journal() {
    let folder = written_by("sshd.sh");
    let logs = [
        ("sshd", "auth.log"),
        ("sshd", "auth-traditional.log"),
        ("sshd", "journal.txt"),
        ("sshd-journal", "journal.json"),
    ];
    for (format, log) in logs {
        let expected = [
            "ssh-user-scan: 127.0.0.1 tried 5 user names that do not exist",
            "ssh-brute-force: 127.0.0.1 failed to log in 6 times, the last as x from 10.0.0.1 port 1 ssh2",
            "ssh-login-after-failures: 127.0.0.1 logged in as root after 6 failures",
            "ssh-root-password: 127.0.0.1 logged in as root by password",
        ];
        assert_eq!(alerts(&folder, format, log), expected, "{log}");
        assert_eq!(
            tuples(&folder, format, log, "abandoned_login(u, ip)"),
            [r#"("root","127.0.0.1")"#]
        );
    }
}

#[test]
fn a_repeated_message_counts_each_time() {
    let failure = "Failed password for ann from ::1 port 9 ssh2";
    let log = format!(
        "May  7 09:30:00 h sshd-session[1]: {failure}\n\
         May  7 09:30:01 h syslogd 1.4.1: restart.\n\
         May  7 09:30:09 h sshd-session[1]: message repeated 5 times: [ {failure}]\n\
         May  7 09:30:10 h cron[2]: sshd[1]: {failure}\n"
    );
    assert_eq!(
        tuples(&Folder::with(&[("log", &log)]), "sshd", "log", "failed_login(u, _, _)").len(),
        6
    );
}

/// The daemon needs the kernel's auditing, which is the whole machine's. So these records are ours,
/// and the daemon's own reader says what they mean.
#[test]
fn auditd_as_ausearch_reads_it() {
    let record =
        |kind, id, rest: &str| format!("type={kind} msg=audit(1715938200.{id:03}:{id}): {rest}\n");
    let by_user = |what: &str| {
        format!("pid=9 uid=0 auid=1000 ses=1 msg='{what}'\x1dUID=\"root\" AUID=\"ann\"")
    };
    let failure = r#"op=PAM:authentication grantors=? acct=6120623D63 exe="/usr/sbin/sshd" hostname=::1 addr=::1 terminal=ssh res=failed"#;
    let mut log = [
        record("SYSCALL", 1, r#"arch=c000003e syscall=59 success=yes exit=0 a0=55 a1=56 a2=57 a3=0 items=1 ppid=1 pid=9 auid=1000 uid=1000 gid=1000 euid=0 suid=0 fsuid=0 egid=0 sgid=0 fsgid=0 tty=pts0 ses=1 comm="x" exe=2F746D702F612062 key=(null)"#),
        record("EXECVE", 1, r#"argc=2 a0="x" a1=2D632031"#),
        record("PATH", 1, r#"item=0 name="/tmp/x" inode=5 dev=08:01 mode=0100755 ouid=0 ogid=0 rdev=00:00 nametype=NORMAL"#),
        record("PROCTITLE", 1, "proctitle=78002D632031"),
        record("ADD_USER", 2, &by_user(r#"op=adding user id=1001 exe="/usr/sbin/useradd" hostname=h addr=? terminal=pts/0 res=success"#)),
        record("CONFIG_CHANGE", 3, "op=set audit_enabled=0 old=1 auid=1000 ses=1 res=1"),
    ]
    .concat();
    log.extend((4..10).map(|id| record("USER_AUTH", id, &by_user(failure))));
    let folder = Folder::with(&[("log", &log)]);
    let ausearch = |options: &[&str]| {
        run(Command::new(log_writers().join("sbin/ausearch"))
            .arg("--input")
            .arg(folder.path("log"))
            .args(options))
        .stdout
    };
    let meant = ausearch(&["--interpret"]);
    for text in ["exe=/tmp/a b", "a1=-c 1", "proctitle=x -c 1", "acct=a b=c"] {
        assert!(meant.contains(text), "{meant}");
    }
    assert_eq!(
        ausearch(&["--message", "USER_AUTH", "--success", "no", "--raw"]).lines().count(),
        6
    );
    folder.write("searched", ausearch(&["--format", "default"]));
    for log in ["log", "searched"] {
        let expected = [
            "audit-program-in-tmp: /tmp/a b ran, for the login user 1000",
            "audit-account-added: /usr/sbin/useradd added the account 1001, for the login user 1000",
            "audit-weakened: the login user 1000 weakened auditing (set)",
            "audit-password-guessing: 6 failures to authenticate as a b=c, the last from ::1",
        ];
        assert_eq!(alerts(&folder, "auditd", log), expected);
    }
    let joined =
        tuples(&folder, "auditd", "log", "command_line(i, c) AND ONCE[0,0] execve(i, _, a)");
    assert_eq!(joined, [r#"(1,"x -c 1","-c 1")"#]);
}

#[test]
fn kubernetes() {
    let line = |stage: &str, user: &str, verb: &str, resource: &str, code: u16| {
        let (resource, part) =
            resource.split_once('/').map_or((resource, None), |(all, part)| (all, Some(part)));
        let event = json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "stage": stage, "verb": verb,
            "user": {"username": user, "groups": ["system:authenticated"]},
            "sourceIPs": ["10.9.9.9", "10.0.0.7"], "responseStatus": {"metadata": {}, "code": code},
            "objectRef": {"resource": resource, "subresource": part, "namespace": "shop", "name": "db"},
            "stageTimestamp": "2024-05-17T09:30:00.123456Z",
        });
        format!("{event}\n")
    };
    let done = |user, verb, resource, code| {
        line("RequestReceived", user, verb, resource, code)
            + &line("ResponseComplete", user, verb, resource, code)
    };
    let log = [
        line("ResponseStarted", "ann", "get", "pods/exec", 101),
        done("ann", "get", "pods/exec", 101),
        done("system:anonymous", "list", "pods", 200),
        done("system:node:a", "get", "secrets", 200).repeat(21),
        done("bob", "get", "secrets", 200).repeat(21),
        done("eve", "delete", "nodes", 403).repeat(11),
        done("ann", "create", "clusterrolebindings", 201),
    ];
    let expected = [
        "k8s-exec: ann used exec on shop/db",
        "k8s-anonymous-access: 10.0.0.7 could list pods with no credentials",
        "k8s-secret-sweep: bob read secrets 21 times",
        "k8s-forbidden-burst: eve was refused 11 times",
        "k8s-cluster-role-bound: ann changed the cluster role binding db (create)",
    ];
    assert_eq!(alerts(&Folder::with(&[("log", &log.concat())]), "kubernetes", "log"), expected);
}
