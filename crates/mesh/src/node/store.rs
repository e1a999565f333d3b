//! What a node keeps across a restart: revocations, each protocol's latest token, running jars,
//! the tokens that are spent, and the links that its last survey found.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::id::Id;
use super::protocol::Protocol;
use crate::fleet::Peer;
use crate::text::Format;
use crate::token::since_1970;
use crate::{Claims, Error, Hash, Name, PublicKey, Revocation, Token, limits, package};

pub struct Store {
    folder: PathBuf,
    state: RefCell<State>,
    revoked: RefCell<BTreeMap<PublicKey, BTreeSet<Hash>>>,
    /// To a thread that makes each change in turn, so that no capsule waits for the disk.
    changes: mpsc::Sender<Change>,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    format: Format,
    /// In the order in which they came.
    revocations: Vec<Revocation>,
    latest: Vec<Latest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spent: Vec<Spent>,
}

/// A token whose protocol is not to start here again. It is kept until it expires.
#[derive(Serialize, Deserialize)]
struct Spent {
    signer: PublicKey,
    id: Id,
    expires: u64,
    why: String,
}

/// For each node of the fleet, its neighbours.
pub type Roster = BTreeMap<PublicKey, Vec<Peer>>;

#[derive(Serialize, Deserialize)]
struct RosterFile {
    format: Format,
    nodes: Roster,
}

/// It outlives the protocol, so that an older version or a broader, older token cannot be replayed.
#[derive(Serialize, Deserialize)]
struct Latest {
    signer: PublicKey,
    name: Name,
    version: u32,
    issued: u64,
    code: Hash,
    /// There as long as the jar is.
    token: Option<Token>,
}

struct Change {
    path: PathBuf,
    /// Without any, the file is removed.
    content: Option<Vec<u8>>,
    done: oneshot::Sender<Result<(), Error>>,
}

const STATE: &str = "state.json";
const ROSTER: &str = "fleet.json";

