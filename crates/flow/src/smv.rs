//! A model in NuSMV's language, with the same runs.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Printable;
use crate::formula::{Atom, Logic, Parsed, Query};
use crate::model::{Edge, Expr, Model, Op};

const RESERVED: &str = "A ABF ABG AF AG ASSIGN AX BU COMPASSION COMPID COMPUTE COMPWFF CONSTANTS \
    CONSTARRAY CONSTRAINT CTLSPEC CTLWFF DEFINE E EBF EBG EF EG EX F FAIRNESS FALSE FROZENVAR FUN G \
    H IN INIT INVAR INVARSPEC ISA ITYPE IVAR Integer JUSTICE LTLSPEC LTLWFF MAX MDEFINE MIN MIRROR \
    MODULE NAME NEXTWFF O PARSYNTH PRED PREDICATES PSLSPEC READ Real S SIMPWFF SPEC T TRANS TRUE U V \
    VAR WRITE Word X Y Z abs array bool boolean case clock count esac extend floor in init integer \
    main max min mod next of process real resize running self signed sizeof swconst toint typeof \
    union unsigned uwconst word word1 xnor xor state event edge none";

pub(crate) fn write(model: &Model, queries: &[Query], fair: &[Parsed]) -> String {
    let mut writer = Writer::new(model);
    writer.declare();
    writer.transitions();
    for constraint in fair {
        writer.formula("FAIRNESS", constraint);
    }
    for Query { spec, .. } in queries {
        let keyword = match spec.logic {
            Logic::Ctl => "CTLSPEC",
            Logic::Ltl => "LTLSPEC",
            Logic::Plain => "INVARSPEC",
        };
        writer.formula(keyword, spec);
    }
    writer.out
}

struct Writer<'m> {
    model: &'m Model,
    out: String,
    locations: Vec<String>,
    events: Vec<String>,
    variables: Vec<String>,
    /// Named subexpressions, which keep repeated substitution from growing.
    defines: Vec<String>,
}

/// An edge as a condition and simultaneous assignments.
struct Effect {
    enabled: Vec<String>,
    assigned: FxHashMap<usize, String>,
}

/// Writing to a string cannot fail.
macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{ let _ = writeln!($writer.out, $($format)*); }};
}

