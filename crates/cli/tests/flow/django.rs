//! `examples/django`: Django's admin and django-otp, behind nginx with TLS, in a browser.

use std::net::TcpStream;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::ReservedPort;
use crate::web::{Browser, Server, eventually, in_each_browser};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/django");
/// No waiting after a wrong code, and quick hashing.
const SETTINGS: &str = "from settings import *
OTP_TOTP_THROTTLE_FACTOR = OTP_STATIC_THROTTLE_FACTOR = 0
PASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']";
/// The device takes a code for minutes, so that a slow machine does not outlast it.
const SET_UP: &str = "from django.core.management import call_command
call_command('migrate', verbosity=0)
call_command('collectstatic', verbosity=0)
from django.contrib.auth.models import Group, User
from django_otp.oath import totp
admin = User.objects.create_superuser('admin', password='clover')
Group.objects.bulk_create(Group(id=n, name=f'group {n}') for n in range(1, 8))
print('%06d' % totp(admin.totpdevice_set.create(tolerance=60).bin_key))";

struct Site {
    django: Server,
    nginx_port: ReservedPort,
    guard_port: ReservedPort,
    code: String,
    folder: tempfile::TempDir,
}

struct Nginx(Child);

impl Site {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("testing.py"), SETTINGS).unwrap();
        let command = |program: &str| {
            let mut command = Command::new(program);
            command.current_dir(&folder).env("PYTHONPATH", format!(".:{EXAMPLE}"));
            command.env("DJANGO_SETTINGS_MODULE", "testing").env("SECRET_KEY", "for a test");
            command.env("PYTHONDONTWRITEBYTECODE", "1");
            command
        };
        let code =
            output(command("/usr/bin/python3").args(["-m", "django", "shell", "-c", SET_UP]));
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -keyout key.pem -out cert.pem";
        output(command("openssl").args(certify.split(' ')));
        let serve = "--bind 127.0.0.1:0 --timeout 0 django.core.wsgi:get_wsgi_application()";
        let django =
            Server::start(command("/usr/bin/gunicorn").args(serve.split(' ')), "http://127.0.0.1:");
        let (nginx_port, guard_port) = (ReservedPort::new(), ReservedPort::new());
        Self {
            django,
            nginx_port,
            guard_port,
            code: code.lines().last().unwrap().to_owned(),
            folder,
        }
    }

    fn guard(&self, session: &str) -> Server {
        let mut command = crate::skep("guard");
        command.args(["login.xml", "deletion.xml"].map(|file| format!("{EXAMPLE}/{file}")));
        command.args(["--listen", &self.guard_port.address, "--upstream", &self.django.address]);
        command.args(["--session", session, "--state=state", "--log-format=json", "--log-steps"]);
        Server::start(
            command.arg("--trusted-proxy=127.0.0.1").current_dir(&self.folder),
            crate::READY,
        )
    }

    fn nginx(&self, upstream: &Server) -> Nginx {
        let settings = std::fs::read_to_string(format!("{EXAMPLE}/nginx.conf")).unwrap();
        let settings = settings.replace("127.0.0.1:8443", &self.nginx_port.address);
        let settings = settings.replace("127.0.0.1:8080", &upstream.address);
        std::fs::write(self.folder.path().join("nginx.conf"), settings).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(self.folder.path());
        let nginx = Nginx(command.spawn().unwrap());
        eventually(|| TcpStream::connect(&self.nginx_port.address).ok());
        nginx
    }

    fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.nginx_port.address)
    }

    /// The ids of the groups in the database.
    fn groups(&self) -> String {
        let query = "import sqlite3
print(*(id for id, in sqlite3.connect('site.sqlite3').execute('select id from auth_group order by 1')), end='')";
        output(Command::new("/usr/bin/python3").args(["-c", query]).current_dir(&self.folder))
    }

    fn give_password(&self, browser: &Browser) {
        browser.visit(&self.url("/login/"));
        browser.fill("#id_username", "admin");
        browser.fill("#id_password", "clover");
        browser.click("[type=submit]");
        browser.expect("label[for=id_otp_token]", "One-time code");
    }

    /// Has the admin ask about one group, and then confirms for another.
    fn delete(&self, browser: &Browser, asked: u32, confirmed: u32) {
        browser.visit(&self.url(&format!("/admin/auth/group/{asked}/delete/")));
        browser.expect("#content", "Are you sure");
        browser.evaluate(&format!("{FORM}.action = '/admin/auth/group/{confirmed}/delete/'"));
        browser.click("#content [type=submit]");
    }

    /// Has the admin ask about these groups.
    fn select(&self, browser: &Browser, groups: [u32; 2]) {
        browser.visit(&self.url("/admin/auth/group/"));
        groups.iter().for_each(|id| browser.click(&format!(".action-select[value='{id}']")));
        browser.click("option[value=delete_selected]");
        browser.click("button[name=index]");
        browser.expect("#content", "Are you sure");
    }
}

