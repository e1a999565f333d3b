//! What can be told of a source file without compiling it, as it may not compile.

mod lexer;

use std::collections::HashSet;

use lexer::Token::{self, Mark, Text, Word};

const TEST_ANNOTATIONS: [&str; 8] = [
    "Test",
    "ParameterizedTest",
    "RepeatedTest",
    "TestFactory",
    "TestTemplate",
    "Theory",
    "Property",
    "Example",
];
const PLAIN_ANNOTATIONS: [&str; 5] =
    ["Override", "SuppressWarnings", "Deprecated", "FunctionalInterface", "SafeVarargs"];
/// Classes nested deeper than this are not outlined.
const MAX_NESTING: usize = 32;
/// Nor are those with a longer name, which no file could have. Each inner class repeats it.
const MAX_NAME_BYTES: usize = 255;
/// A longer package is not outlined either. Each class repeats it.
const MAX_PACKAGE_BYTES: usize = 1024;
/// Names are looked up in only so many imports, since each look goes through them all.
const MAX_IMPORTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub package: String,
    /// As written, without `static`: `a.b.C` or `a.b.*`.
    pub imports: Vec<String>,
    /// Every class that has a name outside any method, outer ones first.
    pub classes: Vec<Class>,
    /// The identifiers in its code.
    pub words: HashSet<String>,
    /// The identifiers in its strings, by which reflection may find a class.
    pub quoted: HashSet<String>,
    /// Whether it has an annotation that is not the language's own.
    pub is_annotated: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Class {
    /// Without the package: `Outer$Inner`.
    pub name: String,
    pub is_top_level: bool,
    pub is_public: bool,
    pub is_abstract: bool,
    /// The identifiers after its name, among which are its supertypes.
    pub above: Vec<String>,
    pub tags: Vec<Tag>,
    pub tests: Vec<Method>,
    pub has_main: bool,
}

/// What an annotation may add to a test's tags.
#[derive(Clone, Debug, PartialEq)]
pub enum Tag {
    Named(String),
    /// Any other annotation, which may bear tags itself.
    Annotation(String),
    /// A constant, or the like.
    Unreadable,
}

#[derive(Clone, Debug, Default)]
pub struct Method {
    pub name: String,
    pub tags: Vec<Tag>,
    pub is_disabled: bool,
    /// The elements of its `@GradedTest`, each by the last token of its value.
    pub graded: Vec<(String, String)>,
}

/// What precedes a declaration's name.
#[derive(Default)]
struct Header {
    is_public: bool,
    is_private: bool,
    is_abstract: bool,
    is_test: bool,
    method: Method,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let tokens = lexer::tokens(text.trim_start_matches('\u{feff}'));
        let mut outline = Self::default();
        for token in &tokens {
            match *token {
                Word(word) if !outline.words.contains(word) => {
                    outline.words.insert(word.into());
                }
                Text(text) => {
                    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                    let names = words.filter(|word| word.starts_with(char::is_uppercase));
                    outline.quoted.extend(names.map(String::from));
                }
                _ => {}
            }
        }
        outline.read_members(&mut &tokens[..], None, 0);
        outline
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Class> {
        self.classes.iter().filter(|class| class.is_top_level)
    }

    /// The binary name of a class of this package.
    pub fn qualified(&self, name: &str) -> String {
        if self.package.is_empty() { name.into() } else { format!("{}.{name}", self.package) }
    }

    /// The import that gives `name` its meaning.
    pub fn import_of(&self, name: &str) -> Option<&str> {
        let mut imports = self.imports.iter().take(MAX_IMPORTS).map(String::as_str);
        imports.find(|import| import.rsplit('.').next() == Some(name))
    }

    pub fn has_tests(&self) -> bool {
        self.classes.iter().any(|class| !class.tests.is_empty())
    }

    /// Whether code here can mean a class of `package` by a simple name that it uses.
    pub fn sees(&self, package: &str) -> bool {
        self.package == package
            || package.rsplit('.').next().is_some_and(|p| self.words.contains(p))
    }

