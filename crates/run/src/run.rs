//! The one path of every job: compile, admit, claim a cell, supervise, report.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use skep_channel::End;
use skep_gate::{Denial, Gate, Moment, Observed};
use skep_jail::files::Folder;
use skep_jail::view::{CODE, INPUT_FILE, WORK};
use skep_jail::{Grant, Note, Plan, Rights, program};
use skep_jvm::{Entry, Launch, Notes, Purpose, Role};
use skep_keeper::{Budget, Cell, Limit, Streams};

use crate::admit::admit;
use crate::code::{self, Loaded, Loader};
use crate::first_bytes::FirstBytes;
use crate::java::Java;
use crate::report::milliseconds;
use crate::tenant::Tenant;
use crate::{
    Code, Compilation, Control, Error, Input, Io, Job, Main, Options, Part, Project, Report,
    Runner, Status, Target, compile, gated, plan, work,
};

pub struct Finished {
    pub report: Report,
    /// The work directory, if the job asked to keep it and its guest ran.
    pub work: Option<Folder>,
    /// The job's first events, if its gate was asked to keep them.
    pub timeline: Vec<Moment>,
    /// What the compiler said, if the target was a project that has one.
    pub compilation: Option<Compilation>,
    pub(crate) observed: Option<Observed>,
    pub(crate) rewindable: Option<Rewindable>,
}

/// A cell that has loaded a job's code, and can run it on input after input.
pub(crate) struct Rewindable {
    pub cell: Cell,
    pub input: File,
}

/// A job whose guest did not run.
impl From<Error> for Finished {
    fn from(error: Error) -> Self {
        Report::from(error).into()
    }
}

impl From<Report> for Finished {
    fn from(report: Report) -> Self {
        Self {
            report,
            rewindable: None,
            work: None,
            timeline: Vec::new(),
            compilation: None,
            observed: None,
        }
    }
}

impl Runner {
    /// Runs a job to its end. Whatever goes wrong is in the report.
    pub fn run(&self, job: &Job, io: Io) -> Finished {
        self.run_through(job, io, &Gate::new(&job.options.policy, Default::default()))
    }

    /// As [`run`](Self::run), with a gate that was made for this job's policy and serves no other.
    pub fn run_through(&self, job: &Job, io: Io, gate: &Arc<Gate>) -> Finished {
        self.run_as(job, Role::Run, None, io, gate)
    }

    /// Runs a job in a JVM of the given role, whose own main method starts, and which finds the
    /// far end of `channel` as `Channel.ROLE`. The channel is closed when this returns.
    pub fn run_as(
        &self,
        job: &Job,
        role: Role,
        channel: Option<End>,
        io: Io,
        gate: &Arc<Gate>,
    ) -> Finished {
        self.run_or_load(job, role, channel, io, gate, false)
    }

    /// Takes a Java job up to its main method, in a cell that can be rewound to there.
    pub(crate) fn load(&self, job: &Job) -> Finished {
        let (mut output, mut errors) = (io::sink(), io::sink());
        // If the JVM prints anything by then, a fresh cell's output would hold that too.
        let mut job = job.clone();
        job.options.policy.limits.output = Some(0);
        let io = Io { input: Input::Bytes(b"\n"), ..Io::new(&mut output, &mut errors) };
        let gate = Gate::new(&job.options.policy, Default::default());
        self.run_or_load(&job, Role::Run, None, io, &gate, true)
    }

    fn run_or_load(
        &self,
        job: &Job,
        role: Role,
        channel: Option<End>,
        io: Io,
        gate: &Arc<Gate>,
        rewinds: bool,
    ) -> Finished {
        let channels = Vec::from_iter(channel.map(|end| (Purpose::Role, end)));
        let (mut notes, mut denials) = (Vec::new(), Vec::new());
        let control =
            job.control.clone().map_or_else(Control::new, Ok).map_err(Error::doing("make a pipe"));
        let finished = control.and_then(|control| {
            let mut run = Run {
                skep: self,
                job,
                gate,
                probes: Vec::new(),
                control,
                io,
                notes: &mut notes,
                denials: &mut denials,
                compiled: None,
                role,
                channels,
                rewinds,
                input: None,
            };
            match run.project()? {
                Some(project) => run.build_and_run(&project),
                None => run.built(),
            }
        });
        let mut finished = finished.unwrap_or_else(Finished::from);
        notes.extend(denials.iter().map(Denial::to_string));
        finished.report.denials.splice(..0, denials);
        finished.report.notes = notes;
        finished
    }

