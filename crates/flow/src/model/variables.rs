//! Which variables are tracked, and what actions do to them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{self, Test, is_word};
use super::scope::{Scope, Variable};
use super::{Expr, Op};
use crate::http::Binding;
use crate::limits::VARIABLES;
use crate::read::{Action, Flow, Property};
use crate::{Error, Result, SourceLine};

/// The variables of a model, as they are allocated.
#[derive(Default)]
pub(super) struct Variables {
    pub list: Vec<Variable>,
    names: FxHashSet<String>,
}

/// What names mean in one activation of a flow.
#[derive(Clone, Default)]
pub(super) struct Names {
    /// Each scope in which a name is assigned, with its variable if it is tracked.
    known: FxHashMap<String, Vec<(Scope, Option<usize>)>>,
    /// The tracked variables that this set of names added.
    pub own: Vec<(Scope, usize)>,
}

impl Variables {
    pub fn add(&mut self, owner: &str, id: &str, scope: Scope) -> Result<usize> {
        if self.list.len() == VARIABLES {
            return Err(Error::new(format!("the model needs more than {VARIABLES} variables")));
        }
        let mut name = format!("{owner}{id}");
        if !self.names.insert(name.clone()) {
            name = format!("{owner}{}.{id}", scope.prefix());
        }
        self.list.push(Variable { name, id: id.to_owned(), scope });
        Ok(self.list.len() - 1)
    }
}

