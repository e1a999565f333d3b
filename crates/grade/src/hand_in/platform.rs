//! How Canvas and Moodle name the files in a download of all submissions.

use std::collections::HashSet;

use crate::archive::is_archive;
use crate::results::Student;

/// What the name of one entry of a download says.
#[derive(Debug, PartialEq)]
pub struct Upload<'n> {
    pub student: Student,
    /// The start of the name, which all of the student's entries share.
    pub prefix: &'n str,
    /// What the student called the file. It is empty for a folder of files.
    pub file: &'n str,
    /// Canvas's number for the file.
    number: Option<&'n str>,
}

/// What each name says, if it is a platform's.
///
/// People also name files like `cs101_2024_17_ada.zip`, which Canvas would give to a student with
/// the id 2024. So Canvas's form counts only if the names as a whole could come from Canvas.
pub fn uploads<'n>(names: &[&'n str]) -> Vec<Option<Upload<'n>>> {
    let from_canvas: Vec<_> = names.iter().filter_map(|name| canvas(name)).collect();
    let mut numbers = HashSet::new();
    let has_unique_numbers = from_canvas.iter().flat_map(|it| it.number).all(|n| numbers.insert(n));
    let has_one_name = from_canvas.windows(2).all(|it| it[0].student.name == it[1].student.name);
    let archives = from_canvas.iter().filter(|upload| is_archive(upload.file)).count();
    let is_canvas = has_unique_numbers && !(has_one_name && archives > 1);
    names.iter().map(|name| moodle(name).or_else(|| canvas(name).filter(|_| is_canvas))).collect()
}

/// `Ada Lovelace_123_assignsubmission_file`, which a file's name may follow.
fn moodle(name: &str) -> Option<Upload<'_>> {
    let (prefix, rest) = name.split_once("_assignsubmission_")?;
    // The default team has no number.
    let numbered = prefix.rsplit_once('_').filter(|(_, id)| is_number(id));
    let (person, id) = numbered.unwrap_or((prefix, ""));
    let student = Student { id: id.into(), name: person.into(), late: None };
    let file = rest.split_once('_').map_or("", |(_plugin, file)| file);
    Some(Upload { student, prefix, file, number: None })
}

/// `lovelaceada_LATE_123_4567_Sum.java`, or `anon_x7Yq2_4567_Sum.java` if marking is anonymous.
fn canvas(name: &str) -> Option<Upload<'_>> {
    let parts: Vec<_> = name.split('_').collect();
    let is_late = |part: &str| part.eq_ignore_ascii_case("late");
    let at = match parts[..] {
        ["anon", ..] => 1,
        [late, "anon", ..] if is_late(late) => 2,
        _ => 1 + parts[1..].iter().position(|part| is_number(part))?,
    };
    let (id, next) = (*parts.get(at)?, *parts.get(at + 1)?);
    let prefix = &name[..parts[..=at].iter().map(|part| part.len() + 1).sum::<usize>() - 1];
    let (number, file) = match next {
        "text.html" | "link.html" => (None, &name[prefix.len() + 1..]),
        _ if is_number(next) => (Some(next), name.get(prefix.len() + next.len() + 2..)?),
        _ => return None,
    };
    let late = is_late(parts[at - 1]) && at > 1 || parts[at - 1] == "anon" && at == 2;
    let person: Vec<_> = match parts[at - 1] {
        "anon" => vec!["anon"],
        _ => parts[..at - usize::from(late)].into(),
    };
    let person = person.join("_");
    // Canvas writes a name in lower case.
    if file.is_empty() || person.is_empty() || person.contains(char::is_uppercase) {
        return None;
    }
    let student = Student { id: id.into(), name: person, late: Some(late) };
    Some(Upload { student, prefix, file, number })
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(names: &[&str]) -> Vec<String> {
        let show = |Upload { student, file, .. }: Upload| {
            format!("{}|{}|{:?}|{file}", student.name, student.id, student.late)
        };
        uploads(names).into_iter().map(|upload| upload.map(show).unwrap_or_default()).collect()
    }

    #[test]
    fn each_platforms_names_give_the_student_and_the_file() {
        for (name, expected) in [
            ("ada_1_101_Sum.java", "ada|1|Some(false)|Sum.java"),
            ("de_la_cruz_LATE_2_102_my_1_2_x.zip", "de_la_cruz|2|Some(true)|my_1_2_x.zip"),
            ("late_3_text.html", "late|3|Some(false)|text.html"),
            ("LATE_anon_x7Yq2_104_a.py", "anon|x7Yq2|Some(true)|a.py"),
            ("Zoë O'Neil_55_assignsubmission_file_", "Zoë O'Neil|55|None|"),
            ("Zoë_55_assignsubmission_onlinetext", "Zoë|55|None|"),
            ("Team 1_7_assignsubmission_file_a_b.zip", "Team 1|7|None|a_b.zip"),
            ("smith_17_Sum-1.java", ""),
            ("Lab_1_2_ada.zip", ""),
            ("ada_1_2", ""),
            ("anon", ""),
        ] {
            assert_eq!(read(&[name]), [expected], "{name}");
        }
    }

    #[test]
    fn names_that_only_look_like_canvass_do_not_merge_two_students() {
        assert_eq!(read(&["hw_1_2_ada.java", "hw_1_2_bob.java"]), ["", ""]);
        assert_eq!(read(&["cs101_2024_17_ada.zip", "cs101_2024_18_bob.zip"]), ["", ""]);
    }
}
