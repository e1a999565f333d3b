//! Patterns with wildcards, in which `*` stands for any text, also across `/` and `.`.

pub use globset::{Error, escape};

/// The regular expression over bytes for a glob with `*`, `?`, `[a-z]` and `{a,b}`.
pub fn to_regex(glob: &str) -> Result<String, Error> {
    Ok(globset::Glob::new(glob)?.regex().into())
}

/// Whether a path matches a glob in which `*` stays within one name. A broken glob matches nothing.
pub fn matches_path(glob: &str, path: &str) -> bool {
    let glob = globset::GlobBuilder::new(glob).literal_separator(true).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
}

/// Whether all of `text` matches `pattern`, in which only `*` is special.
///
/// This is for the names of classes and tests, which may hold brackets and braces themselves.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let Some(middle) = rest.strip_suffix(last) else { return false };
    let find_next = |from: usize, piece: &[u8]| {
        Some(from + memchr::memmem::find(&middle[from..], piece)? + piece.len())
    };
    pieces.try_fold(0, find_next).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["a.b[1]", "*", "a*", "*[1]", "a*b*]", "a.**b[1]*"] {
            assert!(matches(pattern.as_bytes(), b"a.b[1]"), "{pattern}");
        }
        for pattern in ["", "a", "a.b1", "*b", "a.b[*[1]", "*b*a*"] {
            assert!(!matches(pattern.as_bytes(), b"a.b[1]"), "{pattern}");
        }
    }
}
