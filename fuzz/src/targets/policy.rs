//! Policy files, and the values in them.

use std::path::Path;

use skep_policy::document::Document;
use skep_policy::java::{Context, Import};
use skep_policy::net::{Listen, NetGrant};
use skep_text::units;

use super::{saved, scratch, text};

const RUN: &[u8] = br#"@0 read("/a/secret") @1 resolve("a.example") connect("a.example",443)
    @2 write("/a/b.amr") @3 send("a.example",443,9) @90 delete("/a/b") exec("/bin/sh")"#;

/// Grants and limits are read back as they are written, and rules that are accepted can be run.
pub fn toml(input: &[u8]) {
    let Ok(document) = Document::parse(&text(input), Path::new("policy.toml")) else { return };
    assert_reads_back(&document);
    // A table names a file, which could be any of this machine's.
    if document.table.is_empty()
        && let Ok(policy) = document.resolve(&scratch("."))
    {
        super::logic::enforce(&mut policy.rules.enforcer().expect("it was accepted"), RUN);
    }
}

/// What is imported can be written as a policy that means the same.
pub fn java(input: &[u8]) {
    let context = Context::new(Some("/usr/app.jar".into()), &["app=/usr".into()]);
    if let Ok(import) = Import::read(&saved("java.policy", input), &context) {
        assert!(import.findings.iter().all(|finding| !finding.to_string().contains('\n')));
        assert_reads_back(&import.document);
    }
}

pub fn net(input: &[u8]) {
    if let Ok(grant) = text(input).parse::<NetGrant>() {
        assert_eq!(grant.to_string().parse(), Ok(grant));
    }
    if let Ok(listen) = text(input).parse::<Listen>() {
        assert_eq!(listen.to_string().parse(), Ok(listen));
    }
}

pub fn units(input: &[u8]) {
    if let Ok(size) = units::size(&text(input)) {
        assert_eq!(units::size(&units::show_size(size)), Ok(size));
    }
    if let Ok(duration) = units::duration(&text(input)) {
        assert_eq!(units::duration(&units::show_duration(duration)), Ok(duration));
    }
}

fn assert_reads_back(document: &Document) {
    let read = Document::parse(&document.to_string(), Path::new("written.toml")).expect("valid");
    assert_eq!(
        (&read.grants, &read.deny, read.limits),
        (&document.grants, &document.deny, document.limits)
    );
}
