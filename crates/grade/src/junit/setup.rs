//! What a tester's cell is given. `java/tester/skep/tester/Setup.java` reads the first frame.

use std::sync::Arc;

use skep_run::{Code, Job, Options, Part, Target};

use super::fixtures::Laid;
use crate::files::Files;
use crate::settings::DEFAULT_OUTPUT;
use crate::source::project;

/// Who wrote a class. The provided ones and the guest's are also files on the class path.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Course,
    Provided,
    Guest,
}

pub struct Setup {
    frame: Vec<u8>,
    /// In the order of [`Origin`], so that a submission's resource hides none of the course's.
    class_path: [Files; 3],
    work: Files,
}

impl Setup {
    pub fn new(options: &Options, laid: Laid, resources: Files) -> Self {
        let [course, provided] = laid.class_path;
        let mut setup =
            Self { frame: Vec::new(), class_path: [course, provided, resources], work: laid.work };
        setup.item(b'o', &options.policy.limits.output.unwrap_or(DEFAULT_OUTPUT).to_string(), &[]);
        // A grant beneath the launch directory lies over the copy, and the file is then the host's.
        let (grants, launch) = (&options.policy.grants, options.absolute(".".as_ref()));
        let granted = grants.read.iter().chain(&grants.write).map(|path| options.absolute(path));
        let over: Vec<_> = granted.filter(|it| *it != launch && it.starts_with(&launch)).collect();
        for path in &laid.protected {
            if !over.iter().any(|grant| launch.join(path).starts_with(grant)) {
                setup.item(b'f', path, &[]);
            }
        }
        setup
    }

    pub fn add<'c>(&mut self, origin: Origin, classes: impl IntoIterator<Item = &'c Files>) {
        for class @ (path, bytes) in classes.into_iter().flatten() {
            match origin {
                Origin::Course => self.item(b't', &class_name(path), bytes),
                Origin::Provided | Origin::Guest => {
                    self.item(
                        if origin == Origin::Guest { b'g' } else { b'p' },
                        &class_name(path),
                        &[],
                    );
                    self.class_path[origin as usize].push(class.clone());
                }
            }
        }
    }

    /// Has the coverage of these classes measured.
    pub fn measure(&mut self, classes: &[Files]) {
        classes.iter().flatten().for_each(|(path, _)| self.item(b'c', &class_name(path), &[]));
    }

    /// Has JUnit look for tests in this class.
    pub fn select(&mut self, class: &str) {
        self.item(b's', class, &[]);
    }

    pub fn start_agent(&mut self) {
        self.item(b'a', "", &[]);
    }

    /// For working out coverage: JaCoCo's id of a class, and a digit for each of its probes.
    pub fn probes(&mut self, class: &str, id: &str, probes: &str) {
        self.item(b'v', class, format!("{id} {probes}").as_bytes());
    }

    /// The job, and the frame to send it first.
    pub fn finish(self, options: &Options) -> (Job, Vec<u8>) {
        let parts = self.class_path.map(|files| Part::Files(project::merge(files)));
        let job = Job {
            options: options.clone(),
            files: self.work.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect(),
            ..Job::new(Target::Code(Arc::new(Code { parts: parts.into() })))
        };
        (job, self.frame)
    }

    fn item(&mut self, kind: u8, name: &str, content: &[u8]) {
        self.frame.push(kind);
        for part in [name.as_bytes(), content] {
            self.frame.extend((part.len() as u32).to_be_bytes());
            self.frame.extend(part);
        }
    }
}

fn class_name(path: &str) -> String {
    path.trim_end_matches(".class").replace('/', ".")
}
