//! Text with names in braces, such as `{user} from {ip}`. `{{` and `}}` stand for braces.

/// The text before the first name, then each name with the text that follows it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Template {
    pub start: String,
    pub parts: Vec<(String, String)>,
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self, String> {
        let mut template = Self::default();
        while let Some(first) = text.chars().next() {
            let doubled = text.starts_with("{{") || text.starts_with("}}");
            if first == '{' && !doubled {
                let unclosed = "a `{` is never closed; write `{{` for the brace itself";
                let (name, rest) = text[1..].split_once('}').ok_or(unclosed)?;
                template.parts.push((name.trim().into(), String::new()));
                text = rest;
            } else {
                template
                    .parts
                    .last_mut()
                    .map_or(&mut template.start, |part| &mut part.1)
                    .push(first);
                text = &text[first.len_utf8() + usize::from(doubled)..];
            }
        }
        Ok(template)
    }
}
