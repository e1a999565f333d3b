//! The flows that a user gave, compiled, and all that can be done with them.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::formula::{self, Logic, Parsed, Query};
use crate::limits::{Allowance, STACK_BYTES, STEP_SIZE, on_time};
use crate::model::{self, Model};
use crate::read::Resolver;
use crate::report::{Finding, Report, Severity};
use crate::{Error, Limits, Registry, Result, check, draw, lint, smv};
use crate::{Options, Specs};

pub struct Project {
    models: Vec<Model>,
    /// The models that no other given flow inherits from or calls.
    roots: Vec<usize>,
    /// What could be found without exploring a model.
    findings: Vec<Finding>,
    limits: Limits,
}

impl Project {
    pub fn new(registry: Registry, options: Options) -> Result<Self> {
        let mut resolver = Resolver::new(registry, &options.limits);
        let subjects = resolver.subjects();
        let families = subjects.iter().map(|&subject| resolver.family(subject));
        let families = families.collect::<Result<Vec<_>>>()?;
        let mut allowance = Allowance::new(&options.limits);
        let (mut models, mut roots, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        let mut starters = Vec::new();
        for (subject, family) in subjects.into_iter().zip(families) {
            let Some(family) = family else { continue };
            findings.extend(lint::written(&family.flows[0]));
            let used = resolver.used.contains(&subject) || resolver.is_inline(subject);
            starters.extend((!family.flows[0].is_abstract).then_some((family, used)));
        }
        // Of flows that only call each other, the first given is the root.
        let all_used = starters.iter().all(|(_, used)| *used);
        for (family, used) in starters {
            let is_root = !used || (all_used && models.is_empty() && family.calls_itself());
            roots.extend(is_root.then_some(models.len()));
            models.push(model::compile(&family, &options, !is_root, &mut allowance)?);
        }
        findings.append(&mut resolver.findings);
        Ok(Self { models, roots, findings, limits: options.limits })
    }

    /// Finds the defects of every flow, and checks the formulas that it states itself. `specs`
    /// are checked on each root flow.
    pub fn check(&self, specs: &Specs) -> Result<Report> {
        let mut queries = Vec::new();
        let none = Specs::default();
        for (at, model) in self.models.iter().enumerate() {
            let specs = if self.roots.contains(&at) { specs } else { &none };
            queries.extend(
                specs.parse(model, &self.limits)?.0.into_iter().map(|query| (model, query)),
            );
        }
        let broken = self.findings.iter().any(|finding| finding.severity == Severity::Error);
        if self.roots.is_empty() && !broken && specs.ctl.len() + specs.ltl.len() > 0 {
            return Err(self.no_root());
        }
        let reported = AtomicUsize::new(0);
        let outcomes = in_parallel(self.models.len() + queries.len(), &self.limits, |job| {
            let Some((model, query)) =
                job.checked_sub(self.models.len()).map(|index| &queries[index])
            else {
                return Ok((lint::explored(&self.models[job], &self.limits)?, None));
            };
            let verdict = check::verdict(model, query, &self.limits)?;
            let size = verdict
                .counterexample
                .iter()
                .flatten()
                .map(|step| STEP_SIZE + step.set.len())
                .sum();
            if reported.fetch_add(size, Ordering::Relaxed) + size > self.limits.size {
                return Err(Error::new("the counterexamples are too long to report"));
            }
            Ok((Vec::new(), Some(verdict)))
        })?;
        let (findings, verdicts): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        let findings = self.findings.iter().cloned().chain(findings.into_iter().flatten());
        Ok(Report::new(findings.collect(), verdicts.into_iter().flatten().collect()))
    }

    /// The one root flow.
    pub fn model(&self) -> Result<&Model> {
        match *self.roots.as_slice() {
            [root] => Ok(&self.models[root]),
            [] => Err(self.no_root()),
            [first, second, ..] => Err(Error::new(format!(
                "`{}` and `{}` are separate flows; give one",
                self.models[first].id, self.models[second].id
            ))),
        }
    }

    pub fn into_model(mut self) -> Result<Model> {
        self.model()?;
        Ok(self.models.swap_remove(self.roots[0]))
    }

    /// Every root flow, of which there is at least one.
    pub fn into_models(self) -> Result<Vec<Model>> {
        if self.roots.is_empty() {
            return Err(self.no_root());
        }
        let models = self.models.into_iter().enumerate();
        Ok(models.filter(|(at, _)| self.roots.contains(at)).map(|(_, model)| model).collect())
    }

    /// The root flow and the formulas, for NuSMV.
    pub fn smv(&self, specs: &Specs) -> Result<String> {
        let model = self.model()?;
        let (queries, fair) = specs.parse(model, &self.limits)?;
        Ok(smv::write(model, &queries, &fair))
    }

    /// The root flow and its subflows, as SVG.
    pub fn draw(&self) -> Result<String> {
        draw::svg(self.model()?)
    }

    fn no_root(&self) -> Error {
        match self.findings.iter().find(|finding| finding.severity == Severity::Error) {
            Some(finding) => finding.place.error(&finding.message),
            None => Error::new("no flow here can start: each is abstract, or is part of another"),
        }
    }
}

impl Specs {
    pub(crate) fn extend(&mut self, other: &Specs) {
        self.ctl.extend_from_slice(&other.ctl);
        self.ltl.extend_from_slice(&other.ltl);
        self.fair.extend_from_slice(&other.fair);
    }

    /// These formulas and then the model's own, and the fairness constraints that they share.
    fn parse(&self, model: &Model, limits: &Limits) -> Result<(Vec<Query>, Vec<Parsed>)> {
        let mut all = self.clone();
        all.extend(&model.specs);
        let parse = |logic, text| {
            on_time(limits.deadline).and_then(|()| formula::parse(text, logic, model))
        };
        let fair =
            all.fair.iter().map(|text| parse(Logic::Plain, text)).collect::<Result<Vec<_>>>()?;
        let shared: std::sync::Arc<[_]> = fair.iter().map(|fair| fair.formula.clone()).collect();
        let ctl = all.ctl.iter().map(|text| parse(Logic::Ctl, text));
        let parsed = ctl.chain(all.ltl.iter().map(|text| parse(Logic::Ltl, text)));
        let queries = parsed.map(|spec| Ok(Query { spec: spec?, fair: shared.clone() }));
        Ok((queries.collect::<Result<_>>()?, fair))
    }
}

/// Runs the jobs on threads of their own, whose stacks are known to be deep enough.
fn in_parallel<T: Send>(
    count: usize,
    limits: &Limits,
    job: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let results = indices.take_while(|&index| index < count).map(|index| {
            // After a failure, the other threads take no new job.
            job(index)
                .map(|done| (index, done))
                .inspect_err(|_| next.store(count, Ordering::Relaxed))
        });
        results.collect::<Result<Vec<_>>>()
    };
    std::thread::scope(|scope| {
        let spawn =
            |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let workers: Vec<_> = (0..limits.threads.max(1).min(count)).map(spawn).collect();
        let mut done = Vec::new();
        for worker in workers {
            let worker =
                worker.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
            done.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, outcome)| outcome).collect())
    })
}
