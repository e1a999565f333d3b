//! Follows each relative link and picture in the manual.

use std::path::Path;

use crate::manual::{self, Page, in_repository};

#[test]
fn the_manuals_links_lead_somewhere() {
    let mut results = Vec::new();
    for page in manual::pages() {
        let links = page.links.iter().filter(|link| !link.contains("://"));
        results.extend(links.map(|link| follow(&page.path, link)));
    }
    manual::conclude(&results, 100);
}

#[test]
fn a_broken_link_is_noticed() {
    let follow = |link| follow("docs/tutorials/run.md", link);
    assert!(follow("../../README.md#start-here").is_ok() && follow("#1-check-the-machine").is_ok());
    assert!(follow("../../README.md#stop-here").is_err() && follow("images/none.png").is_err());
}

fn follow(page: &str, link: &str) -> Result<(), String> {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        file => Path::new(page).with_file_name(file).display().to_string(),
    };
    if !in_repository(&target).exists() {
        return Err(format!("{page}: {link}: there is no such file"));
    }
    let has_heading = || Page::read(&target).headings.iter().any(|text| anchor(text) == fragment);
    if !fragment.is_empty() && !has_heading() {
        return Err(format!("{page}: {link}: there is no such heading"));
    }
    Ok(())
}

/// The name that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let text = heading.to_lowercase().replace(' ', "-");
    text.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
}
