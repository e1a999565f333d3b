//! The flows that a user gave, compiled, and all that can be done with them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::listed;
use crate::formula::{Query, Section, Stated, queries};
use crate::limits::{STEP_SIZE, on_time};
use crate::model::Model;
use crate::parallel::in_parallel;
use crate::read::Resolver;
use crate::report::{Finding, Report, Rule, Verdict};
use crate::subjects::{self, Subject};
use crate::{Error, Limits, Open, Options, Registry, Result, Specs, check, draw, lint, smv};

pub struct Project {
    subjects: Vec<Subject>,
    flows: Vec<Listed>,
    /// The file of the flow that the user chose.
    chosen: Option<Arc<str>>,
    /// What could be found without exploring a model.
    findings: Vec<Finding>,
    limits: Limits,
}

/// One of the given flows.
#[derive(Debug, serde::Serialize)]
pub struct Listed {
    pub id: String,
    pub file: Arc<str>,
    /// Formulas are checked on it.
    pub root: bool,
}

/// One piece of a check.
enum Job<'a> {
    Explore(&'a Subject, &'a Model),
    /// With the formula, if the flow states it itself.
    Verify(&'a Subject, &'a Model, Query, Option<&'a Stated>),
}

impl Project {
    pub fn new(registry: Registry, options: Options) -> Result<Self> {
        let mut resolver = Resolver::new(registry, &options.limits)?;
        let (subjects, findings) = subjects::compile(&mut resolver, &options)?;
        let catalog = &resolver.catalog;
        let own = catalog.subjects.iter().filter(|&&at| catalog.entries[at].outer.is_none());
        let flows = own.map(|&at| Listed {
            id: catalog.entries[at].id.clone(),
            file: catalog.file_name(at).clone(),
            root: subjects.iter().any(|subject| subject.is_root && subject.family.entries[0] == at),
        });
        let (flows, chosen) =
            (flows.collect(), catalog.chosen.map(|at| catalog.file_name(at).clone()));
        Ok(Self { subjects, flows, chosen, findings, limits: options.limits })
    }

    /// The given flows, in the order of their files' paths.
    pub fn flows(&self) -> &[Listed] {
        &self.flows
    }

    /// Finds the defects of every flow, and checks the formulas that it states itself. `specs`
    /// are checked on each root flow.
    pub fn check(&self, specs: &Specs) -> Result<Report> {
        let asked = specs.list()?;
        let has_formulas = asked.iter().any(|stated| stated.section != Section::Fairness);
        if has_formulas
            && self.first_error().is_none()
            && self.roots().all(|root| root.model.is_none())
        {
            return Err(self.no_root());
        }
        let (mut jobs, mut findings) = (Vec::new(), self.findings.clone());
        for subject in &self.subjects {
            let Some(model) = &subject.model else { continue };
            jobs.push(Job::Explore(subject, model));
            let asked = if subject.is_root { asked.as_slice() } else { &[] };
            jobs.extend(self.plan(subject, model, asked, &mut findings)?);
        }
        let reported = AtomicUsize::new(0);
        let outcomes = in_parallel(jobs.len(), &self.limits, |at| self.run(&jobs[at], &reported))?;
        let (found, verdicts): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        findings.extend(found.into_iter().flatten());
        Ok(Report::new(findings, verdicts.into_iter().flatten().collect()))
    }

    /// The one root flow.
    pub fn model(&self) -> Result<&Model> {
        self.subjects[self.root()?].model.as_ref().ok_or_else(|| self.no_root())
    }

    pub fn into_model(mut self) -> Result<Model> {
        let root = self.root()?;
        self.subjects[root].model.take().ok_or_else(|| self.no_root())
    }

    /// Every root flow, of which there is at least one.
    pub fn into_models(self) -> Result<Vec<Model>> {
        let (no_root, broken) =
            (self.no_root(), self.first_error().filter(|_| self.chosen.is_none()));
        let roots = self.subjects.into_iter().filter(|subject| subject.is_root);
        let models = roots.map(|Subject { family, model, .. }| match (family.broken, model) {
            (None, Some(model)) => Ok(model),
            (broken, _) => Err(broken.unwrap_or_else(|| no_root.clone())),
        });
        let models = broken.map_or_else(|| models.collect::<Result<Vec<_>>>(), Err)?;
        if models.is_empty() { Err(no_root) } else { Ok(models) }
    }

    /// The root flow and the formulas, for NuSMV.
    pub fn smv(&self, specs: &Specs) -> Result<String> {
        let (model, asked) = (self.model()?, specs.list()?);
        let parsed =
            asked.iter().chain(&model.specs.stated).map(|it| it.parse(model, &self.limits));
        let (queries, fair) = queries(parsed.collect::<Result<_>>()?);
        Ok(smv::write(model, &queries, &fair))
    }

    /// The root flow as SVG, with its subflows collapsed.
    pub fn draw(&self) -> Result<String> {
        self.draw_with(&Open::Named(Vec::new()))
    }

    pub fn draw_with(&self, open: &Open) -> Result<String> {
        draw::svg(&self.subjects[self.root()?].family, open)
    }