impl Store {
    pub fn open(node_folder: &Path, say: fn(&str)) -> Result<Self, Error> {
        let folder = node_folder.join("store");
        let lock = skep_run::make_private(&folder).and_then(|()| File::open(&folder));
        let lock = lock.map_err(Error::at("open", &folder))?;
        lock.try_lock().map_err(|_| {
            Error::Invalid(format!("the node in {node_folder:?} is running already"))
        })?;
        // To start without its revocations would be to run what has been revoked.
        let path = folder.join(STATE);
        let state: State = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => State::default(),
            read => serde_json::from_slice(&read.map_err(Error::at("read", &path))?)
                .map_err(Error::at("read", &path))?,
        };
        let mut revoked = BTreeMap::<_, BTreeSet<_>>::new();
        for revocation in &state.revocations {
            revoked.entry(revocation.signer).or_default().insert(revocation.code);
        }
        let (changes, queue) = mpsc::channel::<Change>();
        let work = move || {
            for Change { path, content, done } in queue {
                let changed =
                    change(&path, content).map_err(Error::doing(&format!("write {path:?}")));
                let _ = done.send(changed.inspect_err(|error| say(&error.to_string())));
            }
        };
        std::thread::Builder::new()
            .name("skep-store".into())
            .spawn(work)
            .map_err(Error::doing("start a thread"))?;
        let store =
            Self { folder, state: state.into(), revoked: revoked.into(), changes, _lock: lock };
        store.sweep();
        Ok(store)
    }

    pub fn is_revoked(&self, signer: PublicKey, code: Hash) -> bool {
        self.revoked.borrow().get(&signer).is_some_and(|codes| codes.contains(&code))
    }

    pub fn revoke(&self, revocation: Revocation) -> Result<(), Error> {
        let mut revoked = self.revoked.borrow_mut();
        let codes = revoked.entry(revocation.signer).or_default();
        if codes.len() >= limits::REVOCATIONS {
            return Error::refused(
                "its signer has used up its revocations; replace the signer's key",
            );
        }
        codes.insert(revocation.code);
        self.state.borrow_mut().revocations.push(revocation);
        Ok(())
    }

    pub fn revocations(&self, skip: usize, take: usize) -> Vec<Revocation> {
        self.state.borrow().revocations[skip..].iter().take(take).cloned().collect()
    }

    pub fn revocation_count(&self) -> usize {
        self.state.borrow().revocations.len()
    }

    pub fn check_is_latest(&self, claims: &Claims) -> Result<(), Error> {
        let state = self.state.borrow();
        let of_signer = || state.latest.iter().filter(|latest| latest.signer == claims.signer);
        let Claims { name, version, issued, .. } = claims;
        let now = since_1970().as_secs();
        let spent = state.spent.iter().filter(|it| it.signer == claims.signer && it.expires > now);
        if spent.count() >= limits::SPENT_TOKENS {
            return Error::refused("its signer has too many spent tokens that have yet to expire");
        }
        match of_signer().find(|latest| latest.name == *name) {
            Some(latest) if latest.version > *version => {
                Error::refused(format!("{name} {version} is older than version {}", latest.version))
            }
            Some(latest) if latest.version == *version && latest.issued > *issued => {
                Error::refused(format!("{name} {version} has been signed again since"))
            }
            None if of_signer().count() >= limits::NAMES => {
                Error::refused("its signer has used up its names")
            }
            // A revocation of it could not be kept.
            _ if self
                .revoked
                .borrow()
                .get(&claims.signer)
                .is_some_and(|all| all.len() >= limits::REVOCATIONS) =>
            {
                Error::refused("its signer has used up its revocations")
            }
            _ => Ok(()),
        }
    }

    pub fn check_is_unspent(&self, id: Id) -> Result<(), Error> {
        match self.state.borrow().spent.iter().find(|spent| spent.id == id) {
            Some(spent) => Error::refused(format!("it has run here and ended: {}", spent.why)),
            None => Ok(()),
        }
    }

    pub fn spend(&self, claims: &Claims, why: &str) {
        let (mut state, id) = (self.state.borrow_mut(), Id::of(claims));
        if let Some(spent) = state.spent.iter_mut().find(|spent| spent.id == id) {
            // A better reason is not worth a write.
            return spent.why = why.into();
        }
        let now = since_1970().as_secs();
        state.spent.retain(|spent| spent.expires > now);
        state.spent.push(Spent {
            signer: claims.signer,
            id,
            expires: claims.expires,
            why: why.into(),
        });
        drop(state);
        self.save_later();
    }

    /// It only adds names to a survey, which writes it anew, so one that cannot be read is empty.
    pub fn roster(&self) -> Roster {
        let json = fs::read(self.folder.join(ROSTER)).unwrap_or_default();
        serde_json::from_slice(&json).map(|file: RosterFile| file.nodes).unwrap_or_default()
    }

    /// A failure is logged.
    pub async fn keep_roster(&self, nodes: Roster) {
        let json = serde_json::to_vec(&RosterFile { format: Format, nodes }).expect("plain data");
        let _ = self.queue(self.folder.join(ROSTER), Some(json)).await;
    }

    pub fn keep(&self, protocol: &Protocol) {
        let Claims { signer, name, version, issued, code, .. } = protocol.claims.clone();
        let mut state = self.state.borrow_mut();
        state.latest.retain(|latest| (latest.signer, &latest.name) != (signer, &name));
        state.latest.push(Latest {
            signer,
            name,
            version,
            issued,
            code,
            token: Some(protocol.token.clone()),
        });
        drop(state);
        self.change(self.jar_path(code), Some(protocol.jar().into()));
        self.save_later();
    }

    pub fn discard(&self, code: Hash) {
        let mut state = self.state.borrow_mut();
        state
            .latest
            .iter_mut()
            .filter(|latest| latest.code == code)
            .for_each(|latest| latest.token = None);
        drop(state);
        self.save_later();
        self.change(self.jar_path(code), None);
    }

    /// The protocols that were running.
    pub fn kept(&self) -> Vec<(Name, Token, Hash)> {
        let kept =
            |latest: &Latest| Some((latest.name.clone(), latest.token.clone()?, latest.code));
        self.state.borrow().latest.iter().filter_map(kept).collect()
    }

    pub fn jar(&self, code: Hash) -> Result<Vec<u8>, Error> {
        package::read_jar(&self.jar_path(code))
    }

    /// Returns once all that has been changed is on disk.
    pub async fn save(&self) -> Result<(), Error> {
        self.write_state().await.map_err(Error::doing("write the store"))?
    }

    pub fn save_later(&self) {
        drop(self.write_state());
    }

    fn write_state(&self) -> oneshot::Receiver<Result<(), Error>> {
        let json = serde_json::to_vec(&*self.state.borrow()).expect("the state is plain data");
        self.queue(self.folder.join(STATE), Some(json))
    }

    fn change(&self, path: PathBuf, content: Option<Vec<u8>>) {
        drop(self.queue(path, content));
    }

    fn queue(
        &self,
        path: PathBuf,
        content: Option<Vec<u8>>,
    ) -> oneshot::Receiver<Result<(), Error>> {
        let (done, outcome) = oneshot::channel();
        let _ = self.changes.send(Change { path, content, done });
        outcome
    }

    fn jar_path(&self, code: Hash) -> PathBuf {
        self.folder.join(format!("{code}.jar"))
    }

    /// Removes what a crash left behind.
    fn sweep(&self) {
        let wanted: Vec<_> = self.kept().iter().map(|(.., code)| self.jar_path(*code)).collect();
        for path in self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
        {
            if path.extension().is_some_and(|own| own == "jar" || own == "new")
                && !wanted.contains(&path)
            {
                self.change(path, None);
            }
        }
    }
}

/// After a power cut, the file is either as it was or as it should be.
fn change(path: &Path, content: Option<Vec<u8>>) -> io::Result<()> {
    let Some(content) = content else {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    };
    let new = path.with_extension("new");
    let mut file = File::create(&new)?;
    file.write_all(&content)?;
    file.sync_all()?;
    fs::rename(new, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
