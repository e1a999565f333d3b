//! Compiles sources in a cell. A compiler reads the guest's text, so it is not trusted.

mod javac_options;
pub(crate) mod kotlin;
mod reply;
mod request;

use std::time::{Duration, Instant};

use skep_jail::Plan;
use skep_jvm::{Entry, Launch, Role, Spec, archive};
use skep_keeper::{Budget, Cell, Streams};
use skep_policy::Limits;
use skep_text::units;

use crate::folders::{cache_folder, make_private};
use crate::tenant::Tenant;
use crate::{Code, Control, Error, Input, Options, Remedy, Runner, Source, java};
pub use reply::Compiled;
pub(crate) use reply::Failure;
use request::Request;

/// The least in which javac compiles a small program.
const MIN_MEMORY: u64 = 128 << 20;
const MAX_REPLY_BYTES: u64 = 256 << 20;
/// The limit is on CPU time, so that a busy machine fails no source. A compiler that has waited so
/// many times as long, and [`LEAST_PATIENCE`], has been starved or has hung.
const PATIENCE: u32 = 4;
const LEAST_PATIENCE: Duration = Duration::from_secs(120);

impl Runner {
    /// Compiles `sources` against the options' libraries and `class_path`.
    ///
    /// [`Error::Compile`] is always a fault of the sources or of `class_path`. Options or libraries
    /// with which right sources would fail too are [`Error::Usage`].
    pub fn compile(
        &self,
        sources: &[Source],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Error> {
        self.compile_in_stages(&[sources.iter().collect()], class_path, options, control)
    }

    /// Each stage sees the classes of those before it, and nothing of those after it.
    pub fn compile_in_stages(
        &self,
        stages: &[Vec<&Source>],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Error> {
        self.try_compiling(stages, class_path, options, control).map_err(Error::from)
    }

    /// Puts a question about `sources` to javac's trees, as `skep.compiler.outline.Outline` takes
    /// it. Returns the answer, and whether the cell was warm.
    pub fn outline(
        &self,
        sources: &[&Source],
        question: &[String],
        options: &Options,
        control: &Control,
    ) -> Result<(Vec<u8>, bool), Error> {
        let stages = [sources.to_vec()];
        let mut answer = self.consult(&stages, question, &Code::default(), options, control)?;
        Ok((answer.classes.pop().unwrap_or_default().1, answer.warm))
    }

    /// The same, and tells a compiler that ran out of time from other errors in the sources.
    pub(crate) fn try_compiling(
        &self,
        stages: &[Vec<&Source>],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Failure> {
        self.consult(stages, &[], class_path, options, control)
    }

    /// With no question, it compiles.
    fn consult(
        &self,
        stages: &[Vec<&Source>],
        question: &[String],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Failure> {
        let words = javac_options::check(&options.java.javac_options)?;
        let mut request = Request::new(&words, stages)?;
        question.iter().for_each(|word| request.add("question", word));
        request.may_reuse = javac_options::allow_reuse(&words);
        self.compile_by(compiler(options)?, request, class_path, options, control)
    }

    /// Java sources among `sources` are only read. `words` are the options for `kotlinc`.
    pub(crate) fn compile_kotlin(
        &self,
        sources: &[Source],
        words: &[String],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Failure> {
        let request = Request::new(&kotlin::check_options(words)?, &[sources.iter().collect()])?;
        self.compile_by(kotlin_compiler(options)?, request, class_path, options, control)
    }

    /// Returns once the templates that compile and run Kotlin with these options are ready.
    pub fn warm_kotlin(&self, options: &Options) -> Result<(), Error> {
        let (spec, plan) = kotlin_compiler(options)?;
        self.warm_tenant(&Tenant::Jvm(spec), &plan)?;
        let mut options = options.clone();
        options.java.libs.insert(0, kotlin::find()?.library());
        let plan = self.plan(&options)?;
        self.warm_tenant(&Tenant::Jvm(java::Java::new(&options, &plan)?.spec), &plan)
    }

    /// A compiler that stays may be short of memory for what earlier jobs left. That is no fault of
    /// these sources, so a new one decides.
    fn compile_by(
        &self,
        (spec, mut plan): (Spec, Plan),
        request: Request,
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Failure> {
        // A cell that is given a guest's files serves no other job.
        if !class_path.parts.is_empty() || options.cold {
            plan.resident = None;
            return self.compile_once((spec, plan), request, class_path, options, control);
        }
        let resident = (spec.clone(), plan.clone());
        match self.compile_once(resident, request.clone(), class_path, options, control) {
            Err(Failure::Other(error)) if error.remedy() == Some(Remedy::RaiseCompileMemory) => {
                plan.resident = None;
                self.compile_once((spec, plan), request, class_path, options, control)
            }
            compiled => compiled,
        }
    }

    fn compile_once(
        &self,
        (spec, plan): (Spec, Plan),
        mut request: Request,
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Failure> {
        let (started, role) = (Instant::now(), spec.role);
        // The Kotlin compiler's own jar is no library of the sources.
        let libs = spec.libs.iter().skip(usize::from(role == Role::Kotlin));
        let libs: Vec<_> = libs.map(|lib| lib.to_string_lossy().into_owned()).collect();
        let mut cell = self.claim(&Tenant::Jvm(spec), &plan, control, options.cold, false)?;
        if !class_path.parts.is_empty() {
            request.add("class-path", &[libs, class_path.install(&cell.code)?].concat().join(":"));
        } else if cell.is_warm && request.may_reuse {
            request.add("reuse", "");
        }
        let limits = &options.policy.limits;
        let reply = ask(&mut cell, role, request, limits)?;
        let (verdict, cold_reason) = (reply::read(&reply, limits), cell.cold_reason.clone());
        if plan.resident.is_some() && reply::leaves_compiler_sound(&reply) {
            cell.keep();
        }
        let (warm, took) = (cold_reason.is_none(), started.elapsed());
        Ok(Compiled { warm, cold_reason, took, ..verdict? })
    }
}

/// Leaves archives on disk with which the compilers start sooner when they are cold.
pub fn make_archives(options: &Options, with_kotlin: bool) -> Result<(), Error> {
    // A JRE has no javac.
    let javac = compiler(options).ok();
    let kotlinc = with_kotlin.then(|| kotlin_compiler(options)).transpose()?;
    for (spec, _) in javac.into_iter().chain(kotlinc) {
        let made = cache_folder().map_or(Ok(()), |folder| make_private(&folder));
        made.and_then(|()| archive::make(&spec))
            .map_err(Error::doing("make an archive of classes"))?;
    }
    Ok(())
}

fn compilers_cell(options: &Options) -> Result<Plan, Error> {
    let memory = options.policy.limits.compile_memory();
    if memory < MIN_MEMORY {
        let least = units::show_size(MIN_MEMORY);
        return Err(Error::Usage(format!("the compiler needs at least --compile-memory {least}")));
    }
    Ok(Plan {
        memory,
        isolation: options.isolation,
        is_followed: true,
        resident: Some(options.owner.clone()),
        ..Plan::default()
    })
}

fn kotlin_compiler(options: &Options) -> Result<(Spec, Plan), Error> {
    // It reads and writes files, where javac keeps all in memory.
    let plan = Plan { disk: 2 * MAX_REPLY_BYTES, ..compilers_cell(options)? };
    Ok((kotlin::spec(&kotlin::find()?, options, &plan)?, plan))
}

/// The JVM and the cell of javac for these options.
pub(crate) fn compiler(options: &Options) -> Result<(Spec, Plan), Error> {
    let plan = compilers_cell(options)?;
    let spec = java::spec(options, Role::Compile, &plan)?;
    if !spec.jdk.has_compiler() {
        let home = spec.jdk.home;
        let problem = format!("{home:?} is a JRE, which cannot compile");
        return Err(Error::Unmet(problem, Remedy::InstallJdk));
    }
    Ok((spec, plan))
}

/// Refuses options with which nothing could be compiled, as far as that shows without a compiler.
pub(crate) fn vet(options: &Options) -> Result<(), Error> {
    javac_options::check(&options.java.javac_options).map(drop)
}

/// Sends a compiler's cell one request, and returns its reply.
fn ask(cell: &mut Cell, role: Role, request: Request, limits: &Limits) -> Result<Vec<u8>, Failure> {
    let (request, mut reply, mut errors) = (request.into_bytes(), Vec::new(), Vec::new());
    let streams = Streams {
        input: Input::Bytes(&request),
        output: &mut reply,
        errors: &mut errors,
        limit: Some(MAX_REPLY_BYTES),
    };
    let cpu = limits.compile_time();
    let time = cpu.saturating_mul(PATIENCE).max(LEAST_PATIENCE);
    let launch = Launch::new(Entry::Class(role.main_class().into()));
    let outcome = cell
        .run(&launch, &[], Budget { time: Some(time), cpu: Some(cpu) }, streams)
        .map_err(Error::from)?;
    reply::check_ending(&outcome.ending, &errors, limits)?;
    Ok(reply)
}
