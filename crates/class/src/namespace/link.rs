//! Links a class: verifies it, after its supertypes.

use super::{ClassId, Namespace};
use crate::error::{Error, Result};
use crate::verify;

impl Namespace<'_> {
    /// Loads and verifies a class and its supertypes. The JDK's classes are trusted, as by the JVM.
    pub fn link(&self, id: ClassId) -> Result<()> {
        let class = self.define(id)?;
        if class.is_platform() {
            return Ok(());
        }
        let link = || {
            for supertype in self.direct_supertypes(class) {
                self.link(supertype.id)?;
            }
            verify::class(self, class)
        };
        self.states.get(id).linked.get_or_init(link).as_ref().copied().map_err(Error::clone)
    }
}
