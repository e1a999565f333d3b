//! Chromium and Firefox, driven through WebDriver. Neither can look up a host's name.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::send;
use super::process::{PATIENCE, Server, eventually};

const NEW_SESSION: &str = "/session";

/// Makes two tests, `NAME::chromium` and `NAME::firefox`, of each `fn NAME(browser: &Browser)`.
macro_rules! in_each_browser {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::web::{Browser, Engine};

            #[test]
            fn chromium() {
                super::$name(&Browser::of(Engine::Chromium));
            }

            #[test]
            fn firefox() {
                super::$name(&Browser::of(Engine::Firefox));
            }
        }
    )+};
}
pub(crate) use in_each_browser;

/// WebDriver's characters for keys. A modifier stays down to the end of the [`Browser::press`].
pub mod key {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const SHIFT: &str = "\u{e008}";
    pub const CONTROL: &str = "\u{e009}";
    pub const ESCAPE: &str = "\u{e00c}";
    pub const BACKSPACE: &str = "\u{e003}";
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Chromium,
    Firefox,
}

pub struct Browser {
    pub engine: Engine,
    driver: Server,
    session: String,
    /// The browser's home, and where it saves downloads.
    folder: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        Self::of(Engine::Chromium)
    }

    pub fn of(engine: Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Several that start at once can each take longer than its driver waits.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock();
        let (driver, mut wanted) = match engine {
            Engine::Chromium => chromium(folder.path()),
            Engine::Firefox => firefox(folder.path()),
        };
        // The tests' proxies have certificates of their own making.
        wanted["acceptInsecureCerts"] = true.into();
        let mut browser = Self { engine, driver, session: NEW_SESSION.into(), folder };
        let session = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session.unwrap()["sessionId"].as_str().unwrap());
        browser
    }

    /// A WebDriver command: a POST, or without parameters a GET.
    pub fn command(&self, path: &str, parameters: Value) -> Result<Value, Value> {
        let (method, body) = if parameters.is_null() {
            ("GET", String::new())
        } else {
            ("POST", parameters.to_string())
        };
        let reply = send(&self.driver.address, &format!("{method} {}{path}", self.session), &body);
        let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value) }
    }

    pub fn open(&self, address: &str, path: &str) {
        self.visit(&format!("http://{address}{path}"));
    }

    pub fn visit(&self, url: &str) {
        self.command("/url", json!({"url": url})).unwrap();
    }

    pub fn reload(&self) {
        self.command("/refresh", json!({})).unwrap();
    }

    /// Makes the page as narrow as a phone's. Firefox goes no lower than about 500 pixels.
    pub fn use_phone(&self) {
        let metrics = json!({"width": 390, "height": 760, "deviceScaleFactor": 1, "mobile": true});
        let emulate = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics});
        match self.engine {
            Engine::Chromium => self.command("/goog/cdp/execute", emulate),
            Engine::Firefox => self.command("/window/rect", json!({"width": 390, "height": 840})),
        }
        .unwrap();
    }

    /// The value of a JavaScript expression in the page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.command("/execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.retry(selector, || self.on(selector, "click", json!({})));
    }

    #[track_caller]
    pub fn double_click(&self, selector: &str) {
        let origin = self.retry(selector, || self.find(selector));
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({"type": it, "button": 0}));
        let steps = json!([{"type": "pointerMove", "origin": origin, "x": 0, "y": 0}, down, up,
            {"type": "pause", "duration": 100}, down, up]);
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": steps});
        self.command("/actions", json!({"actions": [mouse]})).unwrap();
    }

    /// Replaces a field's text, as a user would.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.press(selector, &format!("{}a", key::CONTROL));
        self.press(selector, &format!("{}{}", key::BACKSPACE, text.replace('\n', key::ENTER)));
    }

    /// Gives an element the focus, and types.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.retry(selector, || self.on(selector, "value", json!({"text": keys})));
    }

    /// Chooses files, by their absolute paths, in a file input.
    #[track_caller]
    pub fn upload(&self, selector: &str, paths: &[String]) {
        self.press(selector, &paths.join("\n"));
    }

    /// Waits until the first element that matches shows this text.
    #[track_caller]
    pub fn expect(&self, selector: &str, text: &str) {
        self.retry(&format!("{text:?} in {selector}"), || {
            let shown = self.on(selector, "text", Value::Null)?;
            if shown.as_str().unwrap().contains(text) { Ok(shown) } else { Err(shown) }
        });
    }

    /// Waits until a JavaScript expression has this value.
    #[track_caller]
    pub fn expect_value(&self, expression: &str, value: impl Into<Value>) {
        let value = value.into();
        self.retry(&format!("{expression} to be {value}"), || {
            let found = self.evaluate(expression);
            if found == value { Ok(found) } else { Err(found) }
        });
    }

    /// Waits for a download that is not empty.
    #[track_caller]
    pub fn downloaded(&self, name: &str) -> Vec<u8> {
        let path = self.folder.path().join(name);
        eventually(|| std::fs::read(&path).ok().filter(|bytes| !bytes.is_empty()))
    }

    /// With `SKEP_SCREENSHOTS` set to a folder, saves there what the browser shows.
    pub fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("SKEP_SCREENSHOTS") else { return };
        let Ok(Value::String(picture)) = self.command("/screenshot", Value::Null) else { return };
        let encoded = self.folder.path().join("screenshot");
        std::fs::write(&encoded, picture).unwrap();
        let file = std::fs::File::create(format!("{folder}/{name}-{:?}.png", self.engine)).unwrap();
        Command::new("base64").arg("-d").arg(encoded).stdout(file).status().unwrap();
    }

    #[track_caller]
    fn retry(&self, what: &str, attempt: impl Fn() -> Result<Value, Value>) -> Value {
        let start = Instant::now();
        loop {
            match attempt() {
                Ok(value) => return value,
                Err(last) if start.elapsed() > PATIENCE => {
                    self.screenshot("failure");
                    let page = self.evaluate("document.body.innerText.slice(0, 3000)");
                    panic!("waited in vain for {what}; found {last}\nthe page says {page}");
                }
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    }

    fn find(&self, selector: &str) -> Result<Value, Value> {
        self.command("/element", json!({"using": "css selector", "value": selector}))
    }

    fn on(&self, selector: &str, action: &str, parameters: Value) -> Result<Value, Value> {
        let found = self.find(selector)?;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.command(&format!("/element/{id}/{action}"), parameters)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if self.session != NEW_SESSION {
            send(&self.driver.address, &format!("DELETE {}", self.session), "");
        }
        // A browser that never gave a session would outlive its driver.
        let end_children = format!("kill $(cat /proc/{}/task/*/children)", self.driver.id());
        let _ = Command::new("sh").args(["-c", &end_children]).output();
    }
}

/// The driver, and the capabilities to ask it for.
fn chromium(folder: &Path) -> (Server, Value) {
    let driver =
        Server::start(Command::new("chromedriver").arg("--port=0"), "successfully on port ");
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --no-proxy-server --window-size=1400,900";
    let mut flags = Vec::from_iter(flags.split(' '));
    flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    // Chromium's own sandbox refuses to start as root.
    flags.extend((std::fs::metadata("/proc/self").unwrap().uid() == 0).then_some("--no-sandbox"));
    let preferences = json!({"download.default_directory": folder});
    (driver, json!({"goog:chromeOptions": {"args": flags, "prefs": preferences}}))
}

fn firefox(folder: &Path) -> (Server, Value) {
    let tools = PathBuf::from(std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into()));
    let mut command = Command::new(tools.join("geckodriver/bin/geckodriver"));
    command.args(["--port", "0", "--binary", "/usr/bin/firefox-esr"]).env("HOME", folder);
    let preferences = json!({
        "network.dns.disabled": true, "network.proxy.type": 0,
        "browser.download.folderList": 2, "browser.download.dir": folder,
        "browser.download.alwaysOpenPanel": false, "dom.ipc.processPrelaunch.enabled": false,
    });
    let options =
        json!({"args": ["-headless", "--width=1400", "--height=900"], "prefs": preferences});
    (Server::start(&mut command, "Listening on 127.0.0.1:"), json!({"moz:firefoxOptions": options}))
}
