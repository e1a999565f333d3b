//! Pages to hand back: one for each student, and one for staff. Each is a single file.

mod html;
mod staff;
mod student;

use std::io::{self, Write};
use std::path::Path;

use skep_run::files::Folder;

use super::file_names::FileNames;
use super::format::Format;
use super::marks::Marks;
use crate::results::Graded;

/// The students' pages have a folder of their own, which can be handed out without `staff.html`.
const STUDENTS: &str = "students";

pub struct Feedback {
    folder: Folder,
    names: FileNames,
    marks: Marks,
    /// The path of each row's page.
    links: Vec<String>,
}

impl Feedback {
    pub fn new(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        let (names, marks, links) = Default::default();
        Ok(Self { folder: Folder::open(path)?, names, marks, links })
    }

    fn write(&self, path: &str, page: &str) -> io::Result<()> {
        self.folder.create(path.as_ref(), 0o644)?.write_all(page.as_bytes())
    }
}

impl Format for Feedback {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        let path = format!("{STUDENTS}/{}.html", self.names.next(graded));
        self.write(&path, &student::page(&graded.clone().into_student_view()))?;
        self.marks.add(graded);
        self.links.push(path);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.write("staff.html", &staff::page(&self.marks, &self.links))
    }
}
