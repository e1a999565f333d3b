//! A job that runs in the background while its caller talks to it.

use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use skep_channel::{Channel, End};
use skep_gate::Gate;

use crate::{Control, Error, Finished, Io, Job, Role, Runner};

/// A running job. Dropping this kills it.
pub struct Session {
    control: Control,
    supervisor: Option<JoinHandle<Finished>>,
    /// Nothing is sent. Its sender is dropped when the job has ended.
    running: Mutex<mpsc::Receiver<()>>,
}

impl Runner {
    /// Starts [`run_as`](Self::run_as) on a thread of its own, and returns the near end of its
    /// channel, which takes no frame longer than `frame_limit`. Frames may be sent at once. If the
    /// job does not start, the channel is closed and the report says why.
    pub fn start(
        &self,
        job: Job,
        role: Role,
        frame_limit: usize,
        output: impl Write + Send + 'static,
        errors: impl Write + Send + 'static,
    ) -> Result<(Session, Channel), Error> {
        let (channel, end) = Channel::pair(frame_limit).map_err(Error::doing("make a channel"))?;
        let gate = Gate::new(&job.options.policy, Default::default());
        Ok((self.start_through(job, role, end, output, errors, gate)?, channel))
    }

    /// As [`start`](Self::start), with a channel and a gate that were made for this job.
    pub fn start_through(
        &self,
        mut job: Job,
        role: Role,
        channel: End,
        mut output: impl Write + Send + 'static,
        mut errors: impl Write + Send + 'static,
        gate: Arc<Gate>,
    ) -> Result<Session, Error> {
        let control = job.control.take().map_or_else(Control::new, Ok);
        let control = job.control.insert(control.map_err(Error::doing("make a pipe"))?).clone();
        let skep = self.clone();
        let (sender, running) = mpsc::channel();
        let supervise = move || {
            let _sender = sender;
            // A session may run for days, and its caller decides what to keep of its output.
            let io = Io { default_limit: None, ..Io::new(&mut output, &mut errors) };
            skep.run_as(&job, role, Some(channel), io, &gate)
        };
        let supervisor =
            std::thread::Builder::new().name("skep-supervisor".into()).spawn(supervise);
        Ok(Session {
            control,
            running: running.into(),
            supervisor: Some(supervisor.map_err(Error::doing("start a thread"))?),
        })
    }
}

impl Session {
    /// The way to signal or kill the job, from any thread.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Waits for the job to end, and kills it if that takes longer than `grace`.
    pub fn wait_at_most(mut self, grace: Duration) -> Finished {
        let waited = self.running.get_mut().ok().map(|running| running.recv_timeout(grace));
        if waited != Some(Err(mpsc::RecvTimeoutError::Disconnected)) {
            self.control.kill();
        }
        self.wait()
    }

    /// Waits for the job to end.
    pub fn wait(mut self) -> Finished {
        let supervisor = self.supervisor.take().expect("only dropping takes it otherwise");
        supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(supervisor) = self.supervisor.take() {
            self.control.kill();
            let _ = supervisor.join();
        }
    }
}
