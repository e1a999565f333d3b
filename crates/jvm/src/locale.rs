//! The locale that a job's environment asks for.
//!
//! `java` asks the C library, and so gets only locales that the machine has installed. Java has its
//! own data for all of them, so here the name alone decides.

/// Language tags for messages and for formats, if any variable names a locale.
pub fn from_environment(env: &[(String, String)]) -> Option<[String; 2]> {
    let value = |wanted: &str| {
        let (_, value) = env.iter().rfind(|(name, _)| name == wanted)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    };
    // These are the two categories that the JDK looks at.
    let names = ["LC_MESSAGES", "LC_CTYPE"]
        .map(|category| ["LC_ALL", category, "LANG"].into_iter().find_map(value));
    (names != [None, None]).then(|| names.map(|name| language_tag(name.unwrap_or("en_US"))))
}

/// `name` is `language[_COUNTRY][.encoding][@modifier]`. The encoding stays UTF-8.
fn language_tag(name: &str) -> String {
    let (name, modifier) = name.split_once('@').unwrap_or((name, ""));
    let name = name.split_once('.').map_or(name, |(name, _)| name);
    let (language, country) = name.split_once(['_', '-']).unwrap_or((name, ""));
    let language = if matches!(language, "C" | "POSIX") { "en" } else { language };
    let script = match modifier {
        "latin" | "iqtelif" => "Latn",
        "cyrillic" => "Cyrl",
        "devanagari" => "Deva",
        _ => "",
    };
    let parts = [language, script, country].into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").replace('=', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(env: &[(&str, &str)]) -> Option<String> {
        let env: Vec<_> = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        from_environment(&env).map(|tags| tags.join(" "))
    }

    #[test]
    fn the_variables_rank_as_in_posix() {
        assert_eq!(tags(&[("LANG", ""), ("TZ", "UTC")]), None);
        assert_eq!(tags(&[("LANG", "de_DE.UTF-8@euro")]).unwrap(), "de-DE de-DE");
        assert_eq!(tags(&[("LC_ALL", "C.UTF-8"), ("LANG", "de_DE")]).unwrap(), "en en");
        assert_eq!(tags(&[("LC_CTYPE", "sr_RS@latin")]).unwrap(), "en-US sr-Latn-RS");
        assert_eq!(tags(&[("LC_MESSAGES", "fr"), ("LANG", "pt_BR")]).unwrap(), "fr pt-BR");
    }
}