    /// The formulas to check on one flow. If they cannot be, a finding says why.
    fn plan<'a>(
        &self,
        subject: &'a Subject,
        model: &'a Model,
        asked: &[Stated],
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<Job<'a>>> {
        let (flow, own) = (&*subject.family.flows[0], &model.specs.stated);
        if subject.family.broken.is_some() {
            let message = format!(
                "no formula was checked on `{}`, because it calls a flow that is broken",
                flow.id
            );
            let unchecked = Finding::new(Rule::BadInput, &flow.place, message);
            findings.extend((asked.len() + own.len() > 0).then_some(unchecked));
            return Ok(Vec::new());
        }
        let (mut parsed, mut sources) = (Vec::new(), Vec::new());
        let mut is_fairness_known = true;
        for (stated, source) in
            asked.iter().map(|it| (it, None)).chain(own.iter().map(|it| (it, Some(it))))
        {
            match stated.parse(model, &self.limits) {
                Ok(formula) => {
                    parsed.push(formula);
                    sources.extend((stated.section != Section::Fairness).then_some(source));
                }
                // The formula may have been meant for a flow that is broken, whose error comes first.
                Err(error)
                    if source.is_some()
                        || (self.first_error().is_some() && self.chosen.is_none()) =>
                {
                    is_fairness_known &= stated.section != Section::Fairness;
                    findings.push(self.unchecked(subject, source, error)?);
                }
                Err(mut error) => {
                    if self.roots().count() > 1 {
                        error.message +=
                            " (a formula is checked on every root flow; choose one with --only ID)";
                    }
                    return Err(error);
                }
            }
        }
        let queries = queries(parsed).0.into_iter().zip(sources).filter(|_| is_fairness_known);
        Ok(queries.map(|(query, source)| Job::Verify(subject, model, query, source)).collect())
    }

    /// `reported` counts the size of the counterexamples so far.
    fn run(&self, job: &Job, reported: &AtomicUsize) -> Result<(Vec<Finding>, Option<Verdict>)> {
        match *job {
            Job::Explore(subject, model) => {
                let findings = lint::explored(&subject.family.flows[0], model, &self.limits);
                Ok((
                    findings.or_else(|error| Ok(vec![self.unchecked(subject, None, error)?]))?,
                    None,
                ))
            }
            Job::Verify(subject, model, ref query, source) => {
                let verdict = match check::verdict(model, query, &self.limits) {
                    Ok(verdict) => verdict,
                    Err(error) if source.is_none() => return Err(error),
                    Err(error) => return Ok((vec![self.unchecked(subject, source, error)?], None)),
                };
                let steps = verdict.counterexample.iter().flatten();
                let size = steps.map(|step| STEP_SIZE + step.set.len()).sum();
                if reported.fetch_add(size, Ordering::Relaxed) + size > self.limits.size {
                    return Err(Error::new("the counterexamples are too long to report"));
                }
                Ok((Vec::new(), Some(verdict)))
            }
        }
    }

    /// Makes a finding of what went wrong with one flow, so that the others are still checked.
    fn unchecked(
        &self,
        subject: &Subject,
        formula: Option<&Stated>,
        error: Error,
    ) -> Result<Finding> {
        on_time(self.limits.deadline)?;
        let flow = &*subject.family.flows[0];
        let place = error.place.as_ref().or(formula.and_then(|stated| stated.place.as_ref()));
        let finding = Finding::new(Rule::BadInput, place.unwrap_or(&flow.place), error.message);
        Ok(if formula.is_some() { finding.within(flow) } else { finding })
    }

    fn roots(&self) -> impl Iterator<Item = &Subject> {
        self.subjects.iter().filter(|subject| subject.is_root)
    }

    /// The one root. An abstract flow counts where it is the only flow.
    fn root(&self) -> Result<usize> {
        // The broken flow may be the root, and the flows that it calls would then pass for it.
        if let Some(error) = self.first_error().filter(|_| self.chosen.is_none()) {
            return Err(error);
        }
        let is_alone = self.subjects.len() == 1 && self.chosen.is_none();
        let roots = (0..self.subjects.len()).filter(|&at| self.subjects[at].is_root || is_alone);
        match *Vec::from_iter(roots).as_slice() {
            [root] => self.subjects[root].family.broken.clone().map_or(Ok(root), Err),
            [] => Err(self.no_root()),
            _ => {
                let ids =
                    listed(self.roots().map(|it| format!("`{}`", it.family.flows[0].id)), "and");
                Err(Error::new(format!("{ids} are separate flows; choose one with --only ID")))
            }
        }
    }

    /// The first reason why a flow could not be read or put together.
    fn first_error(&self) -> Option<Error> {
        self.findings.iter().find_map(Finding::as_error)
    }

    fn no_root(&self) -> Error {
        let of_chosen = self.findings.iter().filter(|finding| {
            finding.children.iter().any(|child| Some(&child.file) == self.chosen.as_ref())
        });
        let error = of_chosen.filter_map(Finding::as_error).next().or_else(|| self.first_error());
        error.unwrap_or_else(|| {
            Error::new("no flow here can start: each is abstract, or is part of another")
        })
    }
}
