//! Gathering what is wrong, one finding for each cause.

use foldhash::{HashMap, HashSet};

use super::report::{Category, Finding, Severity};
use crate::error::ErrorKind::*;
use crate::error::{CodeLocation, Error};
use crate::link::{Linker, Nearness, Node, Paths, Site};
use crate::namespace::{ClassId, Layer};
use crate::text;

pub struct Findings<'f, 'a> {
    linker: &'f Linker<'f, 'a>,
    paths: &'f Paths<'f, 'a>,
    done: Vec<Finding>,
    /// Version skew, by its message.
    skew: HashMap<String, Skew>,
}

struct Skew {
    nearest: Occurrence,
    error: Error,
    /// The classes and sites at which it occurs.
    places: HashSet<(ClassId, Option<u16>, Option<u16>)>,
}

#[derive(Clone, Copy)]
struct Occurrence {
    nearness: Nearness,
    node: Node,
    class: ClassId,
    /// `None` if the error has its own place.
    site: Option<Site>,
}

/// A finding that does not depend on what is reachable.
pub fn plain(category: Category, error: Error, file: String) -> Finding {
    let severity =
        if category == Category::Duplicate { Severity::Warning } else { Severity::Error };
    Finding {
        severity,
        category,
        error,
        file,
        reachable: false,
        guarded: false,
        path: Vec::new(),
        count: 1,
    }
}

impl<'f, 'a> Findings<'f, 'a> {
    pub fn new(linker: &'f Linker<'f, 'a>, paths: &'f Paths<'f, 'a>) -> Self {
        Findings { linker, paths, done: Vec::new(), skew: HashMap::default() }
    }

    /// Adds what is wrong with the input as a whole.
    pub fn add_archive(&mut self, label: &str, manifest_problems: Vec<Error>) {
        let input = self.linker.namespace.input;
        for error in manifest_problems {
            self.done
                .push(Finding { reachable: true, ..plain(Category::Link, error, label.into()) });
        }
        for path in input.escaping.iter().filter(|path| !path.ends_with(".class")) {
            let error = SecurityException.because("its path leads out of its jar");
            let place = CodeLocation { class: path.clone(), ..CodeLocation::default() };
            self.done.push(plain(Category::Name, error.at(place), format!("{label}!/{path}")));
        }
        for &index in &input.duplicates {
            let error = LinkageError
                .because("the jar has a duplicate entry for it; the JVM loads the last");
            self.done.push(plain(
                Category::Duplicate,
                error.in_class(input.name(index)),
                input.origin(index),
            ));
        }
    }

