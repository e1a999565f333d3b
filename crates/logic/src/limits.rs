//! Every bound on formulas, logs and state.

/// The largest time, and the largest bound of an interval, in milliseconds.
pub const TIME: u64 = (1 << 62) - 1;

/// Operators and atoms in one formula, once each `LET` has been written out.
pub const FORMULA_SIZE: usize = 4_000;

/// Operators or brackets inside one another.
pub const FORMULA_DEPTH: usize = 100;

/// `LET`s in force at one place.
pub const DEFINITIONS: usize = 200;

/// Orders of evaluation tried for one formula.
pub const PLANNING_STEPS: usize = 2_000_000;

/// Bytes in one event of a log, or in one line.
pub const EVENT_BYTES: usize = 4 << 20;

/// Lists and objects inside one another, in a line of JSON.
pub const JSON_DEPTH: usize = 128;

/// Digits in one integer.
pub const DIGITS: usize = 10_000;

/// Combinations of open alternatives that one obligation may turn into at one time point.
pub const ALTERNATIVES: usize = 65_536;

/// Words kept to explain one row or obligation: about thirty events.
pub const CAUSE_WORDS: usize = 160;

/// Events named as the cause of one count or sum.
pub const GROUP_CAUSES: usize = 5;

/// Rows of a `SINCE` whose ending is remembered, to explain a later violation.
pub const ENDINGS: usize = 1024;

/// Words of events that wait to be put in order. Past it, the earliest are judged at once.
pub const HELD_WORDS: usize = 4 << 20;

/// Times that one line can say that it was repeated.
pub const REPEATS: u64 = 100_000;

/// Parts of a path into JSON.
pub const PATH_PARTS: usize = 8;

/// Places tried for the end of a layout's longest field.
pub const LAYOUT_TRIES: usize = 64;

/// Distinct atoms of a formula that gets exact verdicts.
pub const EXACT_ATOMS: usize = 64;

/// Atoms and temporal operators of such a formula, together.
pub const EXACT_VARIABLES: usize = 256;

/// Steps of work on such a formula's decision diagrams.
pub const EXACT_STEPS: usize = 1 << 20;