const FORM: &str = "document.querySelector('#content form')";

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Drop for Site {
    /// gunicorn then ends its worker too.
    fn drop(&mut self) {
        crate::signal(&self.django, "QUIT");
        self.django.wait();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn without_the_guard_the_code_can_be_skipped_and_another_item_deleted() {
    let (site, browser) = (Site::start(), Browser::start());
    let _nginx = site.nginx(&site.django);
    site.give_password(&browser);
    site.delete(&browser, 1, 2);
    browser.expect(".messagelist", "“group 2” was deleted");
    assert_eq!(site.groups(), "1 3 4 5 6 7");
}

in_each_browser!(the_admin_needs_a_code_and_deletes_only_what_was_confirmed);

fn the_admin_needs_a_code_and_deletes_only_what_was_confirmed(browser: &Browser) {
    // Each browser tries one of the two kinds of session.
    let session = match browser.engine {
        crate::web::Engine::Chromium => "cookie:sessionid",
        crate::web::Engine::Firefox => "guard",
    };
    let site = Site::start();
    let guard = site.guard(session);
    let _nginx = site.nginx(&guard);

    site.give_password(browser);
    browser.fill("#id_otp_token", "wrong");
    browser.click("[type=submit]");
    browser.expect(".errornote", "Invalid token");
    browser.visit(&site.url("/admin/"));
    browser.expect("h1", "Not yet");
    browser.screenshot("guard-not-yet");
    browser.click("a");
    browser.fill("#id_otp_token", &site.code);
    browser.click("[type=submit]");
    browser.expect("#content h1", "Site administration");

    site.delete(browser, 1, 2);
    browser.expect("h1", "Not what you chose");
    site.select(browser, [3, 4]);
    browser.evaluate(&format!("{FORM}._selected_action[0].value = 5"));
    browser.click("#content [type=submit]");
    browser.expect("h1", "Not what you chose");
    assert_eq!(site.groups(), "1 2 3 4 5 6 7");
    site.select(browser, [3, 4]);
    browser.click("#content [type=submit]");
    browser.expect(".messagelist", "Successfully deleted 2 groups");

    // The guard is killed between the question and the answer.
    browser.visit(&site.url("/admin/auth/group/1/delete/"));
    browser.expect("#content", "Are you sure");
    let log = guard.log();
    drop(guard);
    let _guard = site.guard(session);
    browser.click("#content [type=submit]");
    browser.expect(".messagelist", "“group 1” was deleted");

    // The answer to a first click is lost, and the user clicks again.
    browser.visit(&site.url("/admin/auth/group/6/delete/"));
    let first = format!("{{method: 'POST', body: new URLSearchParams(new FormData({FORM}))}}");
    browser
        .evaluate(&format!("void fetch('', {first}).then(reply => window.first = reply.status)"));
    browser.expect_value("window.first", 200);
    browser.click("#content [type=submit]");
    browser.expect("h1", "Already done");
    browser.click("a");
    assert_eq!(site.groups(), "2 5 7");

    browser.expect("#content h1", "Site administration");
    let cookies = browser.command("/cookie", Value::Null).unwrap();
    let stored = std::fs::read(site.folder.path().join("state/sessions")).unwrap();
    for cookie in cookies.as_array().unwrap() {
        assert_eq!(cookie["secure"], true, "{cookie}");
        assert!(!String::from_utf8_lossy(&stored).contains(cookie["value"].as_str().unwrap()));
    }
    browser.click("#user-tools [href$='/logout/'], #logout-form button");
    browser.expect("#content h1", "Logged out");
    site.give_password(browser);
    browser.visit(&site.url("/admin/"));
    browser.expect("h1", "Not yet");

    let events =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let code = events.iter().find(|event| event["to"] == "admin").unwrap();
    let refusal = events.iter().find(|event| event["reason"] == "other-value").unwrap();
    let fields = ["client", "flow", "state", "path"].map(|name| refusal[name].clone());
    assert_eq!(
        json!(fields),
        json!(["127.0.0.1", "deletion", "one", "/admin/auth/group/2/delete/"])
    );
    assert!(refusal["session"].is_string() && refusal["session"] == code["session"]);
    assert!(refusal["request_id"].is_string());
}
