//! What a user does at the page.

use std::ops::Deref;

use serde_json::Value;

use crate::harness::{Server, TOKEN, serve};
use crate::support::Place;
use crate::web::Browser;

/// A browser that is signed in to a server of its own.
pub struct Page<'b> {
    browser: &'b Browser,
    pub server: Server,
    pub place: Place,
}

impl<'b> Page<'b> {
    pub fn open(browser: &'b Browser) -> Self {
        let place = Place::new();
        let server = Server::of(serve(&place, &[]).env_remove("SKEP_JUNIT"));
        Self::at(browser, &format!("http://{}/", server.address), server, place)
    }

    pub fn at(browser: &'b Browser, url: &str, server: Server, place: Place) -> Self {
        browser.visit(url);
        browser.fill("#token", &format!("{TOKEN}\n"));
        browser.expect("#plan", "Runs the sample Main.java as Java");
        Self { browser, server, place }
    }

    #[track_caller]
    pub fn choose(&self, select: &str, value: &str) {
        self.click(&format!("#{select} option[value='{value}']"));
    }

    #[track_caller]
    pub fn write_script(&self, script: &str) {
        self.choose("language", "bash");
        self.fill("#source", script);
    }

    /// Saves these files, and adds them together.
    #[track_caller]
    pub fn add(&self, files: &[(&str, &str)]) {
        let paths = files.iter().map(|(name, text)| self.place.write(name, text).at(name));
        self.upload("#upload", &Vec::from_iter(paths));
        self.expect("#files", files[0].0);
        // That name may have been there before. The page empties the input once it has the files.
        self.expect_field("upload", "");
    }

    /// Presses Run, and waits for this status.
    #[track_caller]
    pub fn run(&self, status: &str) {
        self.click("#run");
        self.expect("#status", status);
    }

    #[track_caller]
    pub fn expect_field(&self, id: &str, value: &str) {
        self.expect_value(&format!("document.getElementById('{id}')?.value"), value);
    }

    #[track_caller]
    pub fn expect_focus(&self, id: &str) {
        self.expect_value("document.activeElement.id", id);
    }

    #[track_caller]
    pub fn expect_hidden(&self, id: &str) {
        self.expect_value(&format!("document.getElementById('{id}').checkVisibility()"), false);
    }

    pub fn jobs(&self) -> Vec<Value> {
        serde_json::from_value(self.server.get("/v1/jobs")["jobs"].take()).unwrap()
    }
}

impl Deref for Page<'_> {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        self.browser
    }
}
