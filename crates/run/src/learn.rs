//! Runs trusted code with everything granted, and finds the policy under which that run passes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use skep_gate::Gate;
use skep_jail::view::{TMP, WORK, is_reserved};
use skep_policy::{Grants, Policy};

use crate::{Io, Job, Options, Report, Runner, Target, gate, programs};

pub struct Learnt {
    pub report: Report,
    /// The job's own policy with what the run used, or `None` if the guest did not run.
    pub policy: Option<Policy>,
}

impl Runner {
    /// **This does not confine.** The guest can change any file, and reach any host, that its user can.
    pub fn learn(&self, job: &Job, io: Io, options: gate::Options) -> Learnt {
        let mut free = job.clone();
        if let Target::Path(name) = &job.target
            && is_program(name, &job.options)
        {
            free.target = Target::Program(name.clone());
        }
        let everything = &mut free.options.policy.grants;
        everything.write.push("/".into());
        // Under root, a grant of its own lends the rights of whoever owns the launch directory.
        everything
            .write
            .extend(job.options.launch_directory.clone().filter(|start| !is_reserved(start)));
        everything.exec.extend(["/", TMP, WORK].map(Into::into));
        // The limit is kept by watching the granted folders, which here hold everyone's files.
        free.options.policy.limits.disk.get_or_insert(1 << 40);
        let finished = self.run_through(
            &free,
            io,
            &Gate::new(&free.options.policy, gate::Options { learn: true, ..options }),
        );

        let policy = finished.observed.map(|observed| {
            let start =
                job.options.launch_directory.as_deref().and_then(|start| start.canonicalize().ok());
            let Grants { read, write, exec, native, env: _, list, net, listen } =
                observed.grants(start.as_deref());
            let mut policy = job.options.policy.clone();
            let grants = &mut policy.grants;
            for (given, used) in [
                (&mut grants.read, read),
                (&mut grants.write, write),
                (&mut grants.native, native),
                (&mut grants.list, list),
            ] {
                given.iter_mut().for_each(|path| *path = job.options.absolute(path));
                add(given, used);
            }
            grants
                .exec
                .iter_mut()
                .for_each(|path| *path = crate::plan::program(&job.options, path));
            add(&mut grants.exec, exec);
            // The libraries of a program come with its grant.
            let brought = skep_jail::view::loader::libraries(
                grants.exec.iter().chain(&grants.native).cloned(),
            );
            let brought: Vec<_> =
                brought.iter().filter_map(|path| path.canonicalize().ok()).collect();
            grants
                .native
                .retain(|path| !path.canonicalize().is_ok_and(|path| brought.contains(&path)));
            add(&mut grants.net, net);
            let is_new = |port| grants.listen.iter().all(|given| given.0.port() != port);
            let listen = listen.into_iter().filter(|used| is_new(used.0.port())).collect();
            add(&mut grants.listen, listen);
            policy
        });
        Learnt { report: finished.report, policy }
    }
}

/// Whether the target is one for `skep exec`, and not code for `skep run`.
fn is_program(name: &Path, options: &Options) -> bool {
    let path = options.absolute(name);
    if !path.exists() {
        return programs::on_path(name).is_some();
    }
    let mut magic = [0; 4];
    let _ = File::open(&path).and_then(|mut file| file.read_exact(&mut magic));
    let is_java = name.extension().is_some_and(|it| it == "java" || it == "jar");
    !is_java && programs::is_program(&path) && (magic == *b"\x7fELF" || magic.starts_with(b"#!"))
}

fn add<T: PartialEq>(given: &mut Vec<T>, mut used: Vec<T>) {
    used.retain(|item| !given.contains(item));
    given.extend(used);
}
