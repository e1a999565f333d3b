//! When one type may stand for another, and what two types merge to.
//!
//! As in HotSpot, any class is assignable to any interface, and the target loads before the source.

use super::types::Type;
use super::verifier::Verifier;
use crate::error::Result;
use crate::namespace::Class;

impl<'a> Verifier<'_, 'a> {
    #[inline]
    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool> {
        if from == to || to == Type::TOP {
            Ok(true)
        } else if !from.is_reference() || !to.is_reference() {
            Ok(false)
        } else if from == Type::NULL || to == Type::OBJECT {
            Ok(true)
        } else if self.inferring {
            Ok(self.combine(from, to, true)? == to)
        } else {
            self.is_subtype(from, to)
        }
    }

    /// The nearest type that both are assignable to, for inference.
    pub(super) fn merge(&mut self, from: Type, to: Type) -> Result<Type> {
        self.combine(from, to, false)
    }

    pub(super) fn load(&mut self, class: Type) -> Result<Class<'a>> {
        match self.types.entry(class) {
            (_, Some(loaded)) => Ok(*loaded),
            (name, unloaded) => {
                Ok(*unloaded.insert(self.namespace.load(self.class.id.layer, name)?))
            }
        }
    }

    pub(super) fn is_subclass(&mut self, class: Class<'a>, of: Class<'a>) -> Result<bool> {
        self.spend(4 * self.namespace.depth(class))?;
        Ok(self.namespace.lineage(class).any(|ancestor| ancestor == of))
    }

    /// The type checker's rule for two different references.
    fn is_subtype(&mut self, from: Type, to: Type) -> Result<bool> {
        let shared = from.dimensions().min(to.dimensions());
        let (from, to) = (from.remove_dimensions(shared), to.remove_dimensions(shared));
        if !to.is_class() || !from.is_reference() {
            return Ok(false);
        }
        if to == Type::OBJECT {
            return Ok(true);
        }
        let target = self.load(to)?;
        if from.dimensions() > 0 {
            return Ok(to.is_array_interface());
        }
        if target.is_interface() {
            return Ok(true);
        }
        let source = self.load(from)?;
        self.is_subclass(source, target)
    }

    /// The inferring verifier's one rule for both questions. When `assigning`, the answer is `to`
    /// exactly if `from` is assignable to it.
    fn combine(&mut self, from: Type, to: Type, assigning: bool) -> Result<Type> {
        Ok(match (from, to) {
            _ if from == to => to,
            _ if !from.is_reference() || !to.is_reference() => Type::TOP,
            (Type::NULL, _) | (_, Type::OBJECT) => to,
            (_, Type::NULL) => from,
            (Type::OBJECT, _) if assigning && to.is_class() && self.load(to)?.is_interface() => to,
            (Type::OBJECT, _) => from,
            _ if from.is_class() && to.is_class() => self.combine_classes(from, to, assigning)?,
            _ if to.is_array_interface() => to,
            _ if from.is_array_interface() => from,
            _ => self.combine_arrays(from, to, assigning)?,
        })
    }

    fn combine_arrays(&mut self, from: Type, to: Type, assigning: bool) -> Result<Type> {
        // An array of primitives counts as an Object, which is how `int[]` passes for any interface.
        let [from, to] = [from, to].map(|array| match array.element().is_class() {
            true => array,
            false => Type::OBJECT.add_dimensions(array.dimensions() - 1),
        });
        if from.dimensions() == to.dimensions() {
            return Ok(self
                .combine(from.element(), to.element(), assigning)?
                .add_dimensions(to.dimensions()));
        }
        let shallow = if from.dimensions() < to.dimensions() { from } else { to };
        Ok(match shallow.element().is_array_interface() {
            true => shallow,
            false => Type::OBJECT.add_dimensions(shallow.dimensions()),
        })
    }

    fn combine_classes(&mut self, from: Type, to: Type, assigning: bool) -> Result<Type> {
        let target = self.load(to)?;
        if target.is_interface() {
            return Ok(if assigning { to } else { Type::OBJECT });
        }
        let source = self.load(from)?;
        if assigning {
            return Ok(if self.is_subclass(source, target)? { to } else { Type::OBJECT });
        }
        let namespace = self.namespace;
        for common in namespace.lineage(target) {
            if self.is_subclass(source, common)? {
                return Ok(self.types.loaded(common));
            }
        }
        Ok(Type::OBJECT)
    }
}