impl Names {
    /// The names that all flows of a family share, and the operations that initialise them.
    pub fn shared<'a>(
        flows: impl Iterator<Item = &'a Flow> + Clone,
        data: &'a [Property],
        variables: &mut Variables,
    ) -> Result<(Names, Vec<Op>)> {
        let mut names = Names::default();
        let mut declared = FxHashMap::default();
        let mut initial = Vec::new();
        for property in flows.clone().flat_map(|flow| &flow.properties).chain(data) {
            match declared.insert(&property.name, property.initial) {
                Some(earlier) if earlier == property.initial => continue,
                Some(_) => {
                    let message =
                        format!("`{}` is declared with two initial values", property.name);
                    return Err(property.place.error(message));
                }
                None => {}
            }
            let variable = variables.add("", &property.name, Scope::Property)?;
            names.known.insert(property.name.clone(), vec![(Scope::Property, Some(variable))]);
            names.own.push((Scope::Property, variable));
            initial.push(Op::Set(variable, Expr::Const(property.initial)));
        }
        let actions = flows.flat_map(Flow::actions);
        names.declare(actions, |scope| scope == Scope::Conversation, "", variables)?;
        Ok((names, initial))
    }

    /// These names, and the flow's own. `owner` prefixes the names of its variables.
    pub fn within(&self, flow: &Flow, owner: &str, variables: &mut Variables) -> Result<Names> {
        let mut names = Names { known: self.known.clone(), own: Vec::new() };
        names.declare(flow.actions(), |scope| scope != Scope::Conversation, owner, variables)?;
        Ok(names)
    }

    pub fn size(&self) -> usize {
        self.known.len()
    }

    fn declare<'a>(
        &mut self,
        actions: impl Iterator<Item = &'a Action>,
        wanted: impl Fn(Scope) -> bool,
        owner: &str,
        variables: &mut Variables,
    ) -> Result<()> {
        let mut literals = Vec::new();
        for (target, value) in actions.filter_map(assignment) {
            let Some((scope, name)) = Scope::split(target) else { continue };
            if let Some(scope) = scope.filter(|&scope| wanted(scope)) {
                let scopes = self.known.entry(name.to_owned()).or_default();
                if scopes.iter().all(|(known, _)| *known != scope) {
                    scopes.push((scope, None));
                }
            }
            if value.and_then(expression::literal).is_some() {
                literals.push((scope, name));
            }
        }
        for (written, name) in literals {
            for (scope, variable) in self.known.get_mut(name).into_iter().flatten() {
                if variable.is_none() && wanted(*scope) && written.is_none_or(|w| w == *scope) {
                    let added = variables.add(owner, name, *scope)?;
                    *variable = Some(added);
                    self.own.push((*scope, added));
                }
            }
        }
        Ok(())
    }

    pub fn test(&self, text: &str) -> Test {
        Test::parse(text, &|name| self.resolve(name))
    }

    /// An expression of skep's own, in which a free part can only be a mistake.
    pub fn exact_test(&self, text: &str, place: &SourceLine) -> Result<Test> {
        let test = self.test(text);
        if test.exact {
            return Ok(test);
        }
        Err(place.error(format!(
            "`{text}` must be made of declared properties, tracked variables, and, or and not"
        )))
    }

    /// Whether the names that a transition's requests must repeat have values.
    pub fn has_data(&self, binding: Option<&Binding>) -> Test {
        let needed = binding.into_iter().flat_map(Binding::needs);
        let variables = needed.flat_map(|name| self.meanings(Some(Scope::Property), name));
        variables.flatten().map(Test::variable).fold(Test::constant(true), Test::and)
    }

    /// Appends that the names which a transition binds now have values.
    pub fn bind_data(&self, binding: Option<&Binding>, ops: &mut Vec<Op>) {
        let bound = binding.into_iter().flat_map(Binding::binds);
        let variables = bound.flat_map(|name| self.meanings(Some(Scope::Property), name));
        ops.extend(variables.flatten().map(|variable| Op::Set(variable, Expr::Const(true))));
    }

    /// Appends what the action does to tracked variables.
    pub fn run(&self, action: &Action, ops: &mut Vec<Op>) -> Result<()> {
        if let Action::Property { name, value, condition, place } = action {
            let Some(variable) = self.meanings(Some(Scope::Property), name).flatten().next() else {
                return Err(place.error(format!("`{name}` is not declared with <skep:property>")));
            };
            let mut value = self.exact_test(value, place)?.yes;
            if let Some(condition) = condition {
                let condition = self.exact_test(condition, place)?;
                value = condition.yes.and(value).or(condition.no.and(Expr::Var(variable)));
            }
            ops.push(Op::Set(variable, value));
        }
        if let Action::Evaluate { expression, .. } = action {
            self.side_effects(expression, ops);
        }
        let Some((target, value)) = assignment(action) else { return Ok(()) };
        let value = value.map_or(Test::FREE, |value| self.test(value));
        match self.resolve(target) {
            Some(variable) if value.exact => ops.push(Op::Set(variable, value.yes)),
            _ => {
                let meanings = Scope::split(target).map(|(scope, name)| self.meanings(scope, name));
                ops.extend(meanings.into_iter().flatten().flatten().map(Op::Choose));
            }
        }
        Ok(())
    }

    /// Appends operations that give this flow's variables in `scopes` their unset value.
    pub fn clear(&self, scopes: &[Scope], ops: &mut Vec<Op>) {
        let cleared = self.own.iter().filter(|(scope, _)| scopes.contains(scope));
        ops.extend(cleared.map(|&(_, variable)| Op::Set(variable, Expr::Const(false))));
    }

    /// `flowScope.x = y` and `flowScope.put('x', y)` assign too, to a value that is not followed.
    fn side_effects(&self, expression: &str, ops: &mut Vec<Op>) {
        let comparisons = ["==", "!=", "<=", ">="].iter().map(|op| expression.matches(op).count());
        let assigns = expression.matches('=').count()
            > comparisons.sum::<usize>() + expression.matches("==").count();
        if assigns || expression.contains("Scope.put") || expression.contains("Scope.remove") {
            let words = expression.split(|c| !is_word(c));
            ops.extend(words.flat_map(|word| self.meanings(None, word)).flatten().map(Op::Choose));
        }
    }

    /// The tracked variable that the text names, if it can name nothing else.
    fn resolve(&self, text: &str) -> Option<usize> {
        let (scope, name) = Scope::split(text)?;
        if let (None, Some(property)) = (scope, self.meanings(Some(Scope::Property), name).next()) {
            return property;
        }
        let mut meanings = self.meanings(scope, name);
        meanings.next()?.filter(|_| meanings.next().is_none())
    }

    fn meanings(&self, scope: Option<Scope>, name: &str) -> impl Iterator<Item = Option<usize>> {
        let all = self.known.get(name).into_iter().flatten();
        let fits = move |known| scope.map_or(known != Scope::Property, |scope| scope == known);
        all.filter(move |(known, _)| fits(*known)).map(|&(_, variable)| variable)
    }
}

fn assignment(action: &Action) -> Option<(&str, Option<&str>)> {
    match action {
        Action::Set { target, value } => Some((target, value.as_deref())),
        Action::Evaluate { expression, result, .. } => Some((result.as_ref()?, Some(expression))),
        Action::Property { .. } => None,
    }
}