    /// Says what would fail every Java job with these options: a missing JDK, library or grant.
    pub fn vet(&self, options: &Options) -> Result<(), Error> {
        compile::vet(options)?;
        Java::new(options, &self.plan(options)?).map(drop)
    }

    /// Returns once the templates for these options are ready, each with a spare cell.
    pub fn warm(&self, options: &Options) -> Result<(), Error> {
        self.warm_as(options, Role::Run)
    }

    /// As [`warm`](Self::warm), for jobs that run in the given role.
    pub fn warm_as(&self, options: &Options, role: Role) -> Result<(), Error> {
        let plan = self.plan(options)?;
        let mut java = Java::new(options, &plan)?;
        java.spec.role = role;
        // A node compiles nothing, and runs nothing else.
        if role == Role::Protocol {
            return self.warm_tenant(&Tenant::Jvm(java.spec), &plan);
        }
        let compiler =
            java.spec.jdk.has_compiler().then(|| compile::compiler(options)).transpose()?;
        let tenants = [(Tenant::Program, plan.clone()), (Tenant::Jvm(java.spec), plan)]
            .into_iter()
            .chain(compiler.map(|(spec, plan)| (Tenant::Jvm(spec), plan)));
        std::thread::scope(|scope| {
            let threads: Vec<_> = tenants
                .map(|(tenant, plan)| scope.spawn(move || self.warm_tenant(&tenant, &plan)))
                .collect();
            threads.into_iter().try_for_each(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }
}

struct Run<'r, 'io> {
    skep: &'r Runner,
    job: &'r Job,
    gate: &'r Arc<Gate>,
    /// What the tenant looks for by itself.
    probes: Vec<PathBuf>,
    control: Control,
    io: Io<'io>,
    notes: &'r mut Vec<String>,
    /// Those that come before the gate has a guest to watch.
    denials: &'r mut Vec<Denial>,
    /// How long compiling took, and why it was cold, if it was.
    compiled: Option<(std::time::Duration, Option<String>)>,
    role: Role,
    /// The guest's ends, which go with its job.
    channels: Vec<(Purpose, End)>,
    rewinds: bool,
    /// The file in the cell that holds the input.
    input: Option<File>,
}

impl<'r> Run<'r, '_> {
    /// The target, if it is a project, or a path to one in another language than Java.
    fn project(&mut self) -> Result<Option<Arc<Project>>, Error> {
        let (job, options) = (self.job, &self.job.options);
        let name = match &job.target {
            Target::Project(project) => return Ok(Some(project.clone())),
            Target::Path(name) if self.role == Role::Run => name,
            _ => return Ok(None),
        };
        let mut loader = Loader::new(self.skep, options, self.notes);
        let Some(mut project) = code::project(name, &options.absolute(name), &mut loader)? else {
            return Ok(None);
        };
        gated::check_secrets(job)?;
        if job.require_return || !job.class_path.is_empty() || !options.policy.deny_code.is_empty()
        {
            let what = "--class-path, --require-return and denials of code";
            return Err(Error::Usage(format!("{what} are for Java, and {name:?} is not")));
        }
        project.entry.clone_from(&job.main_class);
        Ok(Some(project.into()))
    }

    fn build_and_run(&mut self, project: &Project) -> Result<Finished, Error> {
        let built = self.skep.build(project, &self.job.options, &self.control)?;
        let compilation = built.compilation.clone();
        let finished = built.job(self.job.clone()).and_then(|job| {
            if self.control.is_killed() {
                return Err(Error::Interrupted(9));
            }
            let mut run = Run {
                job: &job,
                probes: Vec::new(),
                control: self.control.clone(),
                io: Io { output: self.io.output, errors: self.io.errors, ..self.io },
                notes: self.notes,
                denials: self.denials,
                compiled: compilation.as_ref().map(|done| {
                    (
                        done.took,
                        (!done.warm).then(|| "its compiler's template was not ready".into()),
                    )
                }),
                channels: std::mem::take(&mut self.channels),
                input: None,
                ..*self
            };
            run.built()
        });
        let mut finished = finished.unwrap_or_else(Finished::from);
        finished.report.compile_ms = compilation.as_ref().map(|done| milliseconds(done.took));
        Ok(Finished { compilation, ..finished })
    }

    /// Runs a target that needs no other build than javac's.
    fn built(&mut self) -> Result<Finished, Error> {
        match &self.job.target {
            Target::Program(name) => self.program(name),
            _ => self.java(),
        }
    }

    fn java(&mut self) -> Result<Finished, Error> {
        let (job, options) = (self.job, &self.job.options);
        let plan = self.plan()?;
        let mut java = Java::new(options, &plan)?;
        java.spec.role = self.role;
        let (code, file_stem) = self.code()?;
        let (main_class, is_in_manifest) = match (&job.target, &job.main_class) {
            _ if self.role != Role::Run => (self.role.main_class().into(), false),
            (Target::Class(name), _) | (_, Some(name)) => (name.replace('/', "."), false),
            _ => match code.manifest_main_class() {
                Some(name) => (name, true),
                None => (code.find_main_class(file_stem.as_deref())?, false),
            },
        };
        let is_platform = ["java.", "jdk.", "sun.", "com.sun."]
            .iter()
            .any(|prefix| main_class.starts_with(prefix));
        if self.role == Role::Run
            && !is_in_manifest
            && !is_platform
            && java.spec.libs.is_empty()
            && !code.has_class(&main_class)
        {
            return Err(Error::NotFound(format!(
                "the class {main_class:?} is not on the class path"
            )));
        }
        let admitted = admit(&code, &main_class, &java.spec, &options.policy)?;
        self.notes.extend_from_slice(&admitted.notes);
        if !options.policy.rules.calls.is_empty() {
            self.channels
                .push((Purpose::Events, crate::calls::listen(self.gate, &options.policy.rules)?));
        }

        let text = |text: &std::ffi::OsString| text.to_string_lossy().into_owned();
        let env = plan::environment(options)?
            .iter()
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        let full_exit =
            java.spec.obstacle_to_forking().is_some() || !options.policy.grants.native.is_empty();

        self.probes.extend(gated::JAVA_PROBES.map(PathBuf::from));
        java.spec.own_property.clone_from(&admitted.own_property);
        let cell = self.claim(&Tenant::Jvm(java.spec), &plan)?;
        let class_path = admitted.code().install(&cell.code)?;
        let launch = Launch {
            entry: if is_in_manifest {
                Entry::Jar(class_path[0].clone())
            } else {
                Entry::Class(main_class)
            },
            class_path,
            args: job.args.iter().map(text).collect(),
            properties: java.properties,
            env,
            merge_streams: self.io.merge,
            input: self.input_file(&cell)?,
            full_exit,
            rewinds: self.rewinds,
            channels: self.channels.iter().map(|(purpose, _)| *purpose).collect(),
        };
        // In a warm cell the JVM has started, and only the guest could say otherwise.
        let is_cold = !cell.is_warm;
        self.supervise(cell, &launch, |report, notes, errors| {
            let mut notes = Notes::of(notes);
            notes.failed_to_boot &= is_cold;
            let failed_to_boot = notes.failed_to_boot;
            judge_java(report, notes, job);
            // No guest has run, so these are the JVM's own words. A grader shows them nowhere else.
            if let Some(message) = report.message.as_mut().filter(|_| failed_to_boot) {
                let said = String::from_utf8_lossy(errors);
                message.extend(said.lines().take(2).map(|line| format!("\n{line}")));
            }
        })
    }

    fn program(&mut self, name: &Path) -> Result<Finished, Error> {
        let (mut plan, options) = (self.plan()?, &self.job.options);
        let program = crate::programs::on_path(name).unwrap_or_else(|| options.absolute(name));
        let path = if program.starts_with(WORK) { Path::new(WORK) } else { &program };
        if path == program {
            program.metadata().map_err(Error::reading(name))?;
            if !crate::programs::is_program(&program) {
                return Err(Error::Rejected(format!("{name:?} is not an executable file")));
            }
        }
        plan.grants.push(Grant::new(path.into(), Rights::EXEC)?);
        let cell = self.claim(&Tenant::Program, &plan)?;
        // A rule that kills must do so at once.
        if self.job.interrupts_first && !self.gate.is_judged() {
            cell.interrupt_first();
        }
        let command = program::Command {
            program: cell.view.real_path(&program).into(),
            stack: self.job.stack_size,
            args: [name.into()].into_iter().chain(self.job.args.iter().cloned()).collect(),
            env: plan::environment(options)?,
            merge_streams: self.io.merge,
            input: self.input_file(&cell)?,
        };
        self.supervise(cell, &command, |report, notes, _| {
            if let Some(note) = notes.iter().find(|note| note.kind == Note::NOT_STARTED) {
                let cause = io::Error::from_raw_os_error(note.value.into());
                report.fail(Status::Rejected, format!("cannot start {name:?}: {cause}"));
            }
        })
    }

    /// The guest's code, compiled if need be, and the stem of its source file if it has just one.
    fn code(&mut self) -> Result<(Cow<'r, Code>, Option<String>), Error> {
        let (job, options) = (self.job, &self.job.options);
        let mut loader = Loader::new(self.skep, options, self.notes);
        loader.copies_grants = !self.gate.is_judged() && !self.gate.learns();
        let mut loaded = Loaded::default();
        let sources = match &job.target {
            Target::Code(code) if job.class_path.is_empty() && job.provided.is_empty() => {
                return Ok((Cow::Borrowed(code), None));
            }
            Target::Code(code) => {
                loader.parts.clone_from(&code.parts);
                &loaded.sources
            }
            Target::Path(name) => {
                loaded = code::load(name, &options.absolute(name), &mut loader)?;
                &loaded.sources
            }
            Target::Sources(sources) => sources,
            Target::Class(_) | Target::Program(_) | Target::Project(_) => &loaded.sources,
        };
        loader.add_class_path(&job.class_path)?;
        (self.probes, *self.denials) = (loader.probes, loader.denials);
        let mut code = Code { parts: job.provided.iter().cloned().chain(loader.parts).collect() };
        if sources.is_empty() {
            return Ok((Cow::Owned(code), None));
        }
        let compiled = self.skep.compile(sources, &code, options, &self.control)?;
        let cold_reason = compiled.cold_reason.as_ref().map(|why| format!("its compiler: {why}"));
        self.compiled = Some((compiled.took, cold_reason));
        // Whoever passes options to javac may be asking for its warnings.
        if !options.java.javac_options.is_empty() {
            let _ = self.io.errors.write_all(compiled.messages.as_bytes());
        }
        // Classes that lie beside their sources are from an earlier compilation.
        loaded.resources.retain(|(name, _)| !name.ends_with(".class"));
        code.parts
            .insert(0, Part::Files(compiled.classes.into_iter().chain(loaded.resources).collect()));
        let stem = Path::new(&sources[0].name).file_stem().filter(|_| sources.len() == 1);
        Ok((Cow::Owned(code), stem.map(|stem| stem.to_string_lossy().into_owned())))
    }

    fn plan(&self) -> Result<Plan, Error> {
        let job = self.job;
        gated::check_secrets(job)?;
        let mut plan = self.skep.plan(&job.options)?;
        let uses_work = !job.copy_in.is_empty()
            || !job.copy_in_as.is_empty()
            || !job.files.is_empty()
            || self.collects();
        plan.start_private = plan.start.is_some() && uses_work;
        plan.rewinds = self.rewinds;
        gated::fit(&mut plan, self.gate);
        Ok(plan)
    }

    /// Programs that were written for judges map their input, or read it in one call. So input that
    /// is at hand is a file, beside the code, where it can be neither changed nor run.
    fn input_file(&mut self, cell: &Cell) -> Result<Option<PathBuf>, Error> {
        let create = || cell.code.create(INPUT_FILE.as_ref(), 0o644);
        let written = match (&self.job.input_file, self.io.input) {
            (Some(path), _) => {
                let mut input = File::open(path).map_err(Error::reading(path))?;
                create().and_then(|mut file| io::copy(&mut input, &mut file).map(|_| file))
            }
            (None, Input::Bytes(bytes @ [_, ..])) => {
                create().and_then(|mut file| file.write_all(bytes).map(|()| file))
            }
            (None, _) => return Ok(None),
        };
        self.input = Some(written.map_err(Error::doing("copy the input into the cell"))?);
        self.io.input = Input::Empty;
        Ok(Some(Path::new(CODE).join(INPUT_FILE)))
    }

    fn collects(&self) -> bool {
        self.job.copy_out.is_some() || self.job.keep_work
    }

    fn claim(&self, tenant: &Tenant, plan: &Plan) -> Result<Cell, Error> {
        // Whoever reads what the guest wrote must know that it writes no more.
        let thorough = self.collects() || plan.may_write();
        self.skep.claim(tenant, plan, &self.control, self.job.options.cold, thorough)
    }

    /// `judge` amends the report by what the tenant noted, and the start of standard error.
    fn supervise(
        &mut self,
        mut cell: Cell,
        message: &impl Serialize,
        judge: impl FnOnce(&mut Report, &[Note], &[u8]),
    ) -> Result<Finished, Error> {
        let (job, mut limits) = (self.job, self.job.options.policy.limits);
        limits.output = limits.output.or(self.io.default_limit);
        // Found wanting after the run, it would lose the guest's work.
        let destination = job.copy_out.as_ref().map(|named| {
            let opened = self.skep.destination(&job.options, named);
            opened.map_err(|error| Error::Usage(format!("cannot copy out to {named:?}: {error}")))
        });
        let destination = destination.transpose()?;
        let given = self.skep.fill(&cell, job, self.notes)?;
        let mut errors = FirstBytes::of(self.io.errors);
        let streams = Streams {
            input: self.io.input,
            output: self.io.output,
            errors: &mut errors,
            limit: limits.output,
        };
        gated::post(
            &mut cell,
            self.gate,
            &job.options,
            &self.control,
            std::mem::take(&mut self.probes),
        )?;
        job.cpu_share.into_iter().for_each(|share| cell.share_cpu(share, &self.control));
        let ends: Vec<_> = self.channels.iter().flat_map(|(_, end)| end.descriptors()).collect();
        let outcome =
            cell.run(message, &ends, Budget { time: limits.time, cpu: limits.cpu }, streams)?;

        let mut report = Report::of(&outcome, &limits);
        let (took, of_compiler) = self.compiled.take().unzip();
        report.cold_reason =
            cell.cold_reason.as_ref().map(ToString::to_string).or(of_compiler.flatten());
        report.warm = report.cold_reason.is_none();
        report.compile_ms = took.map(milliseconds);
        report.enforced = std::mem::take(&mut cell.enforced);
        judge(&mut report, &outcome.notes, &errors.kept);
        let findings = gated::conclude(self.gate, &mut report, self.notes);
        match destination.map(|to| work::copy_out(&cell, &given, &to, limits.disk(), self.notes)) {
            Some(Err(error)) => report.fail(Status::Error, format!("cannot copy out {error}")),
            None if job.tell_discarded && !job.keep_work => {
                work::note_discarded(&cell, &given, self.notes)
            }
            _ => {}
        }
        let can_run_again = outcome.ending.can_run_again && outcome.ending.limit.is_none();
        let (work, rewindable) = match self.input.take().filter(|_| can_run_again) {
            Some(input) => (None, Some(Rewindable { cell, input })),
            None => (job.keep_work.then_some(cell.work), None),
        };
        Ok(Finished {
            report,
            work,
            rewindable,
            timeline: findings.timeline,
            compilation: None,
            observed: findings.observed,
        })
    }
}

pub(crate) fn judge_java(report: &mut Report, notes: Notes, job: &Job) {
    let ended_by_itself = matches!(report.status, Status::Ok | Status::Exit);
    report.main = notes.main.or((ended_by_itself && !notes.failed_to_boot).then_some(Main::Exited));
    if notes.failed_to_boot && (ended_by_itself || report.status == Status::Signal) {
        report.fail(Status::Error, "the JVM did not start".into());
    } else if notes.out_of_memory {
        report.exceed(Limit::Memory, &job.options.policy.limits);
    } else if job.require_return
        && report.status == Status::Ok
        && report.main != Some(Main::Returned)
    {
        report.fail(Status::Exit, "the guest exited before its main method returned".into());
    }
}