    /// Reads to the end of a class's body, or of the file.
    fn read_members(&mut self, rest: &mut &[Token], owner: Option<usize>, depth: usize) {
        let mut header = Header::default();
        let outer = owner.map(|owner| &self.classes[owner]);
        let is_junit_3 =
            outer.is_some_and(|class| class.above.iter().any(|name| name == "TestCase"));
        let prefix = outer.map(|class| format!("{}$", class.name)).unwrap_or_default();
        while let Some(&token) = rest.split_off_first() {
            match (token, *rest) {
                (Word(keyword @ ("package" | "import")), _) if owner.is_none() => {
                    let name = dotted(until(rest, b';'));
                    match keyword {
                        "package" if name.len() > MAX_PACKAGE_BYTES => {}
                        "package" => self.package = name,
                        _ => self.imports.push(name),
                    }
                }
                (Mark(b'@'), [Word(name), ..]) if *name != "interface" => {
                    self.read_annotation(rest, &mut header)
                }
                (Word("public"), _) => header.is_public = true,
                (Word("private"), _) => header.is_private = true,
                (Word("abstract"), _) => header.is_abstract = true,
                (Word(kind @ ("class" | "interface" | "enum" | "record")), [Word(name), ..])
                    if depth < MAX_NESTING && prefix.len() + name.len() <= MAX_NAME_BYTES =>
                {
                    let header = std::mem::take(&mut header);
                    let words = until(rest, b'{').iter().skip(1).filter_map(word);
                    self.classes.push(Class {
                        name: prefix.clone() + name,
                        is_top_level: owner.is_none(),
                        is_public: header.is_public,
                        is_abstract: header.is_abstract || kind == "interface",
                        above: words.map(String::from).collect(),
                        tags: header.method.tags,
                        tests: Vec::new(),
                        has_main: false,
                    });
                    self.read_members(rest, Some(self.classes.len() - 1), depth + 1);
                }
                (Word(name), [Mark(b'('), ..]) => {
                    let Header { is_test, is_public, is_private, method, .. } =
                        std::mem::take(&mut header);
                    let is_test = is_test || is_junit_3 && is_public && name.starts_with("test");
                    let Some(class) = owner.map(|owner| &mut self.classes[owner]) else { continue };
                    class.has_main |= name == "main" && is_public;
                    if is_test && !is_private {
                        class.tests.push(Method { name: name.into(), ..method });
                    }
                }
                (Mark(b'{'), _) => {
                    balanced(rest, b'{', b'}');
                    header = Header::default();
                }
                (Mark(b';'), _) => header = Header::default(),
                (Mark(b'}'), _) if owner.is_some() => return,
                _ => {}
            }
        }
    }

    fn read_annotation(&mut self, rest: &mut &[Token], header: &mut Header) {
        while let [Word(_), Mark(b'.'), after @ ..] = *rest {
            *rest = after;
        }
        let name = rest.split_off_first().and_then(word).unwrap_or_default();
        let mut arguments = &[][..];
        if let [Mark(b'('), after @ ..] = *rest {
            *rest = after;
            arguments = balanced(rest, b'(', b')');
        }
        self.is_annotated |= !PLAIN_ANNOTATIONS.contains(&name);
        header.is_test |= TEST_ANNOTATIONS.contains(&name);
        header.method.is_disabled |= matches!(name, "Disabled" | "Ignore");
        let gives_tags = matches!(name, "Tag" | "Tags" | "Category");
        if !gives_tags {
            header.method.tags.push(Tag::Annotation(name.into()));
        }
        for argument in arguments.split(|token| *token == Mark(b',')) {
            match argument {
                [] => {}
                _ if gives_tags => header.method.tags.push(self.read_tag(argument)),
                [Word(key), .., Word(value) | Text(value)] if name.ends_with("GradedTest") => {
                    header.method.graded.push(((*key).into(), (*value).into()))
                }
                _ => {}
            }
        }
    }

    /// JUnit makes a category into a tag with the binary name of its class.
    fn read_tag(&self, mut tokens: &[Token]) -> Tag {
        while let [rest @ .., Mark(b')' | b'}')] = tokens {
            tokens = rest;
        }
        let start = tokens.iter().rposition(|token| matches!(token, Mark(b'(' | b'{' | b'=')));
        match &tokens[start.map_or(0, |at| at + 1)..] {
            [Text(tag)] => Tag::Named(tag.trim().into()),
            [path @ .., Mark(b'.'), Word("class")] => {
                let written = dotted(path);
                let first = written.split('.').next().unwrap_or_default();
                let whole = match self.import_of(first) {
                    Some(import) => format!("{import}{}", &written[first.len()..]),
                    None if first.starts_with(char::is_lowercase) => written,
                    // It may as well come by an import with `*`.
                    None if self.imports_own_packages() => {
                        return Tag::Unreadable;
                    }
                    None => self.qualified(&written),
                };
                let class = whole.find(char::is_uppercase).unwrap_or_default();
                Tag::Named(whole[..class].to_owned() + &whole[class..].replace('.', "$"))
            }
            _ => Tag::Unreadable,
        }
    }

