//! Tells a name that a test misspells from one that a student does, where no solution can.

use crate::build::compile::{Author, Problem};
use crate::course::Grading;
use crate::source::unit::Unit;

/// Lays to the course each missing name that the evidence shows to be a slip of its own.
pub fn blame_course<'u>(
    grading: &Grading,
    staff: impl Iterator<Item = &'u Unit> + Clone,
    problems: &mut [Problem],
) {
    let vouched = &grading.course.scheme.manifest.names;
    for problem in problems.iter_mut().filter(|it| it.author == Author::Test && !it.is_courses) {
        let Some(missing) = &problem.missing else { continue };
        let wanted = missing.name.as_str();
        // A test that is named after it, or tells of it, spells it twice.
        let members = staff.clone().flat_map(|unit| &unit.outline.members);
        let mut texts = members.flat_map(|member| member.names.iter().chain(&member.literals));
        if vouched.contains(&missing.name) || texts.any(|text| has_word(text, wanted)) {
            continue;
        }
        let is_courses_spelling = |name: &str| {
            let is_in = |unit: &Unit| match name.eq_ignore_ascii_case(wanted) {
                true => unit.words.contains(name) && !is_variable_of(name, wanted),
                false => {
                    has_word(&unit.source.text.replace(wanted, " "), name)
                        || unit.words.contains(name)
                }
            };
            staff.clone().any(is_in)
        };
        let mut alike = missing.alike.iter().filter(|name| is_slip(name, wanted));
        let evidence = match alike.clone().find(|name| is_courses_spelling(name)) {
            Some(name) => Some(format!("the course and the submission also have {name}")),
            None => alike
                .next()
                .filter(|_| grading.class.is_some_and(|class| class.all_lack(wanted)))
                .map(|name| format!("no submission has it, and this one has {name}")),
        };
        if let Some(evidence) = evidence {
            let doubt = format!(
                "the tests may misspell {wanted}: {evidence}\n\
                 if it is right, list it in grading.toml as names = [\"{wanted}\"]\n"
            );
            (problem.message, problem.is_courses) = (problem.message.clone() + &doubt, true);
        }
    }
}

/// As `cart` is of the class `Cart`. That the tests have both says nothing.
fn is_variable_of(name: &str, class: &str) -> bool {
    name.chars().skip(1).eq(class.chars().skip(1))
}

/// Whether the text has the name, by itself or as a word of a longer one in camel case.
fn has_word(text: &str, name: &str) -> bool {
    let mut letters = name.chars();
    let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    [name.to_owned(), capital + letters.as_str()].iter().any(|word| {
        text.match_indices(word.as_str()).any(|(at, _)| {
            let begins =
                word.starts_with(char::is_uppercase) || !text[..at].ends_with(char::is_alphabetic);
            begins && !text[at + word.len()..].starts_with(char::is_lowercase)
        })
    })
}

/// Whether one is the other with a slip of a finger. `getX` and `getY`, or `get` and `set`, are not.
fn is_slip(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| Vec::from_iter(name.chars()));
    let same = |(a, b): &(&char, &char)| a.to_lowercase().eq(b.to_lowercase());
    let start = one.iter().zip(&other).take_while(same).count();
    let end = one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(same).count();
    match (&one[start..one.len() - end], &other[start..other.len() - end]) {
        ([], []) => true,
        ([letter], []) | ([], [letter]) => letter.is_lowercase(),
        ([a], [b]) => start > 0 && a.is_lowercase() && b.is_lowercase(),
        ([a, b], [c, d]) => same(&(a, d)) && same(&(b, c)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_one_letter_and_no_other_word() {
        for (one, other) in
            [("of", "off"), ("multiply", "mulitply"), ("getName", "getname"), ("size", "sise")]
        {
            assert!(is_slip(one, other) && is_slip(other, one), "{one} {other}");
        }
        for (one, other) in
            [("getX", "getY"), ("getAge", "setAge"), ("fib", "fib2"), ("min", "max")]
        {
            assert!(!is_slip(one, other), "{one} {other}");
        }
    }

    #[test]
    fn a_word_is_found_in_camel_case() {
        assert!(has_word("testAddTwo", "add") && has_word("an add()", "add"));
        assert!(!has_word("address", "add") && !has_word("padd", "add"));
    }
}
