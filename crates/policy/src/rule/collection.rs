//! What `use` can name in a `[[rule]]`: four patterns, and the rules that ship with skep.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skep_logic::{Claim, Value};

use super::paths::real_path;
use super::shipped;
use super::tables::RuleTable;

const NAMES: &str = "never-after, only-after, at-most, must-follow, no-leak, rate-limit, \
                     mass-deletion, no-exec-after-connect, spyware, premium-sms, tracker";

/// Every act by which bytes can leave. `send` covers a connection that is already open.
const NETWORK: &str = "connect(_, _) OR send(_, _, _) OR accept(_, _) OR resolve(_)";

/// Builds the claim called `name`, taking out of `table` each key that it uses. The paths that the
/// claim treats as secrets are added to `secrets`, and others that it is about to `named`.
pub(super) fn claim(
    name: &str,
    table: &mut RuleTable,
    folder: &Path,
    secrets: &mut Vec<PathBuf>,
    named: &mut Vec<PathBuf>,
) -> Result<Claim, String> {
    let need =
        |key: &str, value: &mut Option<String>| value.take().ok_or(format!("{name} needs `{key}`"));
    let no_network_after = |after: &str| Claim::Never(format!("({NETWORK}) AND ONCE ({after})"));
    let at_most = |event: String, table: &mut RuleTable| Claim::AtMost {
        event,
        count: table.count.take().unwrap_or(100),
        per: table.per.take().or(Some("1m".into())),
        by: std::mem::take(&mut table.by),
    };
    Ok(match name {
        "never-after" => Claim::NeverAfter {
            event: need("event", &mut table.event)?,
            after: need("after", &mut table.after)?,
            within: table.within.take(),
        },
        "only-after" => Claim::OnlyAfter {
            event: need("event", &mut table.event)?,
            after: need("after", &mut table.after)?,
            within: table.within.take(),
        },
        "at-most" => Claim::AtMost {
            event: need("event", &mut table.event)?,
            count: table.count.take().ok_or("at-most needs `count`")?,
            per: table.per.take(),
            by: std::mem::take(&mut table.by),
        },
        "must-follow" => Claim::MustFollow {
            event: need("event", &mut table.event)?,
            response: need("response", &mut table.response)?,
            within: table.within.take(),
        },
        "no-leak" => {
            secrets.extend(paths(&mut table.secrets, folder)?);
            if secrets.is_empty() {
                return Err("no-leak needs `secrets`, a list of files and folders".into());
            }
            let inside = any(secrets, |secret| format!("under(file, {secret})"));
            let around = any(secrets, |secret| format!("under({secret}, file)"));
            // A secret under a new name is no longer recognised, so naming it counts as reading it.
            no_network_after(&format!(
                "EXISTS file. (read(file) AND ({inside})) \
                 OR ((rename(file, _) OR link(file, _)) AND ({inside} OR {around}))"
            ))
        }
        "rate-limit" => at_most("connect(host, port)".into(), table),
        "mass-deletion" => {
            *named = paths(&mut table.paths, folder)?;
            match any(named, |root| format!("under(file, {root})")).as_str() {
                "" => at_most("delete(file)".into(), table),
                inside => at_most(format!("delete(file) AND ({inside})"), table),
            }
        }
        "no-exec-after-connect" => {
            Claim::Never("exec(_) AND ONCE (connect(_, _) OR accept(_, _))".into())
        }
        "spyware" => {
            let mut globs = std::mem::take(&mut table.files);
            globs.extend(globs.is_empty().then(|| "*.amr".into()));
            for glob in globs.iter_mut().filter(|glob| !glob.starts_with(['*', '{'])) {
                let literal = &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())];
                let (fixed, rest) = glob.split_at(literal.rfind('/').map_or(0, |at| at + 1));
                let fixed = real_path(&crate::files::locate(fixed, folder)?);
                let start = skep_text::glob::escape(&fixed.to_string_lossy());
                *glob = format!("{}/{rest}", start.trim_end_matches('/'));
                named.push(fixed);
            }
            let recording = any(&globs, |glob| format!("glob(file, {glob})"));
            no_network_after(&format!(
                "EXISTS file. (write(file) OR rename(_, file) OR link(_, file)) AND ({recording})"
            ))
        }
        "premium-sms" => {
            Claim::Never("exists number:sms. NOT ONCE exists known:contact. known = number".into())
        }
        "tracker" => no_network_after("exists _:gps"),
        _ => {
            let more = shipped::rule_names().join(", ");
            return Err(format!(
                "there is nothing called {name:?} to use; there are {NAMES}, {more}"
            ));
        }
    })
}

fn paths(entries: &mut Vec<String>, folder: &Path) -> Result<Vec<PathBuf>, String> {
    let path = |entry: String| match entry.contains('*') {
        true => Err(format!("{entry:?} is a pattern; name the files or their folder")),
        false => Ok(real_path(&crate::files::locate(&entry, folder)?)),
    };
    entries.drain(..).map(path).collect()
}

/// A disjunction with one `test` for each item, which it is given as a quoted string.
fn any(items: &[impl AsRef<Path>], test: impl Fn(String) -> String) -> String {
    let tests = items.iter().map(|item| {
        let mut quoted = Vec::new();
        Value::text(item.as_ref().as_os_str().as_bytes()).write(&mut quoted);
        test(String::from_utf8_lossy(&quoted).into())
    });
    tests.collect::<Vec<_>>().join(" OR ")
}
