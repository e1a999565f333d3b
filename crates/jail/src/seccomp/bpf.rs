//! Compiles rules to classic BPF.
//!
//! Calls are found by binary search over runs of equal rules. On installing a filter the kernel
//! runs it for every call number and compiles it, so a short filter makes a cell sooner.

use std::collections::BTreeMap;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
};

#[derive(Clone, PartialEq)]
pub enum Rule {
    Allow,
    Fail(i32),
    /// Wait for the gate's answer.
    Notify,
    /// Send the thread `SIGSYS`, in place of making the call.
    Trap,
    /// Stop the thread for its tracer, who decides.
    Trace,
    When(Test, Box<[Rule; 2]>),
}

/// A question about 32 bits of an argument. But for a pointer, the kernel reads only the low ones.
#[derive(Clone, PartialEq)]
pub struct Test {
    offset: u32,
    mask: u32,
    values: Vec<u32>,
    negated: bool,
}

impl Rule {
    pub fn when(test: Test, then: Self, otherwise: Self) -> Self {
        Self::When(test, Box::new([then, otherwise]))
    }

    pub fn when_null(argument: u32, then: Self, otherwise: Self) -> Self {
        let low = Test::one_of(argument, &[0]);
        let high = Test { offset: low.offset + 4, ..low.clone() };
        Self::when(low, Self::when(high, then, otherwise.clone()), otherwise)
    }

    /// This rule, with the gate in the way of what it allows.
    pub fn notify_instead(self) -> Self {
        match self {
            Self::Allow => Self::Notify,
            Self::When(test, rules) => Self::When(test, Box::new(rules.map(Self::notify_instead))),
            other => other,
        }
    }
}

impl Test {
    pub fn masked(argument: u32, mask: u32, values: &[i32]) -> Self {
        Self {
            offset: ARGUMENTS_OFFSET + 8 * argument,
            mask,
            values: values.iter().map(|&value| value as u32).collect(),
            negated: false,
        }
    }

    pub fn one_of(argument: u32, values: &[i32]) -> Self {
        Self::masked(argument, u32::MAX, values)
    }

    pub fn any_bit(argument: u32, bits: u32) -> Self {
        Self { negated: true, ..Self::masked(argument, bits, &[0]) }
    }
}

/// Calls of another architecture, such as `int 0x80`, get `default` too.
pub fn compile(rules: BTreeMap<libc::c_long, Rule>, default: Rule) -> Vec<u8> {
    let mut runs: Vec<(u32, &Rule)> = Vec::new();
    for call in 0..=rules.keys().last().map_or(0, |last| last + 1) {
        let rule = rules.get(&call).unwrap_or(&default);
        if runs.last().is_none_or(|(_, last)| *last != rule) {
            runs.push((call as u32, rule));
        }
    }
    let native = [vec![load(NUMBER_OFFSET)], search(&runs)].concat();
    let program = [vec![load(ARCH_OFFSET)], branch(BPF_JEQ, ARCH, native, emit(&default))].concat();
    program.concat()
}

/// `AUDIT_ARCH_*`: the ELF machine, marked as 64-bit and little-endian.
const ARCH: u32 = 0xc000_0000 | if cfg!(target_arch = "x86_64") { 62 } else { 183 };
// Offsets in `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCH_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

/// A `sock_filter`.
type Instruction = [u8; 8];

fn search(runs: &[(u32, &Rule)]) -> Vec<Instruction> {
    let (below, above) = runs.split_at(runs.len() / 2);
    match below {
        [] => emit(above[0].1),
        _ => branch(BPF_JGE, above[0].0, search(above), search(below)),
    }
}

fn emit(rule: &Rule) -> Vec<Instruction> {
    let verdict = |value| vec![instruction(BPF_RET | BPF_K, value, 0, 0)];
    let (test, [then, otherwise]) = match rule {
        Rule::Allow => return verdict(libc::SECCOMP_RET_ALLOW),
        Rule::Fail(errno) => return verdict(libc::SECCOMP_RET_ERRNO | *errno as u32),
        Rule::Notify => return verdict(libc::SECCOMP_RET_USER_NOTIF),
        Rule::Trace => return verdict(libc::SECCOMP_RET_TRACE),
        Rule::Trap => return verdict(libc::SECCOMP_RET_TRAP),
        Rule::When(test, rules) => (test, &**rules),
    };
    let (matched, unmatched) = if test.negated { (otherwise, then) } else { (then, otherwise) };
    let unmatched = emit(unmatched);
    let mut code = vec![load(test.offset)];
    if test.mask != u32::MAX {
        code.push(instruction(BPF_ALU | BPF_AND | BPF_K, test.mask, 0, 0));
    }
    for (later, &value) in test.values.iter().rev().enumerate().rev() {
        let distance = u8::try_from(later + unmatched.len()).expect("a test is short");
        code.push(instruction(BPF_JMP | BPF_JEQ | BPF_K, value, distance, 0));
    }
    [code, unmatched, emit(matched)].concat()
}

/// Runs `then` if the accumulator compares to `value`, else `otherwise`. Both must return.
fn branch(
    comparison: u32,
    value: u32,
    then: Vec<Instruction>,
    otherwise: Vec<Instruction>,
) -> Vec<Instruction> {
    let compare =
        |if_true, if_false| instruction(BPF_JMP | comparison | BPF_K, value, if_true, if_false);
    let jump = match u8::try_from(otherwise.len()) {
        Ok(distance) => vec![compare(distance, 0)],
        Err(_) => vec![compare(0, 1), instruction(BPF_JMP | BPF_JA, otherwise.len() as u32, 0, 0)],
    };
    [jump, otherwise, then].concat()
}

fn load(offset: u32) -> Instruction {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn instruction(code: u32, k: u32, if_true: u8, if_false: u8) -> Instruction {
    let ([c0, c1], [k0, k1, k2, k3]) = ((code as u16).to_ne_bytes(), k.to_ne_bytes());
    [c0, c1, if_true, if_false, k0, k1, k2, k3]
}