    /// Adds what is wrong with a class: all of it for the input's own, else what is reachable.
    pub fn add_class(&mut self, id: ClassId) {
        let (namespace, node) = (self.linker.namespace, Node::Class(id));
        let class = match namespace.parsed(id) {
            Ok(class) => class,
            Err(malformed) => {
                let misnamed =
                    matches!(malformed.error.kind, SecurityException | NoClassDefFoundError);
                let category = if misnamed { Category::Name } else { Category::Verify };
                return self.add_fault(id, category, malformed.error.clone());
            }
        };
        let whole = self.occurrence(node, id, None);
        match namespace.link(id) {
            Ok(()) => {}
            Err(error) if is_fault(&error) && error.place.class == text::class(class.name()) => {
                self.add_fault(id, Category::Verify, error);
            }
            // The class at fault has its own finding.
            Err(error) if is_fault(&error) && self.is_own(&error.place.class) => {}
            Err(error) => self.add_skew(&error, whole),
        }
        let scan = self.linker.scan(class);
        for error in &scan.problems {
            // A missing method fails only when it is called.
            let nearness = if error.kind == AbstractMethodError {
                Nearness::Unreached
            } else {
                whole.nearness
            };
            self.add_skew(error, Occurrence { nearness, ..whole });
        }
        for &(site, interface, method) in &scan.incomplete {
            let call =
                |on: crate::namespace::Class| Node::Call(on.id, method.class.id, method.position);
            let called =
                namespace.ancestry(interface).map(|on| self.paths.nearness(call(on))).min();
            let made = self.occurrence(site.node(class), id, Some(site));
            let nearness = made.nearness.max(called.unwrap_or(Nearness::Unreached));
            let error = AbstractMethodError.because(format_args!(
                "a lambda in {} does not implement {}",
                text::class(class.name()),
                method.named()
            ));
            self.add_skew(&error, Occurrence { nearness, ..made });
        }
        if scan.has_failing {
            for (site, reference) in scan.uses() {
                if let Some(error) = &reference.problem {
                    self.add_skew(error, self.occurrence(site.node(class), id, Some(site)));
                }
            }
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for (call, class, error) in self.paths.failures() {
            self.add_skew(error, self.occurrence(*call, *class, None));
        }
        for Skew { nearest, mut error, places } in std::mem::take(&mut self.skew).into_values() {
            if let (Some(site), Ok(class)) =
                (nearest.site, self.linker.namespace.parsed(nearest.class))
            {
                error.place = site.place(class);
            }
            let severity = if matches!(nearest.nearness, Nearness::Reached(_)) {
                Severity::Error
            } else {
                Severity::Warning
            };
            self.done.push(Finding {
                severity,
                count: places.len(),
                ..self.finding(Category::Link, error, nearest)
            });
        }
        fn order(finding: &Finding) -> impl Ord {
            (
                finding.severity,
                finding.category,
                finding.error.kind,
                &finding.error.message,
                &finding.file,
            )
        }
        self.done.sort_by(|a, b| order(a).cmp(&order(b)));
        self.done
    }

    fn is_own(&self, class: &str) -> bool {
        let namespace = self.linker.namespace;
        matches!(namespace.find(Layer::Input, &text::internal(class)), Ok(Some(id)) if namespace.is_own(id))
    }

    fn occurrence(&self, node: Node, class: ClassId, site: Option<Site>) -> Occurrence {
        let nearness = match self.paths.nearness(node) {
            Nearness::Reached(calls) if site.is_some_and(|site| site.guarded) => {
                Nearness::Guarded(calls)
            }
            nearness => nearness,
        };
        Occurrence { nearness, node, class, site }
    }

    fn add_fault(&mut self, id: ClassId, category: Category, error: Error) {
        let occurrence = self.occurrence(Node::Class(id), id, None);
        if self.linker.namespace.is_own(id) {
            self.done.push(self.finding(category, error, occurrence));
        } else {
            self.add_skew(&error, occurrence);
        }
    }

    fn add_skew(&mut self, error: &Error, occurrence: Occurrence) {
        if occurrence.nearness == Nearness::Unreached
            && !self.linker.namespace.is_own(occurrence.class)
        {
            return;
        }
        if !self.skew.contains_key(&error.message) {
            let first =
                Skew { nearest: occurrence, error: error.clone(), places: HashSet::default() };
            self.skew.insert(error.message.clone(), first);
        }
        let Some(skew) = self.skew.get_mut(&error.message) else { return };
        let site = occurrence.site;
        skew.places.insert((
            occurrence.class,
            site.and_then(|s| s.method),
            site.and_then(|s| s.offset),
        ));
        if occurrence.nearness < skew.nearest.nearness {
            (skew.nearest, skew.error) = (occurrence, error.clone());
        }
    }

    fn finding(
        &self,
        category: Category,
        error: Error,
        Occurrence { nearness, node, class, .. }: Occurrence,
    ) -> Finding {
        let file = self.linker.namespace.origin(class);
        let (reachable, guarded) =
            (nearness != Nearness::Unreached, matches!(nearness, Nearness::Guarded(_)));
        let path = if reachable { self.paths.to(node) } else { Vec::new() };
        Finding { reachable, guarded, path, ..plain(category, error, file) }
    }
}

/// Whether a class is wrong in itself, whatever surrounds it.
fn is_fault(error: &Error) -> bool {
    matches!(error.kind, VerifyError | ClassFormatError | ClassCircularityError | LimitExceeded)
}
