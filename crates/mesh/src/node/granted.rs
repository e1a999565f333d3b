//! What a protocol has been granted on this node.

use crate::config::Limits;
use crate::{Name, SecretKey};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

/// The keys that protocols may be given the use of, by their files.
pub type Keys = BTreeMap<PathBuf, Rc<SecretKey>>;

pub struct Capabilities {
    pub read: Vec<(Name, PathBuf)>,
    pub write: Vec<(Name, PathBuf)>,
    pub keys: Vec<(Name, Rc<SecretKey>)>,
    /// For each link, whether the protocol may use it, in either direction.
    pub links: Vec<bool>,
    pub limits: Limits,
    pub granted: Vec<String>,
    pub withheld: Vec<String>,
}
