//! What the logs are checked against: a formula, or rules.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_logic::{
    Enforcer, Input, Mapping, Monitor, Options, RuleCard, SavedEnforcer, SavedMonitor, Signature,
    Source, WrongState,
};
use skep_policy::rule::Rules;

use super::args::Args;
use super::files::{located, read_source, read_table};

pub enum Judge {
    Matches(Box<Monitor>),
    Rules(Box<Enforcer>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SavedJudge {
    Matches(SavedMonitor),
    Rules(SavedEnforcer),
}

/// What was learnt on the way to a judge.
#[derive(Default)]
pub struct Loaded {
    /// The files that were read.
    pub files: Vec<PathBuf>,
    pub mappings: Vec<(String, Mapping)>,
    pub cards: Vec<RuleCard>,
    /// All that a saved state depends on, as text.
    pub definition: Vec<String>,
    pub warnings: Vec<String>,
}

impl Judge {
    pub fn load(args: &Args) -> Result<(Self, Loaded), String> {
        let mut loaded = Loaded::default();
        let mut rules = Rules::default();
        if let Some(file) = &args.policy {
            (rules, loaded.files) =
                Rules::load_for_logs(file).map_err(|error| error.to_string())?;
            if rules.is_empty() {
                return Err(format!("{} has no [[rule]]", file.display()));
            }
        } else if !args.format.is_empty() {
            rules = Rules::of_formats(&args.format)?;
        } else if args.sig.is_none() {
            return Err("give --format, --policy, or --sig and --formula".into());
        }
        let mut judge = match &args.formula {
            Some(formula) => Self::for_formula(args, formula, &rules, &mut loaded)?,
            None => Self::for_rules(args, &mut rules, &mut loaded)?,
        };
        let signature = judge.input().signature();
        loaded.definition.extend(signature.predicates().iter().map(ToString::to_string));
        for log in &rules.logs {
            loaded.mappings.push((log.name.clone(), log.mapping(signature)?));
        }
        Ok((judge, loaded))
    }

    fn for_rules(args: &Args, rules: &mut Rules, loaded: &mut Loaded) -> Result<Self, String> {
        rules.memory = Some(args.memory);
        let advice = "on this machine; if it is misspelt, the rule matches nothing";
        loaded.warnings.extend(rules.missing_paths().map(|problem| format!("{problem} {advice}")));
        for rule in &rules.rules {
            let (name, text, alert) = (rule.name.clone(), rule.claim.text(), &rule.alert);
            let meaning = alert.description.clone().unwrap_or_else(|| rule.claim.meaning());
            loaded.definition.push(text.clone());
            loaded.cards.push(RuleCard { name, severity: alert.severity, text, meaning });
        }
        Ok(Self::Rules(rules.enforcer()?.into()))
    }

    fn for_formula(
        args: &Args,
        formula: &Path,
        rules: &Rules,
        loaded: &mut Loaded,
    ) -> Result<Self, String> {
        let mut signature = Signature::default();
        for event in &rules.predicates {
            signature.declare(event.clone())?;
        }
        if let Some(file) = &args.sig {
            let text = read_source(file, args.encoding)?;
            signature.extend(&text, Source::Host).map_err(|error| located(file, &error))?;
        }
        loaded.files.extend(args.sig.iter().cloned().chain([formula.into()]));
        for table in &args.table {
            let (name, file) = table.split_once('=').ok_or("--table takes NAME=FILE")?;
            let undeclared = || format!("declare the table in the signature, as {name}(string)");
            let (number, file) = (signature.find(name).ok_or_else(undeclared)?, Path::new(file));
            let rows = read_table(file, args.encoding)?;
            signature.fill(number, &rows).map_err(|error| located(file, &error))?;
            loaded.files.push(file.into());
            loaded.definition.push(format!("table {name}"));
        }
        let memory = usize::try_from(args.memory).unwrap_or(usize::MAX);
        let explain = args.explain || args.json || args.html.is_some();
        let options = Options { negate: args.negate, explain, memory };
        let text = read_source(formula, args.encoding)?;
        let (judge, meaning) = match args.verdicts {
            true => (
                Enforcer::for_formula(signature, &text, options).map(|own| Self::Rules(own.into())),
                [
                    "The formula must hold of the whole run.",
                    "The formula must not hold of the whole run.",
                ],
            ),
            false => (
                Monitor::new(signature, &text, options).map(|own| Self::Matches(own.into())),
                [
                    "A match is where the formula holds.",
                    "A match is where the formula does not hold.",
                ],
            ),
        };
        let meaning = meaning[usize::from(args.negate)].into();
        loaded.definition.push(format!(
            "{}{}",
            if args.negate { "negated: " } else { "" },
            text.trim()
        ));
        loaded.cards.push(RuleCard { name: "formula".into(), severity: None, text, meaning });
        judge.map_err(|error| located(formula, &error))
    }

    #[inline]
    pub fn input(&mut self) -> &mut Input {
        match self {
            Self::Matches(monitor) => monitor.input(),
            Self::Rules(enforcer) => enforcer.input(),
        }
    }

    pub fn has_future(&self) -> bool {
        match self {
            Self::Matches(monitor) => monitor.has_future(),
            Self::Rules(enforcer) => enforcer.has_future(),
        }
    }

    /// The next time whose passing may decide something.
    #[inline]
    pub fn deadline(&self) -> Option<u64> {
        match self {
            Self::Matches(monitor) => monitor.deadline(),
            Self::Rules(enforcer) => enforcer.deadline(),
        }
    }

    /// For each rule, the violations that were not told since they repeat one that was.
    pub fn repeats(&self) -> Vec<u64> {
        if let Self::Rules(enforcer) = self { enforcer.repeats().collect() } else { Vec::new() }
    }

    pub fn save(&self) -> SavedJudge {
        match self {
            Self::Matches(monitor) => SavedJudge::Matches(monitor.save()),
            Self::Rules(enforcer) => SavedJudge::Rules(enforcer.save()),
        }
    }

    pub fn resume(&mut self, saved: SavedJudge) -> Result<(), WrongState> {
        match (self, saved) {
            (Self::Matches(monitor), SavedJudge::Matches(saved)) => monitor.load(saved),
            (Self::Rules(enforcer), SavedJudge::Rules(saved)) => enforcer.load(saved),
            _ => Err(WrongState),
        }
    }
}