impl<'m> Writer<'m> {
    fn new(model: &'m Model) -> Self {
        let mut out = format!("-- The flow `{}`, written by skep.\n", Printable(&model.id));
        let mut taken: FxHashSet<String> = RESERVED.split(' ').map(str::to_owned).collect();
        let mut copies: FxHashMap<String, usize> = FxHashMap::default();
        let mut rename = |what: &str, name: &str| {
            let legal = |c: char| if c.is_ascii_alphanumeric() || c == '#' { c } else { '_' };
            let mut base: String = name.chars().map(legal).collect();
            if !base.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
                base.insert(0, '_');
            }
            let mut unique = base.clone();
            while !taken.insert(unique.clone()) {
                let copy = copies.entry(base.clone()).and_modify(|copy| *copy += 1).or_insert(1);
                unique = if *copy == 1 { format!("{base}_") } else { format!("{base}_{copy}") };
            }
            if unique != name {
                let _ = writeln!(out, "-- {unique} is the {what} `{}`.", Printable(name));
            }
            unique
        };
        let states = (0..model.locations.len()).map(|location| &model.state_at(location).name);
        let locations: Vec<String> = states.map(|name| rename("state", name)).collect();
        let variables = model.variables.iter().map(|v| rename("variable", &v.name)).collect();
        // A state and an event may share a constant.
        let constants: FxHashSet<&String> = locations.iter().collect();
        let event = |name: &String| {
            if constants.contains(name) { name.clone() } else { rename("event", name) }
        };
        let events = model.events.iter().map(event).collect();
        Self { model, out, locations, events, variables, defines: Vec::new() }
    }

    fn declare(&mut self) {
        let model = self.model;
        let widest = (0..model.locations.len()).map(|at| model.edges_from(at).len()).max();
        line!(self, "MODULE main\nIVAR\n  edge : 0..{};", widest.unwrap_or(0).max(2) - 1);
        for choice in 0..model.edges.iter().map(Edge::choices).max().unwrap_or(0) {
            line!(self, "  free${choice} : boolean;");
        }
        for choice in 0..model.start.choices() {
            line!(self, "FROZENVAR initial${choice} : boolean;");
        }
        line!(self, "VAR\n  state : {{{}}};", self.locations.join(", "));
        let events: String = self.events.iter().map(|event| format!(", {event}")).collect();
        // NuSMV crashes on a variable that has only one value.
        let events = if events.is_empty() { ", unused$" } else { &events };
        line!(self, "  event : {{none{events}}};");
        for variable in &self.variables {
            line!(self, "  {variable} : boolean;");
        }
    }

    fn transitions(&mut self) {
        let model = self.model;
        let blank = (0..model.variables.len()).map(|variable| (variable, "FALSE".to_owned()));
        let first = self.effect(&model.start, "initial", blank.collect());
        let mut enabled = String::new();
        let (mut states, mut events) = (String::new(), String::new());
        let mut variables = vec![String::new(); model.variables.len()];
        for location in 0..model.locations.len() {
            let here = format!("state = {}", self.locations[location]);
            let edges = model.edges_from(location);
            let (mut targets, mut labels) = (String::new(), String::new());
            for (index, edge) in edges.iter().enumerate() {
                // Numbers past a state's last edge mean the last.
                let is_last = index + 1 == edges.len();
                let chosen = format!("edge {} {index}", if is_last { ">=" } else { "=" });
                let effect = self.effect(edge, "free", FxHashMap::default());
                if !effect.enabled.is_empty() {
                    enabled +=
                        &format!("    {here} & {chosen} : {};\n", effect.enabled.join(" & "));
                }
                for (variable, value) in effect.assigned {
                    variables[variable] += &format!("    {here} & {chosen} : {value};\n");
                }
                targets += &format!(" {chosen} : {};", self.locations[edge.to]);
                labels +=
                    &format!(" {chosen} : {};", edge.event.map_or("none", |e| &self.events[e]));
            }
            states += &format!("    {here} : case{targets} esac;\n");
            events += &format!("    {here} : case{labels} esac;\n");
        }
        line!(self, "ASSIGN\n  init(state) := {};", self.locations[model.start.to]);
        line!(self, "  next(state) := case\n{states}  esac;");
        line!(self, "  init(event) := none;\n  next(event) := case\n{events}  esac;");
        for (index, (name, cases)) in self.variables.iter().zip(variables).enumerate() {
            line!(self, "  init({name}) := {};", first.assigned[&index]);
            line!(self, "  next({name}) := case\n{cases}    TRUE : {name};\n  esac;");
        }
        line!(self, "TRANS\n  case\n{enabled}    TRUE : TRUE;\n  esac");
        for (index, define) in self.defines.iter().enumerate() {
            line!(self, "DEFINE value${index} := {define};");
        }
    }

    fn effect(&mut self, edge: &Edge, free: &str, assigned: FxHashMap<usize, String>) -> Effect {
        let mut effect = Effect { enabled: Vec::new(), assigned };
        let mut choices = (0..).map(|choice| format!("{free}${choice}"));
        for op in &edge.ops {
            match op {
                Op::Require(test) => effect.enabled.push(self.expr(test, &effect.assigned)),
                Op::Choose(variable) => {
                    effect.assigned.extend(choices.next().map(|c| (*variable, c)))
                }
                Op::Set(variable, expr) => {
                    let mut value = self.expr(expr, &effect.assigned);
                    if value.contains(' ') {
                        let name = format!("value${}", self.defines.len());
                        self.defines.push(std::mem::replace(&mut value, name));
                    }
                    effect.assigned.insert(*variable, value);
                }
            }
        }
        effect
    }

    fn expr(&self, expr: &Expr, assigned: &FxHashMap<usize, String>) -> String {
        let join = |parts: &[Expr], operator| {
            let parts: Vec<String> = parts.iter().map(|part| self.expr(part, assigned)).collect();
            format!("({})", parts.join(operator))
        };
        match expr {
            Expr::Const(value) => value.to_string().to_uppercase(),
            Expr::Var(variable) => {
                assigned.get(variable).unwrap_or(&self.variables[*variable]).clone()
            }
            Expr::Not(inner) => format!("!{}", self.expr(inner, assigned)),
            Expr::And(parts) => join(parts, " & "),
            Expr::Or(parts) => join(parts, " | "),
        }
    }

    /// The user's own text, with only the names changed.
    fn formula(&mut self, keyword: &str, parsed: &Parsed) {
        let mut text = parsed.text.clone();
        for (span, atom, negated) in parsed.atoms.iter().rev() {
            let (subject, names): (_, Vec<&str>) = match atom {
                Atom::Variable(variable) => {
                    text.replace_range(span.clone(), &format!(" {} ", self.variables[*variable]));
                    continue;
                }
                Atom::EventIn(events) => {
                    ("event", events.iter().map(|&e| &*self.events[e]).collect())
                }
                Atom::StateIn(states) => {
                    let all = self.model.locations.iter().zip(&self.locations);
                    (
                        "state",
                        all.filter(|(at, _)| states.contains(&at.state))
                            .map(|(_, n)| &**n)
                            .collect(),
                    )
                }
            };
            let test = match names.as_slice() {
                [] => "FALSE".to_owned(),
                [name] => format!("({subject} = {name})"),
                _ => format!("({subject} in {{{}}})", names.join(", ")),
            };
            text.replace_range(span.clone(), &if *negated { format!("(!{test})") } else { test });
        }
        line!(self, "{keyword} {}", Vec::from_iter(text.split_whitespace()).join(" "));
    }
}