    fn imports_own_packages(&self) -> bool {
        let is_known = |name: &str| ["java.", "org.junit."].iter().any(|it| name.starts_with(it));
        self.imports.iter().take(MAX_IMPORTS).any(|name| name.ends_with('*') && !is_known(name))
    }
}

fn word<'t>(token: &Token<'t>) -> Option<&'t str> {
    if let Word(word) = token { Some(word) } else { None }
}

fn dotted(tokens: &[Token]) -> String {
    let parts =
        tokens.iter().filter_map(|token| word(token).or((*token == Mark(b'*')).then_some("*")));
    parts.filter(|part| *part != "static").collect::<Vec<_>>().join(".")
}

/// Takes the tokens before the next `mark`, and drops that.
fn until<'s, 't>(rest: &mut &'s [Token<'t>], mark: u8) -> &'s [Token<'t>] {
    balanced(rest, 0, mark)
}

/// Takes the tokens before the `close` that matches an `open` already taken, and drops that.
fn balanced<'s, 't>(rest: &mut &'s [Token<'t>], open: u8, close: u8) -> &'s [Token<'t>] {
    let mut depth = 1;
    let end = rest.iter().position(|token| {
        depth += i32::from(*token == Mark(open)) - i32::from(*token == Mark(close));
        depth == 0
    });
    let (inside, after) = rest.split_at(end.unwrap_or(rest.len()));
    *rest = after.get(1..).unwrap_or_default();
    inside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_classes_and_their_tests() {
        let outline = Outline::of(
            r#"package a.b; import static org.junit.Assert.*;
            @Tag("slow") public abstract class A<T> extends B {
                Class<?> type = int.class; int[] some = {1};
                @org.junit.Test(timeout = 1) @GradedTest(max_score = 2.5, visibility = V.HIDDEN)
                void one() { class Local { @Test void no() {} } }
                void helper(@Named int x) {}
                @Nested class In { @Disabled @ParameterizedTest @CsvSource({"}"}) void two(int x) {} }
            } record R(int x) {}"#,
        );
        assert_eq!((&*outline.package, &*outline.imports[0]), ("a.b", "org.junit.Assert.*"));
        let [a, inner, r] = &outline.classes[..] else { panic!("{outline:?}") };
        assert_eq!([&a.name, &inner.name, &r.name], ["A", "A$In", "R"]);
        assert!(
            a.is_public
                && a.is_abstract
                && a.tags == [Tag::Named("slow".into())]
                && !inner.is_top_level
        );
        assert_eq!(
            (a.tests.len(), &*a.tests[0].graded[0].1, &*a.tests[0].graded[1].1),
            (1, "2.5", "HIDDEN")
        );
        assert!(inner.tests[0].name == "two" && inner.tests[0].is_disabled);
    }

    #[test]
    fn any_part_of_a_file_has_an_outline() {
        let text = "package é; @A.B(x = \"\\é\") class C { '\\'' @Test void t() { \"\"\"\n\\é\"\"\" } /*é*/ }";
        let cuts: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
        for (&start, &end) in cuts.iter().flat_map(|a| cuts.iter().map(move |b| (a, b))) {
            assert!(Outline::of(text.get(start..end).unwrap_or_default()).classes.len() <= 1);
        }
    }

    #[test]
    fn an_outline_grows_no_faster_than_its_source() {
        let (long, inner) = ("A".repeat(10_000), "class B {}".repeat(1000));
        for text in [format!("class {long} {{ {inner} }}"), format!("package {long}; {inner}")] {
            let outline = Outline::of(&text);
            let names = outline.classes.iter().map(|class| outline.qualified(&class.name).len());
            assert!(names.sum::<usize>() < text.len());
        }
        // Minutes, if each method looks through the supertypes.
        let text = format!(
            "class A implements {} {{ {} }}",
            "TestCasa,".repeat(200_000),
            "a()".repeat(200_000)
        );
        assert!(!Outline::of(&text).has_tests());
    }
}
