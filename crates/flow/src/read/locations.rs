//! Which files a registry's location means, and the ids that Spring gives them.
//!
//! A location starts at the web application's root or on the class path. Neither exists before
//! the project is built, so it is matched against the ends of the files' paths.

use std::path::{Path, PathBuf};

use super::beans::Location;
use super::files::{best, nearness, stem};

/// Folders whose files a build puts at the root of the class path or of the application.
const SOURCE_ROOTS: [&str; 7] =
    ["resources", "webapp", "java", "classes", "WebContent", "web", "src"];

/// The files, among `paths`, that a location in the file `configuration` means, each with its id.
pub fn resolve(location: &Location, configuration: &Path, paths: &[&Path]) -> Vec<(usize, String)> {
    let base = location.base.as_deref();
    let written = match base {
        Some(base) if !location.path.starts_with("classpath") => {
            format!("{base}/{}", location.path)
        }
        _ => location.path.clone(),
    };
    let (pattern, base) = (segments(&written), base.map(segments));
    let mut found: Vec<(usize, PathBuf, Vec<&str>)> = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let named = path.file_name().zip(pattern.last());
        if !named.is_some_and(|(name, last)| matches_name(last, &name.to_string_lossy()))
            || (is_test(path) && !is_test(configuration))
        {
            continue;
        }
        let parts: Vec<&str> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
        let starts = (0..parts.len()).filter(|&start| matches(&pattern, &parts[start..]));
        let roots = starts.map(|start| (PathBuf::from_iter(&parts[..start]), start));
        let fit = |root: &Path| (is_root(root, configuration), nearness(root, configuration));
        if let Some((root, start)) = roots.max_by_key(|(root, _)| fit(root)) {
            found.push((index, root, parts[start..].to_vec()));
        }
    }
    // Without a folder to hold on to, a pattern would match every flow in sight.
    let is_anchored = pattern.first().is_some_and(|first| first == "WEB-INF")
        || pattern.iter().all(|segment| !segment.contains(['*', '?']));
    found.retain(|(_, root, _)| is_anchored || is_root(root, configuration));
    if !written.starts_with("classpath*:") {
        found = best(found, |(_, root, _)| {
            (nearness(root, configuration), is_root(root, configuration))
        });
    }
    let id =
        |parts: &[&str]| location.id.clone().unwrap_or_else(|| flow_id(parts, base.as_deref()));
    found.into_iter().map(|(index, _, parts)| (index, id(&parts))).collect()
}

/// As Spring's `FlowDefinitionResourceFactory`: the folders below the base path, or where there
/// are none, or there is no base path, the file's name without its extension.
fn flow_id(parts: &[&str], base: Option<&[String]>) -> String {
    let Some((file, folders)) = parts.split_last() else { return String::new() };
    let below = match base {
        None => &[],
        Some(base) => match folders.split_at_checked(base.len()) {
            Some((start, rest)) if start == base => rest,
            _ => folders,
        },
    };
    if below.is_empty() { stem(Path::new(file)) } else { below.join("/") }
}

/// The part of a location that is known without running the application.
fn segments(location: &str) -> Vec<String> {
    let mut text = location.to_owned();
    // The innermost placeholder first. One without a default hides all that is before it.
    while let Some(open) = text.rfind('{') {
        let close = text[open..].find('}').map_or(text.len(), |at| open + at);
        let default = text[open + 1..close].split_once(':').map_or("\0", |(_, default)| default);
        let before = text[..open].trim_end_matches(['$', '%', '#']);
        text = format!("{before}{default}{}", text.get(close + 1..).unwrap_or_default());
    }
    let mut segments = Vec::new();
    for segment in text.rsplit(['\0', ':']).next().unwrap_or_default().split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment.to_owned()),
        }
    }
    segments
}

/// Ant's patterns, as Spring has them: `**` as a whole segment stands for any folders.
fn matches(pattern: &[String], parts: &[&str]) -> bool {
    wildcard(pattern, parts, |segment| segment == "**", |segment, part| matches_name(segment, part))
}

fn matches_name(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == name;
    }
    let (pattern, name) = (Vec::from_iter(pattern.chars()), Vec::from_iter(name.chars()));
    wildcard(&pattern, &name, |&c| c == '*', |&wanted, &c| wanted == '?' || wanted == c)
}

/// Whether the items fit a pattern in which a star stands for any number of them.
fn wildcard<P, T>(
    pattern: &[P],
    items: &[T],
    is_star: impl Fn(&P) -> bool,
    fits: impl Fn(&P, &T) -> bool,
) -> bool {
    let (mut at, mut taken, mut last_star) = (0, 0, None);
    while let Some(item) = items.get(taken) {
        match (pattern.get(at), last_star) {
            (Some(part), _) if is_star(part) => (at, last_star) = (at + 1, Some((at + 1, taken))),
            (Some(part), _) if fits(part, item) => (at, taken) = (at + 1, taken + 1),
            (_, Some((after, start))) => {
                (at, taken, last_star) = (after, start + 1, Some((after, start + 1)));
            }
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(is_star)
}

fn is_root(folder: &Path, configuration: &Path) -> bool {
    let is_named = SOURCE_ROOTS.iter().any(|name| folder.ends_with(name));
    // Where the sources have a usual layout, no other folder around them is a root.
    let has_layout =
        |rest: &Path| SOURCE_ROOTS.iter().any(|name| rest.iter().any(|it| it == *name));
    let is_in_layout = folder.iter().any(|part| part == "resources" || part == "webapp");
    is_named
        || configuration.strip_prefix(folder).is_ok_and(|rest| !has_layout(rest) && !is_in_layout)
}

fn is_test(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.ends_with("src/test"))
}
