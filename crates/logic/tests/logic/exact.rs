//! Verdicts on formulas without variables, against a search of the ways in which a run can go on.

use fastrand::Rng;
use skep_logic::{Action, Claim, Enforcer, Options, Rule, Signature, Verdict};

/// Bit 0 is `p`, and bit 1 is `q`.
type Letter = u8;

enum Ltl {
    Atom(u8),
    Not(Box<Ltl>),
    Next(Box<Ltl>),
    And(Box<[Ltl; 2]>),
    Until(Box<[Ltl; 2]>),
}

impl Ltl {
    fn random(rng: &mut Rng, depth: u32) -> Self {
        let mut part = || Self::random(&mut rng.fork(), depth.saturating_sub(1));
        if depth == 0 {
            let atom = Self::Atom(rng.u8(..2));
            return if rng.bool() { atom } else { Self::Not(atom.into()) };
        }
        let parts = Box::new([part(), part()]);
        let formula = match rng.u8(..5) {
            0 => Self::Next(parts.into_iter().next().unwrap().into()),
            1 | 2 => Self::And(parts),
            _ => Self::Until(parts),
        };
        if rng.bool() { formula } else { Self::Not(formula.into()) }
    }

    fn text(&self) -> String {
        match self {
            Self::Atom(bit) => ["p", "q"][usize::from(*bit)].into(),
            Self::Not(body) => format!("(not {})", body.text()),
            Self::Next(body) => format!("(X {})", body.text()),
            Self::And(both) => format!("({} and {})", both[0].text(), both[1].text()),
            Self::Until(both) => format!("({} U {})", both[0].text(), both[1].text()),
        }
    }

    /// A bit for each place of the word where it holds. After its end the word goes on from
    /// `repeat`, if there is one.
    fn places(&self, word: &[Letter], repeat: Option<usize>) -> u32 {
        let next = |set: u32| set >> 1 | repeat.map_or(0, |at| (set >> at & 1) << (word.len() - 1));
        match self {
            Self::Atom(bit) => {
                word.iter().rfold(0, |set, own| set << 1 | u32::from(own >> bit & 1))
            }
            Self::Not(body) => !body.places(word, repeat) & ((1 << word.len()) - 1),
            Self::Next(body) => next(body.places(word, repeat)),
            Self::And(both) => both[0].places(word, repeat) & both[1].places(word, repeat),
            Self::Until(both) => {
                let (left, right) = (both[0].places(word, repeat), both[1].places(word, repeat));
                word.iter().fold(right, |set, _| set | left & next(set))
            }
        }
    }

    fn verdict(&self, start: &[Letter], is_endless: bool) -> Verdict {
        let mut seen = [false; 2];
        for length in usize::from(is_endless)..=4 {
            for more in 0..1u32 << (2 * length) {
                let more = (0..length).map(|at| (more >> (2 * at) & 3) as Letter);
                let word: Vec<Letter> = start.iter().copied().chain(more).collect();
                let repeats = (start.len()..word.len()).map(Some).filter(|_| is_endless);
                for repeat in repeats.chain((!is_endless).then_some(None)) {
                    seen[self.places(&word, repeat) as usize & 1] = true;
                }
                if seen == [true; 2] {
                    return Verdict::Unknown;
                }
            }
        }
        if seen[1] { Verdict::True } else { Verdict::False }
    }
}

fn enforcer(formula: &str, is_endless: bool) -> Enforcer {
    let signature = Signature::parse("p() q() r(int)").unwrap();
    let claim = Claim::Holds(formula.into());
    let rule =
        Rule { name: "rule".into(), claim, action: Action::Report, alert: Default::default() };
    match is_endless {
        true => Enforcer::for_formula(signature, formula, Options::default()).unwrap(),
        false => Enforcer::for_log(signature, &[rule], 1 << 30).unwrap(),
    }
}

fn step(enforcer: &mut Enforcer, letter: Letter) -> Verdict {
    for bit in (0..2).filter(|bit| letter >> bit & 1 == 1) {
        enforcer.input().add(bit, &[]).unwrap();
    }
    assert_eq!(enforcer.observe(0).fault, None);
    enforcer.verdict()
}

#[test]
fn verdicts_are_exact() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (formula, is_endless) = (Ltl::random(&mut rng, 3), seed % 2 == 0);
        let (mut enforcer, mut word) = (enforcer(&formula.text(), is_endless), Vec::new());
        for _ in 0..3 {
            word.push(rng.u8(..4));
            let found = step(&mut enforcer, word[word.len() - 1]);
            assert_eq!(found, formula.verdict(&word, is_endless), "{} on {word:?}", formula.text());
        }
    }
}

#[test]
fn what_is_certain_is_said_at_once() {
    for (formula, expected) in [
        ("G (p or not p)", Verdict::True),
        ("F (p and not p)", Verdict::False),
        ("G F p and F G not p", Verdict::False),
        ("G F p or F G not p", Verdict::True),
        ("G F p", Verdict::Unknown),
        ("G (r(1) or not r(1))", Verdict::True),
        ("G (r(_) -> F r(_))", Verdict::True),
        ("G ONCE p", Verdict::True),
        ("F (q and HISTORICALLY not p)", Verdict::False),
        ("G (q -> ONCE[0,5] q)", Verdict::True),
        ("F[0,5] (q and not q)", Verdict::False),
        ("G (1 < 2)", Verdict::True),
    ] {
        assert_eq!(step(&mut enforcer(formula, true), 1), expected, "{formula}");
    }
}
