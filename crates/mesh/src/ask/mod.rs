//! Asks a fleet a question: runs one program on every node, and gathers what each printed.
//!
//! The protocol is `java/ask`. This is its application, and it uses a node as any other could.

mod answer;
mod program;
mod tally;
mod upload;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use skep_run::Runner;

use crate::fleet::Fleet;
use crate::key::random;
use crate::{Client, Error, Grants, Name, SecretKey, Session, Token};
pub use answer::{Answer, Counts};
pub use program::Program;
use tally::Tally;
#[cfg(any(feature = "fuzzing", clippy))]
pub(crate) use tally::fuzz;

pub struct Question {
    pub program: Program,
    pub args: Vec<String>,
    pub grants: Grants,
    /// How long the program may run on each node.
    pub time: Duration,
    /// How long to go on when nothing arrives, beyond the program's time.
    pub wait: Duration,
    /// The token's lifetime, in which all answers must have arrived.
    pub lifetime: Duration,
    /// The JDK that compiles the program.
    pub java: Option<PathBuf>,
}

/// How often the local node is looked at while nothing arrives.
const IDLE_CHECK: Duration = Duration::from_secs(1);

impl Question {
    /// Gives `hear` one answer for each node that is known of: first those of the nodes that ran
    /// the program, as they arrive, then the refusals, and then the nodes that did not answer.
    pub fn ask(
        &self,
        skep: &Runner,
        node: &Client,
        key: &SecretKey,
        mut hear: impl FnMut(&Answer) -> Result<(), Error>,
    ) -> Result<Counts, Error> {
        if self.time.is_zero() || self.time >= self.lifetime {
            let why = "the program's time must be above 0, and below the token's lifetime";
            return Err(Error::Invalid(why.into()));
        }
        let name: Name = format!("ask.{}", hex::encode(random::<6>())).parse()?;
        let jar =
            self.program.pack(skep, name.clone(), &self.args, self.time, self.java.clone())?;
        let mut grants = Grants { once: true, ..self.grants.clone() };
        grants.facts.extend(self.program.fact());
        let token = Token::sign(&jar, key, self.lifetime, &grants)?;
        let (own, session) = (node.status()?, node.session(&name, b"")?);
        let (mut counts, mut names) = (Counts::default(), BTreeSet::new());
        let mut tell = |mut answer: Answer| {
            answer.is_namesake = !names.insert(answer.node.clone());
            counts.add(&answer);
            hear(&answer)
        };
        let tally = thread::scope(|scope| {
            let ((heard, pieces), (answered, answers)) = (mpsc::channel(), mpsc::channel());
            let (session, name) = (&session, &name);
            scope.spawn(move || listen(session, &heard));
            // Nodes are served on a thread of their own, so that slow output delays none of them.
            let gathering = scope.spawn(move || {
                let mut tally = Tally::new(own.key, own.name);
                let gathered = node.inject(&jar, &token).and_then(|()| {
                    self.gather(&mut tally, (node, name), session, &pieces, &answered)
                });
                session.close();
                gathered.map(|()| tally)
            });
            let told = answers.into_iter().try_for_each(&mut tell).inspect_err(|_| session.close());
            told.and(gathering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        // The question does not pass a node that refuses it or is cut off. A survey knows who is beyond.
        let survey = node.fleet();
        let known = survey.iter().flat_map(Fleet::names);
        tally.conclude(known).into_iter().try_for_each(tell)?;
        survey.map(|_| counts).map_err(Error::doing("tell whether there are other nodes"))
    }

    /// Returns when no answer is awaited, or none can come any more.
    fn gather(
        &self,
        tally: &mut Tally,
        (node, name): (&Client, &Name),
        session: &Session,
        pieces: &Receiver<Vec<u8>>,
        answered: &Sender<Answer>,
    ) -> Result<(), Error> {
        let began = Instant::now();
        let is_late = |tally: &Tally| {
            tally.quiet_for() > self.time + self.wait || began.elapsed() >= self.lifetime
        };
        loop {
            match pieces.recv_timeout(IDLE_CHECK) {
                Ok(piece) => {
                    // All that has come is taken before asking who is left, which takes longer.
                    for piece in [piece].into_iter().chain(pieces.try_iter()) {
                        tally
                            .take(&piece)
                            .into_iter()
                            .for_each(|answer| drop(answered.send(answer)));
                    }
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Failed("the node has stopped".into()));
                }
                Err(RecvTimeoutError::Timeout) => {
                    if node.status()?.protocols.iter().all(|protocol| protocol.name != *name) {
                        tally.cut_short("the question ended on the asking node first; see its log");
                        return Ok(());
                    }
                }
            }
            if tally.is_complete() || is_late(tally) {
                return Ok(());
            }
            tally.responses().iter().try_for_each(|response| session.send(response))?;
        }
    }
}

fn listen(session: &Session, heard: &Sender<Vec<u8>>) {
    loop {
        match session.receive() {
            Ok(Some(piece)) => drop(heard.send(piece)),
            // A piece that gets no response is sent again.
            Err(Error::Lost(_)) => {}
            Ok(None) | Err(_) => return,
        }
    }
}
